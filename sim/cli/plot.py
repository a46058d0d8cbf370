"""sim plot."""
