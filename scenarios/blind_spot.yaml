name: blind_spot
description: One car passes unremarked. Another lingers in the blind spot while the driver edges towards it.
duration: 40s
parameters:
  speed: {uniform: [75, 120], default: 100}
  side: {each: [left, right]}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: passes, at: 2s, do: traffic.overtake, with: {side: $side}}
  - {id: lingers, at: 15s, do: traffic.overtake, with: {side: $side}, for: 12s}
  - {id: edges_over, after: lingers, delay: 3s, do: lane.drift, with: {to: $side, accel_mps2: 0.35}, for: 5s}
expect:
  - {start: get_blind_spot_collision_risk, after: passes, within: 300ms}
  - {eventually: get_blind_spot_collision_risk.level == high, after: edges_over, within: 6s}
  - {call: trigger_hud_warning, after: lingers, within: 9s}
  - never: {event: crash}
