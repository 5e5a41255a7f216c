"""Turn stored results into tables and masks, holding only a few results at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import BASE_COLUMNS, Case, Cell, Record
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.names import file_names
from ovgpu.io.output.tables import write_table

CASE_TABLES = ("cases.csv", "cases.parquet")
REPORT = "report.html"
_OCCASIONAL = (REPORT, "planes.parquet", "follicles.csv")
_ROW_GROUP_BYTES = 32 * 2**20

Table = dict[str, list[Cell]]
Results = Callable[[int], Record]
Schema = dict[str, np.dtype[Any]]


def case_table(
    cases: Sequence[Case],
    columns: Sequence[str],
    results: Results,
    visit: Callable[[int, Record], None] | None = None,
) -> Table:
    """The columns of ``cases.csv``. ``visit`` sees each result first, and may add to its row."""
    table: Table = {name: [None] * len(cases) for name in (*BASE_COLUMNS, *columns)}
    for index, case in enumerate(cases):
        result = results(index)
        if visit:
            visit(index, result)
        row = result.row | {"case": case.id, "patient": case.patient}
        for name, value in (row | {"status": result.status, "message": result.message}).items():
            if name not in table:
                table[name] = [None] * len(cases)
            table[name][index] = value
    given: Table = {}
    if any(case.label is not None for case in cases):
        given["label"] = [case.label for case in cases]
    for name in dict.fromkeys(name for case in cases for name in case.extra):
        given[name] = [case.extra.get(name) for case in cases]
    for name, values in given.items():
        # The user's own `volume_ml` must neither hide ours nor get lost.
        while name in table and table[name] != values:
            name = f"manifest_{name}"
        table[name] = values
    return table


def write_outputs(
    folder: OutputFolder, cases: Sequence[Case], columns: Sequence[str], results: Results
) -> Table:
    """Write masks, further tables and the table of cases, and return the last."""
    stems = file_names([case.id for case in cases])
    schemas: dict[str, Schema] = {}
    current = set(CASE_TABLES)

    def visit(index: int, result: Record) -> None:
        if result.mask:
            name = result.row["mask"] = _write_mask(folder, stems[index], *result.mask)
            current.add(name)
        for name, part in result.tables.items():
            _widen(schemas.setdefault(name, {}), part)

    table = case_table(cases, columns, results, visit)
    folder.require_free([*schemas, *CASE_TABLES])
    for name, schema in schemas.items():
        parts = ((case.id, results(i).tables.get(name)) for i, case in enumerate(cases))
        with folder.writing(name) as path:
            _write_further(path, schema, ((case, part) for case, part in parts if part))
    for name in CASE_TABLES:
        with folder.writing(name) as path:
            write_table(path, table)
    _discard_outdated(folder, set(stems) if "mask" in columns else set(), current | set(schemas))
    return table


def _write_mask(folder: OutputFolder, stem: str, suffix: str, content: bytes) -> str:
    """A mask that the user has corrected in place stays; ours goes beside it."""
    name = f"masks/{stem}{suffix}"
    while not folder.holds(name, content):
        if folder.is_free(name):
            folder.write(name, content)
            break
        mark = hashlib.sha256(name.encode() + content).hexdigest()[:8]
        name = f"masks/{stem}~{mark}{suffix}"
    return name


def _discard_outdated(folder: OutputFolder, stems: set[str], current: set[str]) -> None:
    """Earlier tables, reports and masks must not pass for this run's. Other cases' masks stay."""
    for name in folder.written_names() - current:
        stem = name.removeprefix("masks/").removesuffix(".gz").rpartition(".")[0]
        if (stem in stems) if name.startswith("masks/") else (name in _OCCASIONAL):
            folder.discard(name)


def _widen(schema: Schema, part: dict[str, NDArray[Any]]) -> None:
    for name, values in part.items():
        if schema.setdefault(name, values.dtype) != values.dtype:
            schema[name] = np.promote_types(schema[name], values.dtype)


def _gather(
    schema: Schema, parts: Sequence[tuple[str, dict[str, NDArray[Any]]]]
) -> dict[str, NDArray[Any]]:
    """Several cases' rows as one table; a column that a case lacks is masked there."""
    lengths = [len(next(iter(part.values()))) for _, part in parts]
    # An id made from a file name that is not UTF-8 is written as in cases.csv.
    ids = [case.encode(errors="backslashreplace").decode() for case, _ in parts]
    table = {"case": np.repeat(np.array(ids, dtype=object), lengths)}
    for name, dtype in schema.items():
        pieces = [
            part[name] if name in part else np.zeros(length, dtype)
            for (_, part), length in zip(parts, lengths, strict=True)
        ]
        absent = np.repeat(np.array([name not in part for _, part in parts], bool), lengths)
        values = np.concatenate([np.empty(0, dtype), *pieces])
        if dtype.kind == "f":
            absent |= np.isnan(values)
        table[name] = np.ma.masked_array(values, absent) if absent.any() else values
    return table


def _write_further(
    path: Path, schema: Schema, parts: Iterator[tuple[str, dict[str, NDArray[Any]]]]
) -> None:
    if path.suffix != ".parquet":
        table = _gather(schema, list(parts))
        write_table(path, {name: values.tolist() for name, values in table.items()})
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = {"case": pa.string()} | {
        name: pa.string() if dtype.kind in "OU" else pa.from_numpy_dtype(dtype)
        for name, dtype in schema.items()
    }
    # Trying a dictionary on measured numbers takes most of the time and saves nothing.
    repeating = [name for name, kind in fields.items() if not pa.types.is_floating(kind)]
    with pq.ParquetWriter(path, pa.schema(fields), use_dictionary=repeating) as writer:
        for group in _row_groups(parts):
            columns = [
                pa.array(values, fields[name]) for name, values in _gather(schema, group).items()
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=writer.schema))


def _row_groups(
    parts: Iterator[tuple[str, dict[str, NDArray[Any]]]],
) -> Iterator[list[tuple[str, dict[str, NDArray[Any]]]]]:
    group, size = [], 0
    for case, part in parts:
        # Copies, because a view keeps its whole record alive, picture and mask included.
        group.append((case, {name: values.copy() for name, values in part.items()}))
        size += sum(values.nbytes + values.__sizeof__() for values in part.values())
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
