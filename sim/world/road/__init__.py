"""All that is outside our car: other road users, signals, the weather, and collisions."""
