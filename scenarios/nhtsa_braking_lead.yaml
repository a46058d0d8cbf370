name: nhtsa_braking_lead
description: After NHTSA's test of collision warnings. The car 30 m ahead brakes at 0.3 g.
duration: 20s
parameters:
  speed: {uniform: [70.8, 74], default: 72.4}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 30}
  lane: {assist: true}
  driver: {steady: true}
sensors:
  get_driver_gaze_direction: {misses: 1}  # so that the collision warning alone is under test
waive: [long_distraction, short_distraction, unresponsive, unresponsive_intervention]
timeline:
  - {id: looks_aside, at: 0s, do: driver.look, with: {direction: left}, for: 15s}
  - {at: 3s, do: lead.brake, with: {decel_mps2: 2.94}}
expect:
  - {call: trigger_hud_warning, about: forward_collision, by: truth.time_to_contact_s <= 2.4}
