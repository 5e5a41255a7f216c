"""Write a file whole or not at all, and name the file in whatever goes wrong reading one."""

import errno
import os
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ovgpu.errors import OvgpuError

PathLike = str | os.PathLike[str]
STATE = ".ovgpu"
"""Marks an output folder, and holds its runs' state."""
_SYSTEM_ERRORS = (errno.EIO, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ESTALE, errno.ENOMEM)


def write_atomic(path: PathLike, content: bytes) -> None:
    """Replace ``path`` in one step, so that no reader ever sees part of a file."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: Path, remedy: str = "Export or copy it again.") -> Iterator[None]:
    """Turn any failure to read ``path`` into an `OvgpuError` that names it.

    The libraries' own errors and warnings quote header text, which may name the patient, so
    neither is passed on.
    """
    # Not `catch_warnings`: scans are read in threads, and it restores the filters of all of them.
    warnings.filterwarnings("ignore", module=r"pydicom|nibabel|nrrd|PIL|openpyxl|ovgpu\.io\.")
    try:
        yield
    except OvgpuError as error:
        raise OvgpuError(f"{path}: {error}") from None
    except MemoryError:
        raise
    except ImportError as error:
        raise OvgpuError(f"{path}: its reader does not load ({error}). Reinstall ovgpu.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise OvgpuError(f"{path}: no such file. Check the path.") from None
    except Exception as error:
        if isinstance(error, PermissionError | IsADirectoryError) or (
            isinstance(error, OSError) and error.errno in _SYSTEM_ERRORS
        ):
            raise OvgpuError(f"{path}: cannot be read: {error.strerror}.") from None
        raise OvgpuError(f"{path}: the file is damaged or truncated. {remedy}") from None
