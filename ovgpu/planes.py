"""Reasoning about a scan's planes, by their numbers alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def evenly(items: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """The middles of ``count`` equal stretches of ``items``, or all if there are no more."""
    if len(items) <= count:
        return items
    return items[(2 * np.arange(count) + 1) * len(items) // (2 * count)]


def is_sparse(areas: Any) -> bool:
    """Whether a mask with these areas outlines single planes of a stack, not the whole lesion.

    People often draw on one plane, or on every nth. The planes between are then unknown, not clear.
    """
    drawn = np.pad(areas != 0, 1)
    alone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]
    return len(areas) > 1 and 2 * int(alone.sum()) > int(drawn.sum())
