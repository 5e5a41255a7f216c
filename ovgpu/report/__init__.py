"""Pages and pictures that show a run."""
