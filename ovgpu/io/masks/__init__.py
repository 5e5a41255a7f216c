"""Masks: read onto their scan's grid, and encoded so that they overlay its file."""
