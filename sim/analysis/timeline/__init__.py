"""The timeline: one picture of an episode, with its signals above and its animations below."""
