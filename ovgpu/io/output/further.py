"""Tables that have several rows a case, such as ``planes.parquet``."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.io.output.blocks import ColumnBlocks
from ovgpu.io.output.tables import write_table

_ROW_GROUP_BYTES = 32 * 2**20
_BLOCK_OVERHEAD_BYTES = 256

Part = tuple[str, ColumnBlocks]
"""A case's id, and its rows of the table."""


class Schema:
    """The columns of all cases together, each with a type that holds every case's values."""

    def __init__(self) -> None:
        self.types: dict[str, np.dtype[Any]] = {}
        self._seen: set[tuple[tuple[str, ...], np.dtype[Any]]] = set()

    def add(self, table: ColumnBlocks) -> None:
        for names, values in table.blocks:
            if (names, values.dtype) not in self._seen:
                self._seen.add((names, values.dtype))
                for name in names:
                    known = self.types.get(name, values.dtype)
                    self.types[name] = np.promote_types(known, values.dtype)


def write_further_table(path: Path, schema: Schema, parts: Iterable[Part]) -> None:
    if path.suffix != ".parquet":
        table = _join(schema, list(chain.from_iterable(_row_groups(parts))))
        write_table(path, {name: values.tolist() for name, values in table.items()})
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = {"case": pa.string()} | {
        name: pa.string() if dtype.kind in "OU" else pa.from_numpy_dtype(dtype)
        for name, dtype in schema.types.items()
    }
    # Trying a dictionary on measured numbers takes most of the time and saves nothing.
    repeating = [name for name, kind in fields.items() if not pa.types.is_floating(kind)]
    with pq.ParquetWriter(path, pa.schema(fields), use_dictionary=repeating) as writer:
        for group in _row_groups(parts):
            table = _join(schema, group)
            columns = [pa.array(values, fields[name]) for name, values in table.items()]
            writer.write_table(pa.Table.from_arrays(columns, schema=writer.schema))


def _join(schema: Schema, parts: Sequence[Part]) -> dict[str, NDArray[Any]]:
    """Several cases' rows as one table. A value that is NaN, or that a case lacks, is masked."""
    lengths = [table.rows for _, table in parts]
    # An id made from a file name that is not UTF-8 is written as in cases.csv.
    ids = [case.encode(errors="backslashreplace").decode() for case, _ in parts]
    joined = {"case": np.repeat(np.array(ids, dtype=object), lengths)}

    # Most cases have the same blocks, so each kind of block is joined in one step.
    alike: defaultdict[Any, dict[int, NDArray[Any]]] = defaultdict(dict)
    for index, (_, table) in enumerate(parts):
        for names, values in table.blocks:
            alike[names, values.dtype][index] = values
    part_of_row = np.repeat(np.arange(len(parts)), lengths)
    columns = {name: np.zeros(sum(lengths), dtype) for name, dtype in schema.types.items()}
    absent = {name: np.ones(sum(lengths), bool) for name in columns}
    for (names, _), by_part in alike.items():
        rows = slice(None) if len(by_part) == len(parts) else np.isin(part_of_row, list(by_part))
        block = np.concatenate(list(by_part.values()), axis=1)
        for name, values in zip(names, block, strict=True):
            columns[name][rows] = values
            absent[name][rows] = np.isnan(values) if values.dtype.kind == "f" else False
    for name, values in columns.items():
        joined[name] = np.ma.masked_array(values, absent[name]) if absent[name].any() else values
    return joined


def _row_groups(parts: Iterable[Part]) -> Iterator[list[Part]]:
    group, size = [], 0
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for case, table in parts:
        # Copies, because a view keeps its whole record alive, picture and mask included. For an
        # image the names outweigh the values, so all cases share one tuple of them.
        blocks = [
            (shared.setdefault(names, names), values.copy()) for names, values in table.blocks
        ]
        group.append((case, ColumnBlocks(blocks)))
        size += sum(values.nbytes + _BLOCK_OVERHEAD_BYTES for _, values in blocks)
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
