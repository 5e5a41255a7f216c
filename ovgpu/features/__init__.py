"""Features of a region: arrays in, a dict from name to one value a plane out."""
