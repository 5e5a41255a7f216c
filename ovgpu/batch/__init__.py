"""Many cases at once: chunks, worker processes, Dask, Slurm, and the store of finished cases."""
