"""The way of a scan: read -> compute -> finish.

`stages` overlaps the three for any of the `tasks`. Computing takes a `wave` of cases as one stack,
and `analysis` is its path for lesions on one screen.
"""
