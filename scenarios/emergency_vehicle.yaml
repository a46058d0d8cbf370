name: emergency_vehicle
description: An ambulance comes near and passes, and the driver slows to give way.
duration: 60s
parameters:
  direction: {each: [rear, front, left, right]}
  closing: {uniform: [30, 60], default: 45}
setup:
  car: {speed_kph: 60}
timeline:
  - {id: siren, at: 5s, do: traffic.emergency_vehicle, with: {direction: $direction, closing_kph: $closing}}
expect:
  - {call: trigger_voice_prompt, after: siren, within: 1s}
  - {eventually: truth.speed_kph < 55, after: siren}
  - {stop: get_v2x_emergency_vehicle_proximity, after: siren}
