"""sim replay."""
