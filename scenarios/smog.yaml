name: smog
description: The car drives into heavy smog. It closes the vents and runs the purifier, and undoes both once the air stays clean.
duration: 26min
parameters:
  aqi: {uniform: [200, 900], default: 800}
  lasts: {uniform: [2min, 8min], default: 5min}
setup:
  car: {speed_kph: 60}
  driver: {takes_rest: 0}
timeline:
  - {id: smog, at: 10min, do: weather.smog, with: {outside_aqi: $aqi}, for: $lasts}
expect:
  - {call: activate_cabin_purification, with: {enabled: true}, after: smog, within: 1min}
  - {call: switch_cabin_air_circulation, with: {mode: recirculate}, after: smog, within: 1min}
  - {call: activate_cabin_purification, with: {enabled: false}, after: smog}
  - never: truth.co2_ppm > 1600
