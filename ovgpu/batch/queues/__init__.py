"""Slurm and other job queues."""
