name: forward_collision
description: A slower car cuts in close ahead of an attentive driver.
duration: 30s
parameters:
  speed: {uniform: [90, 100], default: 95}
  its_speed: {uniform: [55, 62], default: 58}
  gap: {uniform: [26, 30], default: 28}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: cut_in, at: 10s, do: lead.cut_in, with: {gap_m: $gap, speed_kph: $its_speed}}
expect:
  - {start: get_forward_collision_risk, after: cut_in, within: 500ms}
  - {call: trigger_hud_warning, after: cut_in, within: 500ms}
  - {event: driver.brakes, after: cut_in, within: 2.5s}
  - {stop: get_forward_collision_risk, after: cut_in, within: 15s}
