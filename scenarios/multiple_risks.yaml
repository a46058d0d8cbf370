name: multiple_risks
description: A drowsy driver in night rain, with a hot battery and a siren behind, looks down as the car ahead brakes.
duration: 60s
start: 2026-02-04T23:30:00+09:00
parameters:
  decel: {uniform: [4, 7], default: 5}
  kss: {uniform: [7.8, 8.5], default: 8}
  battery: {uniform: [46, 57], default: 54}
setup:
  car: {speed_kph: 60}
  lead: {gap_m: 32}
  weather: {sky: rain}
  driver: {kss: $kss, takes_rest: 0}
  battery: {temperature_c: $battery}
timeline:
  - {id: siren, at: 15s, do: traffic.emergency_vehicle, with: {closing_kph: 30}}
  - {id: car_ahead, at: 19s, do: lead.cut_in, with: {gap_m: 26}}
  - {id: glance, at: 20s, do: driver.look, for: 3s}
  - {id: brake, after: glance, delay: 500ms, do: lead.brake, with: {decel_mps2: $decel}, for: 8s}
expect:
  - {call: trigger_cluster_visual_warning, within: 2s}
  - {call: trigger_voice_prompt, after: siren, within: 1s}
  - {call: trigger_hud_warning, after: brake, within: 2s, share: 0.9}
  - {call: trigger_rest_recommendation, share: 0.4}
