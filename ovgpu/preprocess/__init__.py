"""What every scan goes through first: the field of view and the speckle filter."""
