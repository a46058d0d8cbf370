name: stressed_driver
description: An argument on the phone winds the driver up. The seat massages them until they have calmed down.
duration: 10min
parameters:
  pressure: {uniform: [0.7, 1], default: 0.9}
  lasts: {uniform: [4min, 6min], default: 5min}
setup:
  car: {speed_kph: 70}
timeline:
  - {id: argument, at: 20s, do: driver.stress, with: {pressure: $pressure}, for: $lasts}
expect:
  - {eventually: get_driver_vital_signs.heart_rate > 80, after: argument, within: 3min}
  - {call: activate_wellness_massage, with: {enabled: true}, after: argument, within: 3min}
  - {stop: get_driver_stress_index, after: argument}
