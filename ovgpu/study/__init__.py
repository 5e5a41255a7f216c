"""Cohorts: training on them, splitting them into folds, and measuring a model on them."""
