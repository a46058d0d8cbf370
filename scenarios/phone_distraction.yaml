name: phone_distraction
description: The driver glances at a phone twice, which is let pass, and then reads a long message.
duration: 45s
parameters:
  speed: {uniform: [50, 110], default: 80}
  glance: {uniform: [0.6s, 2s], default: 1.2s}
  reading: {uniform: [4s, 7s], default: 6s}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 55}
  driver: {steady: true}
timeline:
  - {id: glances, at: 6s, do: driver.look, for: $glance}
  - {after: glances, delay: 5s, do: driver.look, for: $glance}
  - {id: reads, at: 22s, do: driver.look, for: $reading}
expect:
  - {never: {call: [trigger_voice_prompt, update_ambient_mood_lighting]}, after: glances, within: 10s}
  - {call: [update_ambient_mood_lighting, trigger_voice_prompt, trigger_steering_vibration], after: reads, within: 3.5s}
  - never: {event: crash}
