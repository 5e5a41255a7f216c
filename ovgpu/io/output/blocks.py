"""A wide table as a few arrays, which are far cheaper to send, store and join than hundreds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

Block = tuple[tuple[str, ...], NDArray[Any]]
"""Names of neighbouring columns of one type, and their values with shape (columns, rows)."""


class ColumnBlocks(Mapping[str, NDArray[Any]]):
    """Reads like a dict of columns."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks

    @classmethod
    def of(cls, table: Mapping[str, NDArray[Any]]) -> "ColumnBlocks":
        if isinstance(table, ColumnBlocks):
            return table
        names, blocks = iter(table), []
        columns = map(np.asarray, table.values())
        for (dtype, _), alike in groupby(columns, lambda column: (column.dtype, column.shape)):
            values = np.array(list(alike), dtype)
            blocks.append((tuple(next(names) for _ in range(len(values))), values))
        return cls(blocks)

    @property
    def rows(self) -> int:
        return self.blocks[0][1].shape[1] if self.blocks else 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        for names, values in self.blocks:
            if name in names:
                return values[names.index(name), ...]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for names, _ in self.blocks for name in names)

    def __len__(self) -> int:
        return sum(len(names) for names, _ in self.blocks)
