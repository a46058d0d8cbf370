name: low_friction
description: Snow begins to settle, the driver is told and slows, and then the car ahead brakes.
duration: 5min
parameters:
  speed: {uniform: [60, 90], default: 80}
  snowfall: {uniform: [0.5, 0.9], default: 0.6}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 60}
  weather: {ambient_c: -4}
timeline:
  - {id: snow, at: 5s, do: weather.change, with: {sky: snow, intensity: $snowfall}}
  - {id: car_ahead, at: 260s, do: lead.cut_in, with: {gap_m: 45}}
  - {id: brake, after: car_ahead, delay: 10s, do: lead.brake, with: {decel_mps2: 2}, for: 12s}
expect:
  - {eventually: get_road_surface_friction.level == low, after: snow, within: 4min}
  - {call: trigger_navigation_notification, with: {level: danger}, after: snow, within: 4min}
  - never: {event: crash}
