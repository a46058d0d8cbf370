"""Read a CSV log of a real drive as speed over time, for `car.trace` and `lead.trace`."""

from sim.scenario.speed_log.reader import SpeedLog, read_speed_log
from sim.scenario.speed_log.table import column_names

__all__ = ["SpeedLog", "column_names", "read_speed_log"]
