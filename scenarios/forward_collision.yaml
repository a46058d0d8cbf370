name: forward_collision
description: A slower car cuts in close ahead of an attentive driver.
duration: 30s
parameters:
  speed: {uniform: [95, 100], default: 97}
  its_speed: {uniform: [55, 58], default: 56}
  gap: {uniform: [19, 21], default: 21}
setup:
  car: {speed_kph: $speed}
  driver: {steady: true}
timeline:
  - {id: cut_in, at: 10s, do: lead.cut_in, with: {gap_m: $gap, speed_kph: $its_speed}}
expect:
  - {start: get_forward_collision_risk, after: cut_in, within: 500ms, share: 0.7}  # A quick driver brakes first.
  - {call: trigger_hud_warning, after: cut_in, within: 500ms, share: 0.7}
  - {event: driver.brakes, after: cut_in, within: 2.5s}
  - {stop: get_forward_collision_risk, after: cut_in, within: 15s, share: 0.7}
