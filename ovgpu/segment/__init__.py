"""Find the lesion, and measure it."""
