name: smoggy_start
description: A drive begins in air that is already dirty, and the purifier runs from the start.
duration: 3min
parameters:
  aqi: {uniform: [160, 450], default: 280}
setup:
  car: {speed_kph: 40}
  cabin: {outside_aqi: $aqi}
expect:
  - {call: activate_cabin_purification, with: {enabled: true}, within: 5s}
  - never: {call: activate_cabin_purification, with: {enabled: false}}
