"""Our figures, measured in simulation runs, beside published ones. Run `python -m validation`."""
