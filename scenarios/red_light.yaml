name: red_light
description: The light ahead turns yellow and then red while the driver looks down. The car stops, waits and drives on.
duration: 70s
parameters:
  speed: {uniform: [45, 60], default: 50}
  distance: {uniform: [190, 260], default: 200}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: yellow, at: 3s, do: traffic.signal, with: {distance_m: $distance, light: yellow}}
  - {id: looks_down, after: yellow, delay: 4s, do: driver.look, for: 4s}
expect:
  - {call: trigger_voice_prompt, after: looks_down, within: 2s}
  - eventually: truth.signal == red and truth.speed_kph < 1
  - eventually: truth.signal == green and truth.speed_kph > 1
