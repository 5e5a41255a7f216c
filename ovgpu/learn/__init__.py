"""From a table of features to a calibrated classifier, and how well it does."""
