"""Time every stage on each device."""
