name: ncap_long_distraction
description: After Euro NCAP's long distraction. One look away from the road lasts more than 3 s.
duration: 15s
parameters:
  speed: {uniform: [50, 120], default: 80}
  direction: {each: [left, right, down]}
  lasts: {uniform: [3.2s, 5s], default: 4s}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true}
timeline:
  - {id: looks, at: 5s, do: driver.look, with: {direction: $direction}, for: $lasts}
expect:
  - {never: {call: trigger_voice_prompt}, after: looks, within: 2.5s}
  - {showing: trigger_voice_prompt, together_with: update_ambient_mood_lighting, after: looks, within: 3s}
