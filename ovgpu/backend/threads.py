"""BLAS rounds a product by how it divides it among threads, so every result is made on one."""

from contextlib import AbstractContextManager
from typing import Any


def one_thread() -> AbstractContextManager[Any]:
    """Takes effect at once. Leaving it as a context restores the numbers of threads."""
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded by now.
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
