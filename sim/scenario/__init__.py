"""Scenario files: read, checked, and resolved into the script of an episode."""
