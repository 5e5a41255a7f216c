"""The model file: a zip of one JSON document and plain ``.npy`` arrays. Loading runs no code."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ovgpu.errors import OvgpuError
from ovgpu.io import limits
from ovgpu.io.files import PathLike, reading, write_atomic

FORMAT_VERSION = 1
_DOCUMENT = "model.json"
_NOT_A_MODEL = "this is not an ovgpu model. Give a file written by `ovgpu train`."


def write_model_file(
    path: PathLike, document: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write a model. The same content always gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # A bare ZipInfo carries a fixed date.
        envelope = {"format": "ovgpu-model", "format_version": FORMAT_VERSION, "model": document}
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(envelope, indent=1, sort_keys=True))
        for name in sorted(arrays):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                array = np.asarray(arrays[name], order="C")
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
    with reading(Path(path)):
        _check_size(content.tell())
    write_atomic(path, content.getvalue())


def read_model_file(path: PathLike) -> tuple[dict[str, Any], dict[str, NDArray[Any]], str]:
    """The document, the arrays and the file's SHA-256."""
    path = Path(path)
    with reading(path, "Copy the model again, or train it again."):
        _check_size(path.stat().st_size)
        content = path.read_bytes()
        if not content.startswith(b"PK"):
            raise OvgpuError(_NOT_A_MODEL)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            document = _read_document(archive)
            arrays = {
                name.removesuffix(".npy"): _read_array(archive.read(name))
                for name in archive.namelist()
                if name != _DOCUMENT
            }
    return document, arrays, hashlib.sha256(content).hexdigest()


def _check_size(size: int) -> None:
    if size > limits.MODEL_BYTES:
        raise OvgpuError(f"{size:,} bytes is over a model's limit of {limits.MODEL_BYTES:,}.")


def _read_document(archive: zipfile.ZipFile) -> dict[str, Any]:
    envelope = json.loads(archive.read(_DOCUMENT)) if _DOCUMENT in archive.namelist() else {}
    if envelope.get("format") != "ovgpu-model":
        raise OvgpuError(_NOT_A_MODEL)
    if envelope["format_version"] > FORMAT_VERSION:
        raise OvgpuError(
            f"the model comes from a newer release (format {envelope['format_version']}; "
            f"this one reads {FORMAT_VERSION}). Upgrade ovgpu."
        )
    return dict(envelope["model"])


def _read_array(content: bytes) -> NDArray[Any]:
    # Not np.load, which allocates what the header claims before it finds the data missing.
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, fortran, dtype = npy.read_array_header_1_0(stream)
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran else "C").copy()


def is_model_file(path: Path) -> bool:
    """Of any release, and even if its arrays are damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _DOCUMENT in archive.namelist()
    except zipfile.BadZipFile:
        return False
