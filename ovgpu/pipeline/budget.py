"""Every memory budget. No result depends on any of them."""

WORKER_HOST_BYTES = {"cpu": 2**30, "gpu": 4 * 2**30}
"""Host memory that one worker needs, by its device."""
WORKER_GPU_BYTES = 12 * 2**30
"""Device memory that one worker needs for a full wave."""
WORKER_CORES = {"cpu": 1, "gpu": 4}
"""Cores that one worker keeps busy. On a GPU, one feeds the device and the rest read and finish."""
