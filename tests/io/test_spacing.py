import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu import OvgpuError, Scan, read_scan
from ovgpu.io.scans import write_scan
from ovgpu.io.spacing import compare_spacing


def saved(folder, spacing, kind="volume"):
    write_scan(folder / "scan.nii", Scan(np.ones((60, 80, 100), np.uint8), kind, spacing))
    return folder / "scan.nii"


@pytest.mark.parametrize("spacing", [0.05, 5, (0.05, 0.5, 0.5), (0.5, 0.06), 0.001])
def test_a_spacing_in_the_wrong_unit_is_refused(tmp_path, spacing):
    with pytest.raises(OvgpuError, match=r"but the header 0\.5 mm"):
        read_scan(saved(tmp_path, (0.5, 0.5, 0.5)), spacing_mm=spacing)


@pytest.mark.parametrize("header", [(0.04, 0.04, 0.04), (8, 8, 8), (1, 0.4, 0.4), (0.8, 0.4, 0.4)])
def test_a_wrong_header_can_be_overruled_and_the_case_says_so(tmp_path, header):
    scan = read_scan(saved(tmp_path, header), spacing_mm=0.4)
    assert scan.spacing_mm == (0.4, 0.4, 0.4)
    assert f"0.4 mm between planes, but the header {header[0]} mm" in scan.notes[0]


def test_the_plane_spacing_of_a_cine_is_not_compared(tmp_path):
    assert not read_scan(saved(tmp_path, (5, 0.5, 0.5)), kind="cine", spacing_mm=0.5).notes


@given(st.floats(20, 400), st.integers(32, 2000), st.floats(0.95, 1.05))
def test_rounding_passes_and_centimetres_never_do(length, count, rounding):
    header, shape = (None, length / count, None), (1, count, 9)
    assert compare_spacing((None, header[1] * rounding, 0.3), header, shape) == ()
    if header[1] != 1 and length < 399 and length > 21:
        with pytest.raises(OvgpuError, match="in millimetres"):
            compare_spacing((None, header[1] * rounding / 10, None), header, shape)
