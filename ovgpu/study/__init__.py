"""Cohorts, folds and the figures that judge a model."""
