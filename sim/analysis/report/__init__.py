"""Trigger timing and comparisons for people to read: tables, plots, and one HTML file that holds both."""
