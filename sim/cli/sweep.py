"""sim sweep."""
