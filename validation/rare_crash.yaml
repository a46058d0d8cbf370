description: The car ahead brakes during the driver's only glance away. Under one_warning.yaml, about 1 in 8,000 crashes.
duration: 8s
parameters:
  speed: {uniform: [50, 70]}
  gap: {uniform: [51, 76]}
  decel: {uniform: [2.5, 4.85]}
  glance: {uniform: [0.5s, 2s]}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: $gap}
  driver: {glance_every: 1000h}
timeline:
  - {at: 0s, do: driver.look, for: $glance}
  - {at: 0s, do: lead.brake, with: {decel_mps2: $decel}}
