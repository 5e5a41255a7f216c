"""From a file's own values to 8-bit grey, a chunk of planes at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io import spool
from ovgpu.io.formats import colour
from ovgpu.io.formats.scanfile import ScanFile

_EXACT_GAINS = {1.0: "", 1 / 257: "16-bit values", 255.0: "values from 0 to 1"}
"""The ways in which 8-bit data is commonly widened, each of which can be undone without loss."""


@dataclass(frozen=True)
class Grey:
    pixels: NDArray[np.uint8]
    valid: NDArray[np.bool_] | None
    notes: tuple[str, ...]


def to_grey(file: ScanFile) -> Grey:
    chunks = _colours(file)
    first = next(chunks)
    whole = len(first) == file.shape[0]
    chunks = chain([first], chunks)
    notes = []
    if first.dtype != np.uint8:
        low, gain, note = _scaling(chunks, file.bits)
        again = [first] if whole else _colours(file)
        chunks = (_scale(chunk, low, gain) for chunk in again)
        notes += [note] if note else []
    elif whole and first.ndim == 3:
        pixels = np.require(first, requirements=["C", "W"])
        return Grey(pixels, _valid(file, None), ())

    pixels = spool.allocate(file.shape, np.uint8)
    unpainted, tint, lit, start = None, None, False, 0
    for chunk in chunks:
        if chunk.dtype != np.uint8:
            raise OvgpuError("its planes differ in bit depth. Save them all alike.")
        if chunk.ndim == 3:
            pixels[start : start + len(chunk)] = chunk
        else:
            if not lit:  # A cine may open on black frames, which show no tint.
                tint, lit = colour.find_tint(chunk), bool(chunk.max() >= 64)
            for index, rgb in enumerate(chunk, start):
                pixels[index], painted = colour.separate(rgb, tint)
                if painted.any():
                    unpainted = _all_true(file.shape) if unpainted is None else unpainted
                    unpainted[index] = ~painted
        start += len(chunk)
        spool.release(pixels)
        spool.release(unpainted)
    if start != file.shape[0]:
        raise EOFError
    notes += ["tinted B-mode was read as grey"] if tint and tint.dims else []
    return Grey(pixels, _valid(file, unpainted), tuple(notes))


def check_numbers(values: NDArray[Any]) -> None:
    if values.dtype.kind not in "biuf":
        raise OvgpuError("its values are not real numbers. Export the B-mode picture.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise OvgpuError("it holds NaN or infinite values. Replace them, or export it again.")


def _colours(file: ScanFile) -> Iterator[NDArray[Any]]:
    """Chunks of grey or RGB values."""
    palette = file.palette
    if palette is not None and (palette[:, :3] == palette[:, :1]).all():
        palette = palette[:, 0]
    for chunk in file.chunks():
        check_numbers(chunk)
        values = chunk if palette is None else palette.take(chunk, axis=0, mode="clip")
        yield values if values.ndim == 3 else values[..., :3]


def _scaling(chunks: Iterator[NDArray[Any]], bits: int | None) -> tuple[float, float, str]:
    """The value that becomes 0, the gain, and what to tell the user."""
    low, high, exact = np.inf, -np.inf, list(_EXACT_GAINS)
    for chunk in chunks:
        low, high = min(low, float(chunk.min())), max(high, float(chunk.max()))
        exact = [g for g in exact if low >= 0 and high * g < 255.001 and _is_whole(chunk, g)]
    if exact:
        source = _EXACT_GAINS[exact[0]]
        return 0, exact[0], source and f"{source} were scaled to 8 bits without loss"
    if bits and low >= 0 and high < 2**bits:
        return 0, 255 / (2**bits - 1), f"{bits}-bit values were scaled to 8 bits"
    return low, 255 / (high - low or 1), f"values from {low:g} to {high:g} were scaled to 8 bits"


def _is_whole(chunk: NDArray[Any], gain: float) -> bool:
    if gain == 1 and chunk.dtype.kind != "f":
        return True
    scaled = (plane.astype(np.float32) * gain for plane in chunk)
    return all(np.abs(plane - np.rint(plane)).max() < 1e-3 for plane in scaled)


def _scale(chunk: NDArray[Any], low: float, gain: float) -> NDArray[np.uint8]:
    if low == 0 and gain == 1 and chunk.dtype.kind != "f":
        return chunk.astype(np.uint8)
    scaled = np.empty(chunk.shape, np.uint8)
    for index, plane in enumerate(chunk):
        scaled[index] = np.rint((plane.astype(np.float64) - low) * gain)
    return scaled


def _all_true(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    array = spool.allocate(shape, np.bool_)
    for plane in array:
        plane[:] = True
        spool.release(array)
    return array


def _valid(file: ScanFile, unpainted: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    if file.valid is None:
        return unpainted
    declared = np.broadcast_to(file.valid, file.shape)
    if unpainted is None:
        return declared
    for plane, inside in zip(unpainted, declared, strict=True):
        plane &= inside
        spool.release(unpainted)
    return unpainted
