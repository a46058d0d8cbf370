"""sim dataset."""
