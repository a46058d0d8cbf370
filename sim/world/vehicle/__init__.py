"""Our car: its motion, its place in the lane, its cabin, battery, trailer and network, and its sensors' faults."""
