"""Scans, masks, manifests, tables and the model file."""
