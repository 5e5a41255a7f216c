import tempfile

import numpy as np
import pytest

from ovgpu import OvgpuError, budget
from ovgpu.io import spool


@pytest.fixture(autouse=True)
def always_spooled(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_values_outlive_their_pages_and_no_file_is_left(tmp_path):
    array = spool.allocate((3, 70, 90), np.uint16)
    array[1] = 7
    spool.release(array[1:])
    assert array.sum(axis=(1, 2)).tolist() == [0, 7 * 70 * 90, 0]
    assert not list(tmp_path.iterdir())


def test_a_users_own_mapping_is_left_alone(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(9000))
    array = np.load(tmp_path / "a.npy", mmap_mode="c")
    array[:] = 1
    spool.release(array)
    assert array.all()


def test_no_room_names_the_remedy(tmp_path):
    tmp_path.rmdir()
    with pytest.raises(OvgpuError, match="TMPDIR"):
        spool.allocate((2, 2), bool)
