"""How well an outline agrees with a given mask."""

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Record
from ovgpu.io import spool
from ovgpu.planes import is_sparse


def compare_masks(mask: NDArray[np.bool_], truth: NDArray[np.bool_], record: Record) -> None:
    """Add the masks' `overlap` and their Dice to a case's record."""
    record.arrays["overlap"] = overlap(mask, truth)
    record.row["dice"] = dice(record.arrays["overlap"])


def overlap(mask: NDArray[np.bool_], truth: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Voxels in both host masks, in the first, and in the second.

    If the truth was drawn on single planes, only those count.
    """
    counts = np.zeros((len(mask), 3), np.int64)
    for row, ours, theirs in zip(counts, mask, truth, strict=True):
        row[:] = [np.count_nonzero(plane) for plane in (ours & theirs, ours, theirs)]
        spool.release(mask)
        spool.release(truth)
    return (counts[counts[:, 2] > 0] if is_sparse(counts[:, 2]) else counts).sum(axis=0)


def dice(counts: NDArray[np.int64]) -> float:
    """Of an `overlap`. Two empty masks agree."""
    both, first, second = counts.tolist()
    return 2 * both / (first + second) if first + second else 1.0
