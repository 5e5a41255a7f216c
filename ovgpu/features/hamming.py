"""Find bit strings that nearly agree, in O(n log n) time, by sorted rotations (Charikar 2002)."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint64]
"""One string per row, in 64-bit words."""

_WINDOW = 4


def distances(a: Codes, b: Codes) -> NDArray[np.uint16]:
    """The number of bits that differ, along the last axis."""
    return np.bitwise_count(a ^ b).sum(axis=-1, dtype=np.uint16)


def near_pairs(a: Codes, b: Codes | None, most_bits: int) -> NDArray[np.intp]:
    """Row pairs ``(n, 2)``, of ``a`` with ``b`` or within ``a``, at most ``most_bits`` apart.

    The strings are sorted once from each byte on, and compared only with their neighbours in that
    order. The closer a pair, the likelier it is found. A pair may be listed more than once.
    """
    found = [np.empty((0, 2), np.intp)]
    for start in range(0, 64 * a.shape[1], 8):
        keys = _sort_keys(a, start)
        rows = np.argsort(keys, kind="stable")
        codes = a[rows]
        if b is None:
            others, other_codes, place = rows, codes, np.arange(len(a))
            steps = range(1, _WINDOW + 1)
        else:
            other_keys = _sort_keys(b, start)
            others = np.argsort(other_keys, kind="stable")
            other_codes, place = b[others], np.searchsorted(other_keys[others], keys[rows])
            steps = range(-_WINDOW, _WINDOW)
        for step in steps:
            # ``place`` rises, so the rows that have a neighbour this far off are one run.
            run = slice(*np.searchsorted(place, [-step, len(others) - step]))
            beside = place[run] + step
            close = distances(codes[run], other_codes[beside]) <= most_bits
            found.append(np.column_stack([rows[run][close], others[beside[close]]]))
    return np.concatenate(found)


def _sort_keys(codes: Codes, start: int) -> NDArray[np.uint64]:
    """The 64 bits from bit ``start`` on, wrapping round at the end."""
    word, shift = divmod(start, 64)
    first, second = codes[:, word], codes[:, (word + 1) % codes.shape[1]]
    return first << np.uint64(shift) | second >> np.uint64(64 - shift) if shift else first
