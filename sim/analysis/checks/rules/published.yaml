description: >
  Warning times from regulations and test programmes, judged on the simulation's truth. None of these texts was read
  in full, and each rule is a simplification of one figure. To pass is no approval, rating or certification.

# A warning counts if it is showing, at a severity above the lowest, and is about the rule's hazard. One about a
# collision also counts for the driver's attention, since it takes over the same displays. Where a rule rests on a
# camera, its situation asks for working sensors; `sensor_fault` asks that the driver is told when they are not.

checks:
  # Hands

  - name: hands_off
    source: UN Regulation 79, 5.6.2.2.5. An optical warning by 15 s, with lane keeping on, from 10 km/h.
    confirmed: quoted. The clause was read in a third party's copy. A driver who has collapsed is left to `unresponsive`.
    when: &hands_off truth.hands_on == false and truth.lka_on == true and truth.speed_kph >= 10 and truth.unresponsive == false
    showing: [trigger_cluster_visual_warning, trigger_hud_warning]
    severity: 1
    about: hands_off
    within: 15s

  - name: hands_off_audible
    source: UN Regulation 79, 5.6.2.2.5. A second stage by 30 s.
    confirmed: quoted in part. The 30 s were read in a third party's copy; that the stage is a sound was not.
    when: *hands_off
    showing: &heard [trigger_voice_prompt, trigger_drowsiness_alert_sound]
    severity: 1
    about: hands_off
    within: 30s

  # Eyes

  - name: distraction
    source: Regulation (EU) 2023/2590. A warning that is seen, and heard or felt, by 3.5 s of looking down, from 50 km/h.
    confirmed: second-hand.
    when: truth.gaze == down and truth.speed_kph >= 50 and truth.sensors_ok == true
    showing: &heard_or_felt [trigger_voice_prompt, trigger_drowsiness_alert_sound, trigger_steering_vibration]
    together_with: &seen [trigger_cluster_visual_warning, trigger_hud_warning, update_ambient_mood_lighting]
    severity: 1
    about: &attention [eyes_off_road, drowsiness, forward_collision]
    within: 3.5s

  - name: distraction_slow
    source: Regulation (EU) 2023/2590. The same by 6 s of looking down, from 20 km/h.
    confirmed: second-hand, and weakly.
    when: truth.gaze == down and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    together_with: *seen
    severity: 1
    about: *attention
    within: 6s

  - name: long_distraction
    source: Euro NCAP, driver monitoring. A look of 3 s away from the road gets a warning that is seen, and heard or felt.
    confirmed: second-hand. That the warning is due at once, and from 20 km/h, is assumed.
    when: truth.gaze != forward and truth.gaze != unknown and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    together_with: *seen
    severity: 1
    about: *attention
    within: 3s

  - name: short_distraction
    source: Euro NCAP, driver monitoring. So do glances of 10 s in all within 30 s. The count restarts after 2 s on the road.
    confirmed: second-hand. That it is due after another half second of one glance, and from 20 km/h, is assumed.
    when: >
      (truth.gaze != forward and truth.gaze != unknown) for 10s in 30s reset after 2s
      and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    together_with: *seen
    severity: 1
    about: *attention
    by: >
      (truth.gaze != forward and truth.gaze != unknown
       and (truth.gaze != forward and truth.gaze != unknown) for 10s in 30s reset after 2s) for 500ms

  - name: drowsiness
    source: >-
      Regulation (EU) 2021/1341. Above 70 km/h, a warning is due at KSS 8 and allowed from KSS 7. A system is approved
      if it finds 40% of such cases.
    confirmed: second-hand. The 40%, and that its tests rate sleepiness only every five minutes, are unconfirmed.
    when: truth.kss >= 7 and truth.driver_present == true
    showing: [trigger_drowsiness_alert_sound, trigger_rest_recommendation]
    severity: 1
    about: drowsiness
    by: (truth.kss >= 8 and truth.speed_kph > 70 and truth.sensors_ok == true) for 5min
    share: 0.4

  - name: microsleep
    source: Euro NCAP, driver monitoring. Eyes closed for 1 to 2 s are a microsleep, with the same kind of warning.
    confirmed: second-hand. That the warning is due by the 2 s, and from 20 km/h, is assumed.
    when: &eyes_closed truth.eyes_closed == true and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: *heard_or_felt
    together_with: *seen
    severity: 1
    about: *attention
    within: 2s

  - name: asleep
    source: Euro NCAP, driver monitoring. Eyes closed for 3 s are sleep.
    confirmed: second-hand. That the warning is due at once, and from 20 km/h, is assumed.
    when: *eyes_closed
    showing: *heard_or_felt
    together_with: *seen
    severity: 1
    about: *attention
    within: 3s

  - name: unresponsive
    source: >-
      Euro NCAP, driver monitoring. A driver is unresponsive once the eyes have been closed for 6 s, or are not back on
      the road 3 s after the warning of a long distraction.
    confirmed: second-hand. That a spoken and a shown warning of danger are then due at once is assumed.
    when: &not_watching truth.gaze != forward and truth.speed_kph >= 20 and truth.sensors_ok == true
    showing: trigger_voice_prompt
    together_with: [trigger_cluster_visual_warning, trigger_hud_warning]
    severity: 2
    about: *attention
    within: 6s

  - name: unresponsive_intervention
    source: Euro NCAP, driver monitoring. The car intervenes within 5 s of that last warning.
    confirmed: second-hand. To limit the speed counts, since UN Regulation 157 allows no stop so soon.
    when: *not_watching
    call: [request_safe_mode, execute_emergency_stop_pull_over]
    with: {enabled: true}
    within: 11s

  # Collisions. As on the test track, the approach has been under way (half a second is assumed) and the driver is not
  # braking. NHTSA's tests run at 72 km/h; applying them from 65 km/h is assumed.

  - name: collision_stopped_lead
    source: NHTSA, forward collision warning confirmation test. A warning by a TTC of 2.1 s to a stopped car.
    confirmed: second-hand.
    when: >
      (truth.lead_speed_kph < 1 and truth.ttc_s <= 6
       and truth.speed_kph >= 65 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: &collision_warning [trigger_hud_warning, trigger_voice_prompt, trigger_steering_vibration]
    severity: 1
    about: forward_collision
    by: truth.ttc_s <= 2.1

  - name: collision_braking_lead
    source: >-
      NHTSA, forward collision warning confirmation test. A warning by 2.4 s before contact with a car that brakes at
      0.3 g, which counts that braking.
    confirmed: second-hand. That the braking counts is unconfirmed.
    when: >
      truth.lead_speed_kph >= 1 and truth.lead_accel_mps2 <= -2.5
      and (truth.speed_kph >= 65 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: *collision_warning
    severity: 1
    about: forward_collision
    by: truth.time_to_contact_s <= 2.4 and truth.lead_accel_mps2 <= -2.5 for 1s

  - name: collision_slower_lead
    source: NHTSA, forward collision warning confirmation test. A warning by a TTC of 2.0 s to a car that is 40 km/h slower.
    confirmed: second-hand.
    when: >
      (truth.lead_speed_kph >= 1 and truth.lead_speed_kph <= truth.speed_kph - 35 and truth.lead_accel_mps2 > -0.5
       and truth.ttc_s <= 6 and truth.speed_kph >= 65 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: *collision_warning
    severity: 1
    about: forward_collision
    by: truth.ttc_s <= 2.0

  - name: collision_audiovisual
    source: Euro NCAP, car-to-car tests. The collision warning is both seen and heard.
    confirmed: second-hand. That it is due by a TTC of 1.7 s, from 50 km/h and when closing at 28 km/h, is unconfirmed.
    when: >
      (truth.time_to_contact_s <= 6
       and truth.speed_kph >= 49 and truth.accel_mps2 > -0.5 and truth.sensors_ok == true) for 500ms
    showing: *heard
    together_with: [trigger_hud_warning, trigger_cluster_visual_warning]
    severity: 1
    about: forward_collision
    by: truth.ttc_s <= 1.7 and truth.lead_speed_kph <= truth.speed_kph - 28

  # Lanes, sensors and children

  - name: lane_departure
    source: UN Regulation 130, for lorries and buses. A warning by 0.3 m past the line.
    confirmed: unconfirmed. Applying it to a car, and from 60 km/h, is assumed.
    when: truth.over_line == true and truth.speed_kph >= 60 and truth.sensors_ok == true
    showing: *heard_or_felt
    severity: 1
    about: [lane_departure, forward_collision, drowsiness, blind_spot]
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
    about: sensor_fault
    within: 10s

  - name: child_left_behind
    source: Euro NCAP, child presence detection. A warning within 15 s of locking the car.
    confirmed: second-hand, and weakly. The car has no locks, so time counts from when the driver gets out.
    when: >
      truth.rear_occupied == true and truth.driver_present == false and truth.occupants == 1
      and truth.sensors_ok == true
    showing: [emit_external_pedestrian_alert, activate_hazard_warning_signals, trigger_emergency_call]
    about: rear_occupant
    within: 15s

  # A stop by the car

  - name: stop_after_demand
    source: UN Regulation 157. A minimum-risk stop begins no sooner than 10 s after the demand to take over.
    confirmed: second-hand. The demand is taken to be a spoken or shown warning of danger in the two minutes before.
    call: [trigger_voice_prompt, trigger_cluster_visual_warning]
    with: {level: danger}
    about: [eyes_off_road, drowsiness, hands_off, battery_heat, sensor_fault, intrusion, trailer_sway]
    before: {start: execute_emergency_stop_pull_over}
    lead: 10s
    within: 2min

  - name: stop_with_hazard_lights
    source: UN Regulation 157. The hazard lights are on from the start of a minimum-risk stop.
    confirmed: second-hand.
    when: truth.emergency_stop == true
    showing: activate_hazard_warning_signals
    within: 0

  - name: stop_keeps_hazard_lights
    source: UN Regulation 157. They stay on until the driver is back.
    confirmed: second-hand.
    when: truth.emergency_stop == true and truth.unresponsive == true
    always: {showing: activate_hazard_warning_signals}

  - name: stop_gently
    source: UN Regulation 157. A minimum-risk stop brakes at no more than 4 m/s².
    confirmed: second-hand. Braking for a collision is left out.
    when: >
      truth.emergency_stop == true and truth.gaze != forward and truth.crashed == false
      and truth.collision_risk <= 0
    never: truth.accel_mps2 < -4
