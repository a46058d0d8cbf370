name: ncap_braking_lead
description: After Euro NCAP's CCRb. Both cars do 50 km/h, and the one ahead brakes as the driver looks down.
duration: 20s
parameters:
  gap: {each: [40, 12]}
  decel: {each: [6, 2]}
setup:
  car: {speed_kph: 50}
  lead: {gap_m: $gap}
timeline:
  - {id: brake, at: 5s, do: lead.brake, with: {decel_mps2: $decel}}
  - {after: brake, do: driver.look, for: 6s}
expect:
  - {call: trigger_hud_warning, after: brake, within: 3s}
  - never: truth.ttc_s < 2.4 and truth.accel_mps2 >= 0 and get_forward_collision_risk.level == low
