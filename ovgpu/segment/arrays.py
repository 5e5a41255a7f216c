"""Check a segmenter's arrays as they come from a model file. The kernels check no bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.errors import OvgpuError


def stored_array(
    arrays: Mapping[str, Any], name: str, shape: tuple[int, ...], low: ArrayLike, high: ArrayLike
) -> NDArray[np.int16]:
    """The int16 array ``name``, if it has this shape and lies within these limits."""
    array = np.asarray(arrays.get(name))
    if array.dtype != np.int16 or array.shape != shape or ((array < low) | (array > high)).any():
        raise OvgpuError(
            f"the segmenter's array {name!r} is missing or does not fit the model's workflow: "
            "train the model again"
        )
    return np.ascontiguousarray(array)


def doubt_array(doubt: float) -> dict[str, NDArray[np.int16]]:
    """How a model holds `join_beliefs`' ``usual_doubt``."""
    return {"usual_doubt": np.array([round(255 * doubt)], np.int16)}


def stored_doubt(arrays: Mapping[str, Any]) -> float:
    return stored_array(arrays, "usual_doubt", (1,), 0, 255).item() / 255
