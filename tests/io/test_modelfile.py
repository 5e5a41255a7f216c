import hashlib
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu import OvgpuError
from ovgpu.io import limits, modelfile
from ovgpu.io.modelfile import read_model_file, write_model_file

DOCUMENT = {"classes": ["bénin", "malin"], "depth": {"value": 0.1}}
ARRAYS = {
    "svm/vectors": np.arange(12.0).reshape(3, 4).T,
    "scalar": np.array(3, np.int8),
    "none": np.zeros((0, 64), np.uint8),
}


@pytest.fixture
def path(tmp_path):
    write_model_file(tmp_path / "m.ovgpu", DOCUMENT, ARRAYS)
    return tmp_path / "m.ovgpu"


def test_a_model_reads_back_and_its_bytes_depend_on_content_alone(path, tmp_path):
    document, arrays, sha256 = read_model_file(path)
    assert document == DOCUMENT
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    write_model_file(tmp_path / "again", document, dict(reversed(arrays.items())))
    assert sha256 == hashlib.sha256((tmp_path / "again").read_bytes()).hexdigest()


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_touches_nothing_that_is_read(path, where, cut):
    content = bytearray(path.read_bytes())
    at = int(where * len(content))
    content[at] ^= 0x10
    path.with_name("bad").write_bytes(content[:at] if cut else content)
    try:
        found = read_model_file(path.with_name("bad"))[:2]
    except OvgpuError:
        return
    np.testing.assert_equal(found, (DOCUMENT, ARRAYS))


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    monkeypatch.setattr(modelfile, "FORMAT_VERSION", 0)
    with pytest.raises(OvgpuError, match=r"m\.ovgpu: .*newer release.*Upgrade"):
        read_model_file(path)


def test_a_pickle_is_never_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([print]))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("x.npy", pickled.getvalue())
    with pytest.raises(OvgpuError, match="damaged"):
        read_model_file(path)


def test_a_model_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 10_000)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(20_000))
    with pytest.raises(OvgpuError, match="limit"):
        read_model_file(path)


def test_another_file_is_said_to_be_no_model(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1])
    (tmp_path / "a.csv").write_text("path\n")
    for name in ("a.npz", "a.csv"):
        with pytest.raises(OvgpuError, match="not an ovgpu model"):
            read_model_file(tmp_path / name)
