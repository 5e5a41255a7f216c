"""Find, size and count follicles, and judge ovarian morphology."""
