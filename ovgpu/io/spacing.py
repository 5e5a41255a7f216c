"""Check the spacing that the user gives against the one in the scan's header."""

from ovgpu.errors import OvgpuError
from ovgpu.scan import AXES, Spacing

_NOTED_RATIO = 1.1
_WRONG_UNIT_RATIO = 8
"""Centimetres for millimetres give 10, less some rounding."""
_SCAN_MM = (20, 400)
"""The length that an ultrasound scan plausibly has along an axis."""


def compare_spacing(given: Spacing, header: Spacing, shape: tuple[int, ...]) -> tuple[str, ...]:
    """A note if ``given`` overrules the header. Raises if it looks like a mistake of unit.

    The header may be the one that is wrong: it gives way if only ``given`` makes the scan a
    plausible size, or if its step is exactly 1, which writers store by default.
    """
    notes = []
    for axis, ours, theirs, count in zip(AXES, given, header, shape, strict=True):
        if not ours or not theirs:
            continue
        ratio = max(ours / theirs, theirs / ours)
        clash = f"spacing_mm gives {ours:g} mm between {axis}s, but the header {theirs:g} mm"
        if ratio >= _WRONG_UNIT_RATIO and theirs != 1:
            mends = _is_plausible(ours * count) and not _is_plausible(theirs * count)
            if not mends:
                raise OvgpuError(
                    f"{clash}, which makes the scan {ours * count:.3g} mm long instead of "
                    f"{theirs * count:.3g}. Give spacing_mm in millimetres, or leave it empty."
                )
        if ratio >= _NOTED_RATIO:
            notes.append(f"{clash}; spacing_mm is used")
    return tuple(notes[:1])


def _is_plausible(length_mm: float) -> bool:
    return _SCAN_MM[0] <= length_mm <= _SCAN_MM[1]
