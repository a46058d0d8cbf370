description: Warns sooner and on less evidence than the default, and so more often without need.
extends: default

parameters:
  confident: 0.45
  collision_warning: mid
  blind_spot: mid
  looking_down: 1.5s
  distracted: 2s
  looking_aside: 2.4s
  collision_unseen: 0.15
  drowsy_long: 5min
  hands_off: 8s
  hands_off_long: 15s

rules:
  wet_road:
    when: get_road_surface_friction.level == mid and get_vehicle_speed.value >= 80
    call:
      trigger_navigation_notification: {message: {en: Reduced grip. Keep your distance, ko: 접지력이 낮습니다. 안전거리를 유지하세요}, level: warning}
    repeat: 20min
    priority: 20
