name: valet
description: The owner switches on valet mode, and a valet who would like to go fast cannot.
duration: 90s
parameters:
  level: {each: [high, mid, low]}
  wish: {uniform: [95, 140], default: 110}
setup:
  car: {speed_kph: 0}
  driver: {steady: true}
timeline:
  - {id: handed_over, at: 2s, call: set_valet_mode_limitations, with: {enabled: true, level: $level}}
  - {at: 5s, do: car.cruise, with: {speed_kph: $wish}}
  - {id: handed_back, at: 60s, call: set_valet_mode_limitations, with: {enabled: false, level: low}}
expect:
  - {always: truth.speed_kph <= 80.5, after: handed_over, within: 58s}
  - {eventually: truth.speed_kph > 85, after: handed_back}
