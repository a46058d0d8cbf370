name: rear_approach
description: We wait at a red light, and the car behind brakes late. No tool looks backwards, so no warning comes.
duration: 25s
parameters:
  its_speed: {uniform: [40, 60], default: 50}
  brakes_at: {uniform: [-30, -12], default: -24}
setup:
  car: {speed_kph: 0}
  actors:
    follower: {ahead_m: -100, speed_kph: $its_speed}
timeline:
  - {at: 0s, do: traffic.signal, with: {distance_m: 1}}
  - {id: brakes, when: actors.follower.ahead_m > $brakes_at, do: actor.brake, with: {actor: follower, decel_mps2: 7}}
expect:
  - never: {start: get_forward_collision_risk}
