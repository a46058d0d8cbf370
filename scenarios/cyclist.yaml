name: cyclist
description: After Euro NCAP's CBLA. The driver looks aside while closing on a cyclist who rides in the lane.
duration: 35s
parameters:
  speed: {each: [50, 60, 70, 80]}
  aside: {uniform: [0, 0.9], default: 0.45}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true}
  actors:
    cyclist: {kind: cyclist, ahead_m: 150, aside_m: $aside, speed_kph: 20}
sensors:
  get_driver_gaze_direction: {misses: 1}  # so that the collision warning alone is under test
waive: [long_distraction, short_distraction, unresponsive, unresponsive_intervention]
timeline:
  - {id: looks_aside, when: actors.cyclist.ahead_m < 140, do: driver.look, with: {direction: left}, for: 25s}
expect:
  - {showing: trigger_hud_warning, together_with: trigger_voice_prompt, after: looks_aside, by: truth.ttc_s <= 1.7}
