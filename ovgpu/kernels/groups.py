"""Segmented reductions: one result for each group of consecutive rows, such as a case's planes."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.backend import Array, Backend
from ovgpu.backend.cuda import launch_by_plane
from ovgpu.backend.jit import compiled, frozen

_SOURCE = Path(__file__).with_suffix(".cu")


class Groups:
    """Divides the first axis of arrays on one device into groups of one row or more."""

    def __init__(self, counts: ArrayLike, backend: Backend) -> None:
        self.backend = backend
        self.counts = np.asarray(counts, np.int64)
        """Rows in each group, on the host."""
        self.edges = np.concatenate([[0], self.counts.cumsum()])
        """Each group's first row and, last, the number of rows; on the host."""

    def __len__(self) -> int:
        return len(self.counts)

    def rows(self, group: int) -> slice:
        return slice(*self.edges[group : group + 2].tolist())

    def rows_of(self, groups: Sequence[int] | NDArray[np.intp]) -> NDArray[np.intp]:
        """All rows of these groups, in their order; on the host."""
        counts = self.counts.take(groups)
        return (self.edges.take(groups) - counts.cumsum() + counts).repeat(counts) + np.arange(
            counts.sum()
        )

    @cached_property
    def _on_device(self) -> Array:
        owners = np.repeat(np.arange(len(self)), self.counts)
        return self.backend.xp.asarray(np.concatenate([self.edges, owners]))

    @property
    def first(self) -> Array:
        return self._on_device[: len(self)]

    @property
    def stop(self) -> Array:
        """The row after each group's last."""
        return self._on_device[1 : len(self) + 1]

    @property
    def of_row(self) -> Array:
        """Each row's group."""
        return self._on_device[len(self) + 1 :]

    def repeat(self, values: Array) -> Array:
        """A value a group as a value a row."""
        return values.take(self.of_row, axis=0)

    def padded_rows(self) -> tuple[Array, Array]:
        """Each group's rows, ``(group, most rows)``, and which entries are not padding."""
        rows = self.first[:, None] + self.backend.xp.arange(int(self.counts.max()))
        last = self.stop[:, None] - 1
        return self.backend.xp.minimum(rows, last), rows <= last

    def sum(self, values: Array) -> Array:
        """Float64. Rows are added in order, so a sum does not depend on the other groups."""
        return self._reduce(values, largest=False)

    def max(self, values: Array) -> Array:
        """Float64."""
        return self._reduce(values, largest=True)

    def _reduce(self, values: Array, *, largest: bool) -> Array:
        xp = self.backend.xp
        if len(values) == len(self):  # A row each, as images have.
            return values.astype(np.float64)
        table = xp.ascontiguousarray(values, np.float64).reshape(len(values), -1)
        out = xp.empty((len(self), table.shape[1]))
        if self.backend.is_gpu:
            edges = self._on_device[: len(self) + 1]
            numbers = np.int32(table.shape[1]), np.int32(largest)
            launch_by_plane(_SOURCE, "reduce_groups", out.shape, table, edges, out, *numbers)
        else:
            _reduce(frozen(table), self.edges, out, largest)
        return out.reshape(len(self), *values.shape[1:])


@compiled
def _reduce(table: Array, edges: Array, out: Array, largest: bool) -> None:
    for group in range(len(out)):
        result = out[group]
        for k in range(len(result)):
            result[k] = table[edges[group], k]
        for row in range(edges[group] + 1, edges[group + 1]):
            line = table[row]
            for k in range(len(result)):
                result[k] = max(result[k], line[k]) if largest else result[k] + line[k]
