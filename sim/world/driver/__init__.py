"""The driver: sleepiness, attention, the body, the pedals, breaks, and how warnings get through."""
