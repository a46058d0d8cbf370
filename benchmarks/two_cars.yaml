# The commute of version 0.1.0, which has one lane and no traffic that drives itself.
name: daily_commute
description: Ordinary traffic with signals, cut-ins, showers and the odd distraction, for as long as you like.
duration: 45min
start: 2026-02-04T08:00:00+09:00
parameters:
  speed: {uniform: [60, 90], default: 70}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 45}
  signals: {every_m: 2500}
  driver: {awake: 90min, glance_every: 20s}
timeline:
  - {id: overtaken, every: {exponential: 45s}, do: traffic.overtake, with: {side: {each: [left, right]}}}
  - {id: cut_in, every: {exponential: 3min}, do: lead.cut_in, with: {gap_m: {uniform: [22, 50]}}}
  - {id: slowing, every: {exponential: 3min}, do: lead.brake, with: {decel_mps2: {uniform: [0.5, 2.5]}, to_kph: 35}, for: 8s}
  - {id: hard_stop, every: {exponential: 1h}, do: lead.brake, with: {decel_mps2: {uniform: [4, 6]}}, for: 6s}
  - {id: lead_turns_off, every: {exponential: 10min}, do: lead.leave}
  - {id: phone, every: {exponential: 67min}, do: driver.look, for: 4s}
  - {id: road_works, every: {exponential: 25min}, do: road.hazard, with: {kind: {each: [construction, debris]}}}
  - {id: incident, every: {exponential: 90min}, do: traffic.incident, with: {level: {each: [low, mid]}}, for: 4min}
  - {id: siren, every: {exponential: 2h}, do: traffic.emergency_vehicle}
  - {id: tunnel, every: {exponential: 90min}, do: weather.smog, with: {outside_aqi: 180}, for: 3min}
  - {id: shower, every: {exponential: 4h}, do: weather.change, with: {sky: rain}, for: 20min}
  - {id: next_commuter, every: 100min, do: driver.swap}
