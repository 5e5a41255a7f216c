"""Write result tables."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io.files import PathLike, write_atomic

Columns = Mapping[str, Sequence[Any] | NDArray[Any]]
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_INNER_FORMULA = re.compile(r'([;\t\r\n])(?=[ "]*[=+\-@])')
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")


def write_table(path: PathLike, columns: Columns) -> None:
    """Write ``.csv`` or ``.parquet``, by the suffix. None and NaN become empty cells."""
    encoders = {".csv": _csv, ".parquet": _parquet}
    suffix = Path(path).suffix.lower()
    if suffix not in encoders:
        raise OvgpuError(f"{path}: a table's name ends in .csv or .parquet")
    write_atomic(path, encoders[suffix](columns))


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if not isinstance(value, str):
        return None if value != value else value
    if _NUMBER.fullmatch(value):
        return value
    return "'" * bool(_FORMULA.match(value)) + _INNER_FORMULA.sub(r"\1'", value)


def _csv(columns: Columns) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, values) for values in columns.values()), strict=True))
    return text.getvalue().encode(errors="backslashreplace")


def _parquet(columns: Columns) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    def column(values: Sequence[Any] | NDArray[Any]) -> Any:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            return pa.array(values, from_pandas=True)
        return pa.array([_plain(value) for value in values])

    sink = io.BytesIO()
    parquet.write_table(pa.table({name: column(values) for name, values in columns.items()}), sink)
    return sink.getvalue()


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        # A file name that is not UTF-8 reaches messages as lone surrogates.
        return value.encode(errors="backslashreplace").decode()
    if value != value:
        return None
    return value.item() if isinstance(value, np.generic) else value
