"""A recording as messages, and their replay into other programs."""
