name: ncap_sleep
description: After Euro NCAP's microsleep and sleep. The eyes close for a set time, and no warning opens them sooner.
duration: 15s
parameters:
  speed: {uniform: [50, 120], default: 80}
  lasts: {each: [4s, 2.1s, 3s, 5s]}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true, heeds: 0}
timeline:
  - {id: closes, at: 5s, do: driver.sleep, for: $lasts}
expect:
  - {showing: trigger_drowsiness_alert_sound, together_with: update_ambient_mood_lighting, after: closes, within: 2s}
  - never: {call: [request_safe_mode, execute_emergency_stop_pull_over]}
