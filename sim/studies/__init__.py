"""Questions that take many unrecorded episodes to answer."""
