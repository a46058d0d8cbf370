"""The simulated world. One file is one model: its state, its physics, and what scenarios and Actions can do to it."""
