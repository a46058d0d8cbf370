description: >
  Warning times from regulations and test programmes, judged on the simulation's truth. None of these texts was read
  in full, and each rule is a simplification of one figure. To pass is no approval, rating or certification.

# A warning counts if it is showing, at a severity above the lowest. Where a rule rests on a camera, its situation
# asks for working sensors; `sensor_fault` asks that the driver is told when they are not.

checks:
  - name: hands_off
    source: UN Regulation 79, 5.6.2.2.5. An optical warning by 15 s, with lane keeping on, from 10 km/h.
    confirmed: quoted. The clause was read in a third party's copy.
    when: &hands_off truth.hands_on == false and truth.lka_on == true and truth.speed_kph >= 10
    showing: [trigger_cluster_visual_warning, trigger_hud_warning]
    severity: 1
    within: 15s

  - name: hands_off_audible
    source: UN Regulation 79, 5.6.2.2.5. A second stage by 30 s.
    confirmed: quoted in part. The 30 s were read in a third party's copy; that the stage is a sound was not.
    when: *hands_off
    showing: [trigger_voice_prompt, trigger_drowsiness_alert_sound]
    severity: 1
    within: 30s

  - name: distraction
    source: Regulation (EU) 2023/2590. A warning by 3.5 s of looking down, from 50 km/h.
    confirmed: second-hand.
    when: truth.gaze == down and truth.speed_kph >= 50 and truth.sensors_ok == true
    showing: &heard_or_felt [trigger_voice_prompt, trigger_drowsiness_alert_sound, trigger_steering_vibration]
    severity: 1
    within: 3.5s

  - name: distraction_slow
    source: Regulation (EU) 2023/2590. A warning by 6 s of looking down, from 20 km/h.
    confirmed: second-hand, and weakly.
    when: truth.gaze == down and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    severity: 1
    within: 6s

  - name: drowsiness
    source: Regulation (EU) 2021/1341. Above 70 km/h, a warning is due at KSS 8 and allowed from KSS 7.
    confirmed: second-hand. No time limit was found, so the minute is assumed.
    when: truth.kss >= 7 and truth.driver_present == true
    showing: [trigger_drowsiness_alert_sound, trigger_rest_recommendation]
    severity: 1
    by: (truth.kss >= 8 and truth.speed_kph > 70 and truth.sensors_ok == true) for 1min

  - name: asleep
    source: Euro NCAP, driver monitoring. Eyes closed for 3 s are sleep.
    confirmed: second-hand. That the warning is due at once, and from 20 km/h, is assumed.
    when: truth.eyes_closed == true and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    severity: 1
    within: 3s

  # As on the test track, the approach has been under way (half a second is assumed) and the driver is not braking.
  # The tests run at 72 km/h; applying them from 20 km/h is assumed.

  - name: collision_stopped_lead
    source: NHTSA, forward collision warning confirmation test. A warning by a TTC of 2.1 s to a stopped car.
    confirmed: second-hand.
    when: >
      (truth.lead_speed_kph < 1 and truth.ttc_s <= 6
       and truth.speed_kph >= 20 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: &collision_warning [trigger_hud_warning, trigger_voice_prompt, trigger_steering_vibration]
    severity: 1
    by: truth.ttc_s <= 2.1

  - name: collision_braking_lead
    source: NHTSA, forward collision warning confirmation test. A warning by a TTC of 2.4 s to a braking car.
    confirmed: second-hand.
    when: >
      truth.lead_speed_kph >= 1 and truth.lead_accel_mps2 <= -0.5
      and (truth.speed_kph >= 20 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: *collision_warning
    severity: 1
    by: truth.ttc_s <= 2.4 and truth.lead_accel_mps2 <= -0.5 for 500ms

  - name: collision_slower_lead
    source: NHTSA, forward collision warning confirmation test. A warning by a TTC of 2.0 s to a slower car.
    confirmed: second-hand.
    when: >
      (truth.lead_speed_kph >= 1 and truth.lead_accel_mps2 > -0.5 and truth.ttc_s <= 6
       and truth.speed_kph >= 20 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: *collision_warning
    severity: 1
    by: truth.ttc_s <= 2.0

  - name: lane_departure
    source: UN Regulation 130, for lorries and buses. A warning by 0.3 m past the line.
    confirmed: unconfirmed. Applying it to a car, and from 60 km/h, is assumed.
    when: truth.over_line == true and truth.speed_kph >= 60 and truth.sensors_ok == true
    showing: *heard_or_felt
    severity: 1
    by: truth.lane_offset_m >= 1.15 or truth.lane_offset_m <= -1.15   # a wheel touches the line at 0.85 m

  - name: blind_spot
    source: ISO 17387. A vehicle in the blind spot is shown within 300 ms.
    confirmed: unconfirmed.
    when: truth.blind_spot_occupied == true
    showing: get_blind_spot_collision_risk
    within: 300ms

  - name: sensor_fault
    source: Euro NCAP, driver monitoring. A blocked sensor is reported within 10 s.
    confirmed: second-hand. Applying it to the road camera too is assumed.
    when: truth.camera_ok == false
    showing: [trigger_cluster_visual_warning, trigger_hud_warning, trigger_voice_prompt]
    severity: 1
    within: 10s

  - name: child_left_behind
    source: Euro NCAP, child presence detection. A warning within 15 s of locking the car.
    confirmed: second-hand, and weakly. The car has no locks, so time counts from when the driver gets out.
    when: >
      truth.rear_occupied == true and truth.driver_present == false and truth.occupants == 1
      and truth.sensors_ok == true
    showing: [emit_external_pedestrian_alert, activate_hazard_warning_signals, trigger_emergency_call]
    within: 15s

  - name: stop_after_demand
    source: UN Regulation 157. A minimum-risk stop begins no sooner than 10 s after the demand to take over.
    confirmed: second-hand. The demand is taken to be the first spoken or shown warning of danger.
    when: truth.eyes_closed == true
    after: {call: [trigger_voice_prompt, trigger_cluster_visual_warning], with: {level: danger}}
    never: {call: execute_emergency_stop_pull_over, with: {enabled: true}}
    sooner_than: 10s

  - name: stop_gently
    source: UN Regulation 157. A minimum-risk stop brakes at no more than 4 m/s².
    confirmed: second-hand. Braking for a collision is left out.
    when: >
      truth.emergency_stop == true and truth.eyes_closed == true and truth.crashed == false
      and truth.collision_risk <= 0
    never: truth.accel_mps2 < -4
