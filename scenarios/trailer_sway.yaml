name: trailer_sway
description: A gust swings a trailer that is towed too fast. The car slows, and the driver then keeps a lower speed.
duration: 60s
parameters:
  speed: {uniform: [92, 105], default: 100}
  gust: {uniform: [5, 11], default: 9}
setup:
  car: {speed_kph: $speed}
  trailer: {critical_kph: 105}
  weather: {wind_kph: 10}
timeline:
  - {id: gust, at: 10s, do: trailer.gust, with: {sway_deg: $gust}}
  - {after: gust, delay: 5s, do: car.cruise, with: {speed_kph: 80}}
expect:
  - {call: trigger_cluster_visual_warning, within: 11s}
  - {call: request_safe_mode, with: {enabled: true}, after: gust, within: 1s}
  - {stop: get_trailer_sway_status, after: gust, within: 30s}
