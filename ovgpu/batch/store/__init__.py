"""Finished cases, kept in the output folder so that a run can resume."""
