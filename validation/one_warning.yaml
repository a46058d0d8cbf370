description: One collision warning, so that the figures of the studies do not move with the default policy.
rules:
  collision:
    when: get_forward_collision_risk.level >= mid
    call:
      trigger_voice_prompt: {message: Brake, level: danger}
