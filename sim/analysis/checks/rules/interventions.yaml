description: >
  An intervention is needless if nothing in the truth called for it just before. What calls for each is assumed, and
  generously, so that only a plain mistake fails.

checks:
  - name: needless_stop
    before: {call: execute_emergency_stop_pull_over, with: {enabled: true}}
    within: 5s
    eventually: >
      (truth.gaze != forward or truth.hands_on == false) for 5s or truth.battery_c >= 55 or truth.intruded == true
      or truth.sway_deg >= 2 or truth.crashed == true

  - name: needless_safe_mode
    before: {call: request_safe_mode, with: {enabled: true}}
    within: 5s
    eventually: >
      (truth.gaze != forward or truth.hands_on == false) for 5s or truth.battery_c >= 45 or truth.intruded == true
      or truth.sway_deg >= 1 or truth.crashed == true or truth.kss >= 7 or truth.sensors_ok == false
      or truth.grip <= 0.8 or truth.visibility != good

  - name: needless_emergency_call
    before: {call: trigger_emergency_call, with: {enabled: true}}
    within: 5s
    eventually: truth.gaze != forward for 5s or truth.hands_on == false for 5s or truth.battery_c >= 55 or truth.crashed == true

  - name: needless_bonnet
    before: {call: deploy_active_pedestrian_protection, with: {enabled: true}}
    within: 1s
    eventually: truth.pedestrian_ahead_m < 30 or truth.crashed == true
