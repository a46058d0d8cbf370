"""Logs of real drives: CSV, workbooks, GPX, MDF and CAN, each read as signals over time."""
