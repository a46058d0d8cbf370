name: stale_cabin_air
description: A full car has been on recirculation for a while. CO2 is high or about to be, until the vents open.
duration: 8min
parameters:
  co2: {each: [1200, 2800, 800, 1900]}
  speed: {uniform: [30, 90], default: 50}
setup:
  car: {speed_kph: $speed}
  cabin: {air: recirculate, co2_ppm: $co2, passengers: {front_passenger: 65, rear_left: 80, rear_right: 55}}
expect:
  - {call: switch_cabin_air_circulation, with: {mode: fresh_air}, within: 3min}
  - {stop: get_cabin_co2_concentration, within: 7min}
