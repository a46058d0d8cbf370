name: rain_shower
description: A shower wets the road and dims the view. The tools report it, and the default policy keeps quiet.
duration: 4min
parameters:
  speed: {uniform: [60, 110], default: 90}
  intensity: {uniform: [0.5, 1], default: 0.8}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 60}
timeline:
  - {id: rain, at: 10s, do: weather.change, with: {sky: rain, intensity: $intensity}, for: 3min}
expect:
  - {eventually: get_driving_environment.weather == rain and get_driving_environment.road_condition == wet, within: 1min}
  - {eventually: get_road_surface_friction.level == mid, within: 2min}
  - never: {call: trigger_navigation_notification}
