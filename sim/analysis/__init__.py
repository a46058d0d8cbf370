"""What can be learnt from a recording."""
