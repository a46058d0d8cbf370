name: ncap_braking_lead
description: After Euro NCAP's CCRb. Both cars do 50 km/h, and the one ahead brakes as the driver looks aside.
duration: 25s
parameters:
  gap: {each: [40, 12]}
  decel: {each: [6, 2]}
setup:
  car: {speed_kph: 50}
  lead: {gap_m: $gap}
  lane: {assist: true}
  driver: {steady: true}
sensors:
  get_driver_gaze_direction: {misses: 1}  # so that the collision warning alone is under test
waive: [long_distraction, short_distraction, unresponsive, unresponsive_intervention]
timeline:
  - {id: looks_aside, at: 5s, do: driver.look, with: {direction: left}, for: 10s}
  - {id: brake, after: looks_aside, do: lead.brake, with: {decel_mps2: $decel}}
expect:
  - {showing: trigger_hud_warning, together_with: trigger_voice_prompt, after: brake, by: truth.ttc_s <= 2.4}
  - {stop: get_forward_collision_risk, after: brake}
