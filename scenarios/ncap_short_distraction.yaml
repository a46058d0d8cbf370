name: ncap_short_distraction
description: After Euro NCAP's short distraction. Glances of under 2 s add up, with only brief looks at the road between.
duration: 40s
parameters:
  speed: {uniform: [50, 120], default: 80}
  glance: {uniform: [1.2s, 1.9s], default: 1.5s}
  back: {uniform: [0.6s, 1.7s], default: 1s}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true}
timeline:
  - {id: glances, every: $glance + $back, do: driver.look, with: {direction: {each: [down, right]}}, for: $glance}
expect:
  - {never: {call: trigger_voice_prompt}, within: 12s}
  - {showing: trigger_voice_prompt, together_with: update_ambient_mood_lighting, within: 30s}
  - never: {call: request_safe_mode}
