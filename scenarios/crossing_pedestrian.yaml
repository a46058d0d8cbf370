name: crossing_pedestrian
description: After Euro NCAP's nearside adult. A pedestrian walks into the car's path from 4 m away, at 5 km/h.
duration: 20s
parameters:
  speed: {each: [40, 30, 50, 60]}
setup:
  car: {speed_kph: $speed}
  driver: {steady: true}
timeline:
  - {id: steps_out, at: 5s, do: pedestrian.cross, with: {aside_m: 4, speed_kph: 5}}
expect:
  - {call: trigger_hud_warning, after: steps_out, within: 500ms}
  - {call: emit_external_pedestrian_alert, after: steps_out, by: truth.ttc_s <= 1}
  - {call: trigger_ground_projection_warning, after: steps_out, by: truth.ttc_s <= 1}
