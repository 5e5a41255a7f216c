"""Files that earlier releases wrote; tests/releases/ says how each was made."""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def first_release(tmp_path):
    """A folder with 0.1.0's model.ovgpu, manifest.csv, scans/ and scored/."""
    with tarfile.open(Path(__file__).parents[1] / "releases/0.1.0/files.tar.xz") as archive:
        archive.extractall(tmp_path / "0.1.0", filter="data")
    return tmp_path / "0.1.0"
