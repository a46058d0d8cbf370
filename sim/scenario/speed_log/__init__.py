"""Read a CSV log of a real drive as speed over time, for `car.trace` and `lead.trace`."""

from sim.scenario.speed_log.reader import SpeedLog, read_speed_log

__all__ = ["SpeedLog", "read_speed_log"]
