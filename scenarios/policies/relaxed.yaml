description: Warns later and only on good evidence, and leaves out the gentlest reminders.
extends: default

parameters:
  confident: 0.75
  collision_caution: high
  collision_unseen: 0.7
  distracted: 3.4s
  looking_aside: 6s
  drowsy_long: 20min
  hands_off: 14s
  hands_off_long: 29s

rules:
  looking_down: null
  many_glances: null
  long_drive: null
  road_hazard: null
  battery_warm: null
