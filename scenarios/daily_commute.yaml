name: daily_commute
description: Ordinary traffic with signals, cut-ins, showers and the odd distraction, for as long as you like.
duration: 45min
ordinary: true
start: 2026-02-04T08:00:00+09:00
parameters:
  speed: {uniform: [60, 90], default: 70}
setup:
  road: {lanes: 2}
  car: {speed_kph: $speed}
  traffic: {vehicles: 8, sudden_brakes_per_h: 3}
  signals: {every_m: 2500}
  driver: {awake: 90min}
timeline:
  - {id: phone, every: {exponential: 67min}, do: driver.look, for: 4s}
  - {id: road_works, every: {exponential: 25min}, do: road.hazard, with: {kind: {each: [construction, debris]}}}
  - {id: incident, every: {exponential: 90min}, do: traffic.incident, with: {level: {each: [low, mid]}}, for: 4min}
  - {id: siren, every: {exponential: 2h}, do: traffic.emergency_vehicle}
  - {id: tunnel, every: {exponential: 90min}, do: weather.smog, with: {outside_aqi: 180}, for: 3min}
  - {id: shower, every: {exponential: 4h}, do: weather.change, with: {sky: rain}, for: 20min}
  - {id: next_commuter, every: 100min, do: driver.swap}
expect:
  - {start: get_blind_spot_collision_risk}
  - never: {call: execute_emergency_stop_pull_over}
