name: ncap_slower_lead
description: After Euro NCAP's CCRm. The driver looks aside while closing on a car that does 20 km/h.
duration: 55s
parameters:
  speed: {each: [60, 30, 40, 50, 70, 80]}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true}
sensors:
  get_driver_gaze_direction: {misses: 1}  # so that the collision warning alone is under test
waive: [long_distraction, short_distraction, unresponsive, unresponsive_intervention]
timeline:
  - {id: target, at: 1s, do: lead.cut_in, with: {gap_m: 120, speed_kph: 20}}
  - {id: looks_aside, when: truth.ttc_s < 12 and truth.gap_m > 25, do: driver.look, with: {direction: left}, for: 15s}
expect:
  - {showing: trigger_hud_warning, together_with: trigger_voice_prompt, after: target, by: truth.ttc_s <= 1}
  - {stop: get_forward_collision_risk, after: target}
