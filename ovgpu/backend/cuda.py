"""Compile and launch the CUDA kernels."""

import math
from functools import cache
from pathlib import Path
from typing import Any

from ovgpu.backend.arrays import GPU

SHARED_BYTES = 48 * 1024
"""Shared memory that a block gets on every CUDA device without opting in."""

# No fused multiply-add: the CPU bodies round after each operation, and so must the kernels.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
_THREADS, _ITEMS_A_THREAD = 256, 16


@cache
def _module(source: Path) -> Any:
    return GPU.xp.RawModule(code=source.read_text(encoding="utf-8"), options=COMPILE_OPTIONS)


def launch(
    source: Path,
    name: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    *arguments: Any,
    shared_bytes: int = 0,
) -> None:
    """Queue the kernel ``name`` of the file ``source``. An empty grid launches nothing.

    Arguments are C-contiguous device arrays, None for a null pointer, and NumPy scalars of the
    parameter's exact type: CuPy checks none of this.
    """
    if all(grid):
        _module(source).get_function(name)(grid, block, arguments, shared_mem=shared_bytes)


def launch_by_plane(source: Path, name: str, shape: tuple[int, ...], *arguments: Any) -> None:
    """`launch` with ``blockIdx.x`` as the first axis of ``shape``, such as a stack's plane.

    The threads along the grid's second axis share that plane's items, and stride through them.
    """
    items = math.prod(shape[1:])
    threads = min(_THREADS, 32 * blocks(items, 32))
    shares = min(blocks(items, _THREADS * _ITEMS_A_THREAD), 1024)
    launch(source, name, (shape[0], shares), (threads,), *arguments)


def blocks(items: int, per_block: int) -> int:
    """How many blocks cover ``items``."""
    return -(-items // per_block)
