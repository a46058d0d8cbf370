name: lane_drift
description: The driver looks to the side, and the car drifts over the line until the wheel shakes.
duration: 30s
parameters:
  speed: {uniform: [75, 120], default: 100}
  side: {each: [right, left]}
  pull: {uniform: [0.27, 0.35], default: 0.3}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: looks_aside, at: 10s, do: driver.look, with: {direction: $side}, for: 4s}
  - {after: looks_aside, do: lane.drift, with: {to: $side, accel_mps2: $pull}, for: 3.5s}
expect:
  - {start: get_lane_departure_status, after: looks_aside, within: 5s}
  - {call: trigger_steering_vibration, after: looks_aside, within: 5s}
  - {stop: get_lane_departure_status, after: looks_aside, within: 12s}
