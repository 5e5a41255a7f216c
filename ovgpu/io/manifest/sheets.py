"""The cells of a spreadsheet as text, from its header row on."""

import csv
import datetime
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ovgpu.errors import OvgpuError
from ovgpu.io import limits
from ovgpu.io.values import column_key

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_TITLE_ROWS = 100
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5hkscs"),
)
"""What Excel writes in one country or another."""
_EDGES = re.compile(
    r"^[\s\u200b-\u200f\u202a-\u202e\ufeff]+|[\s\u200b-\u200f\u202a-\u202e\ufeff]+$"
)


def read_sheet(path: Path, required: str) -> list[Row]:
    """The first row that has a cell named ``required``, and the filled rows below it."""
    if path.suffix.lower() in (".xls", ".ods"):
        raise OvgpuError("this kind of workbook is not read. Save it as .xlsx or CSV.")
    _check_bytes(path.stat().st_size)
    content = path.read_bytes()
    workbook = content.startswith(b"PK\x03\x04")
    found = []
    for cells in _worksheets(content) if workbook else [_delimited(content, required)]:
        rows = ((number, [_trim(cell) for cell in row]) for number, row in enumerate(cells, 1))
        headers = (row for row in islice(rows, _TITLE_ROWS) if required in map(column_key, row[1]))
        found += [(header, rows) for header in islice(headers, 1)]
    if not found:
        raise OvgpuError(
            f"it has no column named `{required}`. Add a header row that has one, "
            "above the paths of the scans."
        )
    if len(found) > 1:
        raise OvgpuError(f"several sheets have a `{required}` column. Keep one, or save it as CSV.")
    header, rows = found[0]
    body = list(islice((row for row in rows if any(row[1])), limits.MANIFEST_ROWS + 1))
    if len(body) > limits.MANIFEST_ROWS:
        raise OvgpuError(f"it has over {limits.MANIFEST_ROWS:,} rows, the limit. Split it.")
    if workbook:  # Here a cell beyond the header is a note in the margin, not a split value.
        body = [(number, cells[: len(header[1])]) for number, cells in body]
    return [header, *(row for row in body if any(row[1]))]


def _trim(cell: str) -> str:
    return cell.strip() if cell.isascii() else _EDGES.sub("", cell)


def _check_bytes(size: int) -> None:
    if size > limits.MANIFEST_BYTES:
        raise OvgpuError(f"it holds over {limits.MANIFEST_BYTES:,} bytes, the limit. Split it.")


def _delimited(content: bytes, required: str) -> Iterator[list[str]]:
    """The rows of text, split by whichever delimiter gives the widest header."""
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    lines = io.StringIO(content.decode(found["encoding"] or "utf-8"), newline="").readlines()

    def header_width(delimiter: str) -> int:
        rows = csv.reader(lines[:_TITLE_ROWS], delimiter=delimiter, skipinitialspace=True)
        return next((len(row) for row in rows if required in map(column_key, row)), 0)

    # A sheet of one column is split at tabs, so that its paths may hold commas.
    reader = csv.reader(lines, delimiter=max("\t,;|", key=header_width), skipinitialspace=True)
    number, start = 1, 0
    try:
        for row in reader:
            # A stray quote takes the rows below into its cell; only strict parsing notices.
            if reader.line_num > start + 1:
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield row
            number, start = number + 1, reader.line_num
    except csv.Error:
        raise OvgpuError(
            f'row {number} opens a quote (") that is not closed at the end of its cell. Remove it.'
        ) from None


def _worksheets(content: bytes) -> Iterator[Iterable[list[str]]]:
    import zipfile

    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_bytes(sum(member.file_size for member in archive.infolist()))
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some writers state too small a range.
            yield ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """A cell as the user sees it: the number 7 in the format ``000`` is ``007``."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        digits = cell.number_format if re.fullmatch("0+", cell.number_format) else ""
        return str(int(value)).zfill(len(digits))
    return str(value)
