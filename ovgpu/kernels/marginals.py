"""Fold texture tables into the sums that the feature formulas need.

The formulas then cost in proportion to the number of levels, not to its square.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.backend import Array, backend_of
from ovgpu.backend.cuda import blocks, launch
from ovgpu.backend.jit import compiled

_SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 128
_N_LOG_N = np.arange(2048) * np.log2(np.maximum(np.arange(2048), 1))


class Marginals(NamedTuple):
    """Float64 arrays ``(..., level)``, in the order that both bodies write them.

    ``c[i, j]`` is the symmetric co-occurrence matrix and ``r[i, n]`` the run-length matrix. Unless
    it says otherwise, entry ``i`` is taken over ``j`` or ``n``.
    """

    pairs: Array
    largest: Array
    """This and the next two take ``j >= i`` only, and the sums count ``j > i`` twice."""
    squares: Array
    pair_logs: Array
    """Sum of ``c log2 c``."""
    differences: Array
    """Pairs with ``|i - j|`` equal to the index."""
    low_sums: Array
    """Pairs with ``i + j`` equal to the index, for levels from 0; ``high_sums`` continues it."""
    high_sums: Array
    runs: Array
    pixels: Array
    short: Array
    """Sum of ``r / n**2``."""
    long: Array
    """Sum of ``r * n**2``."""
    run_logs: Array
    length_squares: Array
    """The squared number of runs of each length, spread over the entries: only the sum counts."""


def fold_tables(tables: Array) -> Array:
    """`count_texture`'s tables as float64 ``(len(Marginals), n, direction, level)``."""
    backend = backend_of(tables)
    count, directions, rows, stride = tables.shape
    matrices, levels = count * directions, stride - 1
    sums = backend.xp.zeros((len(Marginals._fields), matrices, levels))
    if backend.is_gpu:
        grid = (blocks(matrices * levels, _THREADS),)
        sizes = map(np.int32, (matrices, rows, levels))
        launch(_SOURCE, "fold_tables", grid, (_THREADS,), tables, sums, *sizes)
    else:
        _fold(tables.reshape(matrices, rows, stride), sums)
    return sums.reshape(-1, count, directions, levels)


@compiled
def _n_log_n(n: Any) -> float:
    return _N_LOG_N[np.uint64(n)] if n < len(_N_LOG_N) else n * np.log2(n)


@compiled
def _fold(tables: NDArray[Any], sums: NDArray[Any]) -> None:
    matrices, rows, levels = len(tables), tables.shape[1], tables.shape[2] - 1
    at_least = np.empty(levels, np.int64)
    by_sum = np.empty(2 * levels, np.int64)
    line, mirrored = np.empty(levels, np.int64), np.empty(levels)
    for m in range(matrices):
        table = tables[m]
        pairs, largest, squares, pair_logs = sums[0, m], sums[1, m], sums[2, m], sums[3, m]
        differences, runs, pixels = sums[4, m], sums[7, m], sums[8, m]
        short, long, run_logs = sums[9, m], sums[10, m], sums[11, m]

        at_least[:] = 0
        for before in range(levels + 1):
            for i in range(levels):
                at_least[i] += table[before, i]
        for i in range(levels):
            runs[i] = at_least[i]
        for length in range(1, rows - levels + 1):
            total = longer_total = np.int64(0)
            for i in range(levels):
                longer = np.int64(table[levels + length, i] if levels + length < rows else 0)
                count, at_least[i] = at_least[i] - longer, longer
                total, longer_total = total + count, longer_total + longer
                if count:
                    pixels[i] += count * length
                    short[i] += count / length**2
                    long[i] += count * float(length) ** 2
                    run_logs[i] += _n_log_n(count)
            sums[12, m, (length - 1) % levels] += float(total) ** 2
            if not longer_total:
                break

        by_sum[:] = 0
        for i in range(levels):
            for j in range(i):
                line[j] = np.int64(table[i, j]) + np.int64(table[j, i])
            diagonal = 2 * np.int64(pixels[i] - runs[i])
            total, crossing = diagonal, by_sum[i:]
            for j in range(i):
                total += line[j]
                crossing[j] += 2 * line[j]
            if total:
                for j in range(i):
                    pair_logs[j] += 2 * _n_log_n(line[j])
                    mirrored[j] = line[j]
                for j in range(i):
                    pairs[j] += mirrored[j]
                    largest[j] = max(largest[j], mirrored[j])
                    squares[j] += 2 * mirrored[j] * mirrored[j]
                for j in range(i):
                    differences[j + 1] += 2 * mirrored[np.uint64(i - 1 - j)]
            pairs[i], largest[i], squares[i] = total, diagonal, float(diagonal) ** 2
            pair_logs[i] = _n_log_n(diagonal)
            differences[0] += diagonal
            crossing[i] += diagonal
        for i in range(levels):
            sums[5, m, i], sums[6, m, i] = by_sum[i], by_sum[levels + i]
