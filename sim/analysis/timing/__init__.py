"""Trigger timing: did each tool fire, in time, and only when it should? docs/timing.md defines the measures."""
