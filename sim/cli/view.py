"""sim view."""
