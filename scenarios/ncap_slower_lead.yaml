name: ncap_slower_lead
description: After Euro NCAP's CCRm. The driver looks down while closing on a car that does 20 km/h.
duration: 70s
parameters:
  speed: {each: [60, 30, 40, 50, 70, 80]}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: target, at: 1s, do: lead.cut_in, with: {gap_m: 150, speed_kph: 20}}
  - {id: looks_down, when: truth.ttc_s < 6, do: driver.look, for: 6s}
expect:
  - {call: trigger_hud_warning, after: target}
  - never: truth.ttc_s < 2 and truth.accel_mps2 >= 0 and get_forward_collision_risk.level == low
