"""sim timing."""
