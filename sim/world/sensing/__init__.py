"""From truth to what the Context tools report."""
