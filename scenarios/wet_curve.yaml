name: wet_curve
description: In heavy rain, a car stands in a tight curve. The tyres must brake and corner at once.
duration: 45s
parameters:
  speed: {uniform: [70, 100], default: 90}
  radius: {uniform: [90, 200], default: 120}
  to: {each: [left, right]}
setup:
  road: {oncoming_lanes: 1, curves: [{at_m: 400, length_m: 300, radius_m: $radius, to: $to}]}
  car: {speed_kph: $speed}
  weather: {sky: rain, intensity: 0.9}
  actors:
    stalled: {ahead_m: 50, speed_kph: 0, waits: true}
timeline:
  - {id: in_sight, when: truth.distance_m > 480, do: actor.appear, with: {actor: stalled}}
expect:
  - {eventually: get_road_surface_friction.level == mid, within: 2s}
  - {eventually: truth.curvature_per_km != 0 and truth.speed_kph < 90}
  - {eventually: truth.speed_kph < 1, after: in_sight}
  - {call: trigger_hud_warning, after: in_sight, within: 1s, share: 0.6}
