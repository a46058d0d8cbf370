"""Function-calling datasets from simulated drives."""
