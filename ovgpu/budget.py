"""Every memory budget. No result depends on any of them.

A CPU's budgets keep the work in a core's cache. A GPU's let a whole wave go through each call.
"""

WAVE_VOXELS = {"cpu": 2**22, "gpu": 280_000_000}
"""Of the stack that a wave's cases share, padding included: on a GPU, 32 of 130 x 256 x 256."""
WAVE_PLANES = {"cpu": 256, "gpu": 4224}
WAVE_CASES = {"cpu": 64, "gpu": 1024}
WAVE_HOST_BYTES = {"cpu": 2**26, "gpu": 640 * 2**20}
"""Of a wave's scans and masks before cropping. A GPU's worker holds three waves at once."""
SLAB_VOXELS = {"cpu": 2**24, "gpu": WAVE_VOXELS["gpu"]}
"""A larger scan is taken in slabs of this size. The stages hold about ten bytes a voxel."""
ROOM_FOR_MORE_LESIONS = {"cpu": 1.25, "gpu": 2.0}
"""A scan's planes come once more for each further lesion, which may grow a slab by this factor."""

SEGMENTER_BYTES = {"cpu": 24 * 2**20, "gpu": 5 * 2**30}
"""Of the maps that a segmenter makes of the planes that it is given at once."""
PATCH_CELLS = {"cpu": 2**17, "gpu": 2**22}
"""Of the patches that are described at once. The features hold about 500 bytes a cell."""
TEXTURE_TABLE_BYTES = {"cpu": 2**21, "gpu": 2**31}
NETWORK_BATCH_VALUES = 2**21
"""Input values in a network's batch on a GPU, which keeps a wide one's maps within a few GB."""

DECODED_PIXELS = 2**24
"""That a reader decodes at once."""
IN_MEMORY_BYTES = 128 * 2**20
"""A larger scan or mask lives in a temporary file."""

WORKER_HOST_BYTES = {"cpu": 2**30, "gpu": 4 * 2**30}
"""Host memory that one worker needs, by its device."""
WORKER_GPU_BYTES = 12 * 2**30
"""Device memory that one worker needs for a full wave."""
KEPT_GPU_BYTES = 8 * 2**30
"""Beyond this, a worker hands its spare device memory back after a wave."""
WORKER_CORES = {"cpu": 1, "gpu": 4}
"""Cores that one worker keeps busy. On a GPU, one feeds the device and the rest read and finish."""
