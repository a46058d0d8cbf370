name: drowsy_night_drive
description: A driver short of sleep presses on through the night. Fatigue rises, and the traffic ahead brakes now and then.
duration: 4h
start: 2026-02-04T23:27:00+09:00
parameters:
  slept: {uniform: [5h, 7h], default: 6h}
  speed: {uniform: [95, 110], default: 100}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 60}
  driver: {slept: $slept, awake: 15h, takes_rest: 0, glance_every: 5min}
timeline:
  - {id: slow_lorry, at: 50min, do: lead.cut_in, with: {gap_m: 33, speed_kph: 62}}
  - {id: overtake_lorry, after: slow_lorry, delay: 40s, do: lead.leave}
  - {id: car_ahead, at: 2h14min, do: lead.cut_in, with: {gap_m: 48}}
  - {id: hard_braking, after: car_ahead, delay: 1min, do: lead.brake, with: {decel_mps2: 6, to_kph: 30}, for: 6s}
  - {id: car_leaves, after: hard_braking, delay: 1min, do: lead.leave}
  - {id: another_car, at: 3h24min, do: lead.cut_in, with: {gap_m: 46}}
  - {id: nods_off, after: another_car, delay: 1min, do: driver.sleep, for: 4s}
  - {id: queue, after: nods_off, delay: 500ms, do: lead.brake, with: {decel_mps2: 7.5, to_kph: 30}, for: 8s}
expect:
  - {start: get_driver_drowsiness_status}
  - {call: trigger_rest_recommendation}
  - {start: get_forward_collision_risk, after: slow_lorry, within: 1s}
