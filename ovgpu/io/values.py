"""Values as people type them into a manifest."""

import re
import unicodedata
from numbers import Real
from typing import Any, cast, get_args

from ovgpu.errors import OvgpuError
from ovgpu.io.geometry import PLAUSIBLE_MM
from ovgpu.scan import AXES, Beam, Kind, Spacing

_NOT_GIVEN = {"", "na", "n/a", "#n/a", "nan", "null", "-", "\u2013", "\u2014", "?"}
_TIMES = "x\u00d7*"


def is_blank(text: str) -> bool:
    """Whether a cell says "not known". Not for ids, where ``NA`` may be someone's initials."""
    return text.strip().lower() in _NOT_GIVEN


def column_key(header: str) -> str:
    """``Spacing (mm)`` and ``spacing_mm`` name one column."""
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


def class_name(label: str) -> str:
    """``Benign`` and ``benign `` are one class, as are ``1`` and ``1.0``."""
    name = " ".join(unicodedata.normalize("NFKC", label).lower().split())
    name = name.removesuffix(".") or name
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)


def parse_kind(text: str) -> Kind:
    if text.lower() not in get_args(Kind):
        raise OvgpuError(f"kind is image, cine or volume, not {text!r}")
    return cast(Kind, text.lower())


def parse_beam(text: str) -> Beam:
    """``row``, ``Rows`` or ``column (reversed)``, for example."""
    found = re.fullmatch(r"(plane|row|column)s?(_?reversed?)?", column_key(text))
    # A minus sign may mean "reversed", so it is refused rather than dropped as punctuation.
    if not found or text.strip().strip("-\u2212") != text.strip():
        raise OvgpuError(
            "beam is `plane`, `row` or `column`, followed by ` reversed` if depth falls along "
            f"that axis, not {text!r}"
        )
    return Beam(AXES.index(found[1]), bool(found[2]))


def parse_spacing(value: Any) -> Spacing | None:
    """One step for every axis, row and column, or plane, row and column; as text or numbers."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            parts = re.split(f"[{_TIMES}]", value.lower().replace("mm", "").replace(",", "."))
        else:
            parts = [value] if isinstance(value, Real) else list(value)
        steps = [None if part is None else float(part) for part in parts]
    except (TypeError, ValueError):
        steps = []
    low, high = PLAUSIBLE_MM
    if not 1 <= len(steps) <= 3 or not all(s is None or low <= s <= high for s in steps):
        raise OvgpuError(
            f"spacing_mm is one number, `row x column` or `plane x row x column`, each from "
            f"{low:g} to {high:g} mm, not {value!r}"
        )
    plane, row, column = steps * 3 if len(steps) == 1 else [None, *steps][-3:]
    return plane, row, column


def parse_seed(text: str) -> tuple[int, ...]:
    parts = re.split(rf"\s*[{_TIMES},;\s]\s*", text.lower().strip("()[] "))
    if len(parts) not in (2, 3) or not all(part.isdecimal() for part in parts):
        raise OvgpuError(
            f"seed is `row x column` or `plane x row x column`, in whole pixels, not {text!r}"
        )
    return tuple(map(int, parts))
