"""The scan formats: a reader for each family, and what they share."""
