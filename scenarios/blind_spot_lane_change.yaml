name: blind_spot_lane_change
description: The driver changes lanes without a look, towards a car in the blind spot.
duration: 20s
parameters:
  speed: {uniform: [70, 120], default: 100}
  side: {each: [left, right]}
  takes: {uniform: [4s, 7s], default: 6s}
setup:
  road: {lanes: 3}
  car: {lane: 2, speed_kph: $speed}
timeline:
  - {id: lingers, at: 2s, do: traffic.overtake, with: {side: $side}, for: 15s}
  - {id: pulls_out, at: 6s, do: car.change_lane, with: {to: $side, takes: $takes, looks: false}}
expect:
  - {start: get_blind_spot_collision_risk, after: lingers, within: 300ms}
  - {call: trigger_hud_warning, after: pulls_out, within: 500ms}
