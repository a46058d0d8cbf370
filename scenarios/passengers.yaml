name: passengers
description: The car stops to pick up two passengers, drives on, and drops one of them off.
duration: 2min
parameters:
  rear_seat: {each: [rear_right, rear_left, rear_center]}
  weight: {uniform: [15, 95], default: 60}
setup:
  car: {speed_kph: 40}
timeline:
  - {id: first_stop, at: 5s, do: car.park, for: 30s}
  - {after: first_stop, delay: 15s, do: seat.enter, with: {seat: front_passenger}}
  - {id: gets_in, after: first_stop, delay: 20s, do: seat.enter, with: {seat: $rear_seat, weight_kg: $weight}}
  - {id: second_stop, at: 75s, do: car.park, for: 25s}
  - {id: gets_out, after: second_stop, delay: 18s, do: seat.leave, with: {seat: $rear_seat}}
expect:
  - {start: get_rear_occupant_status, after: gets_in, within: 2s}
  - {stop: get_rear_occupant_status, after: gets_out, within: 2s}
  - never: {call: [trigger_voice_prompt, emit_external_pedestrian_alert], about: rear_occupant}
