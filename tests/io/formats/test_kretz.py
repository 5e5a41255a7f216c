import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import map_coordinates

from ovgpu import OvgpuError, read_scan
from ovgpu.io.formats import sweep
from tests.io.samples import dataset, kretz, save, speckle

PITCH, FIRST, AXIS = 1.0, 8.0, -5.0
BEAMS = speckle((15, 21, 40))
PHI = np.sin(np.linspace(-0.6, 0.7, 15))
THETA = np.linspace(-0.9, 0.8, 21)


def swept(voxels=BEAMS, phi=PHI, theta=THETA, pitch=PITCH, first=FIRST, axis=AXIS, changes=()):
    geometry = {
        (0xC200, 1): struct.pack("<d", first / pitch),
        (0xC200, 2): struct.pack("<d", -axis / pitch),
        (0xC300, 1): (phi + np.pi / 2).tobytes(),
        (0xC300, 2): (theta + np.pi / 2).tobytes(),
    }
    return kretz(voxels, pitch, geometry | dict(changes))


def read(tmp_path, content, **options):
    (tmp_path / "a.vol").write_bytes(content)
    return read_scan(tmp_path / "a.vol", **options)


def forward(r, t, p, axis):
    w = r * np.cos(t) - axis
    return -w * np.sin(p), axis + w * np.cos(p), r * np.sin(t)


def corner(r, theta, phi, axis):
    return np.array([v.min() for v in forward(*np.meshgrid(r, theta, phi), axis)])


def test_the_published_point_lands_where_it_should(tmp_path):
    pitch, first, axis = 0.205333, 41.6, -19.17
    theta, phi = 0.3 + 0.004 * np.arange(-12, 19), -0.2 + 0.003 * np.arange(-9, 16)
    k, j, i = np.indices((25, 31, 120))
    spot = 250 * np.exp(-((k - 9) ** 2 + (j - 12) ** 2 + (i - 100) ** 2) / 8)
    scan = read(tmp_path, swept(spot.astype(np.uint8), phi, theta, pitch, first, axis))
    centre = np.average(np.indices(scan.pixels.shape).reshape(3, -1), 1, scan.pixels.ravel())
    found = corner(first + pitch * np.array([0, 119]), theta, phi, axis) + centre * scan.spacing_mm
    assert found == pytest.approx([15.6011, 57.7929, 18.3616], abs=0.02)


@pytest.mark.parametrize("theta", [THETA, np.linspace(-1.6, 1.6, 21)])
def test_voxels_are_trilinear_and_the_outside_is_no_echo(tmp_path, theta):
    scan = read(tmp_path, swept(theta=theta))
    start = corner(FIRST + np.array([0, 39]), theta, PHI, AXIS)
    y, z, x = np.indices(scan.pixels.shape) * PITCH + start[:, None, None, None]
    u = np.hypot(y, z - AXIS) + AXIS
    where = [
        np.interp(np.arctan2(-y, z - AXIS), PHI, np.arange(15), -9, -9),
        np.interp(np.arctan2(x, u), theta, np.arange(21), -9, -9),
        np.hypot(x, u) - FIRST,
    ]
    expected = map_coordinates(BEAMS.astype(float), where, order=1, cval=-1)
    both = scan.valid & (expected >= 0)
    assert (scan.valid != (expected >= 0)).sum() < 5  # The grid's corner touches the sweep.
    assert np.abs(scan.pixels - expected)[both].max() < 1
    assert not scan.pixels[~scan.valid].any()
    assert (scan.kind, scan.spacing_mm) == ("volume", (1, 1, 1))


def test_falling_angles_give_the_same_volume(tmp_path):
    falling = read(tmp_path, swept(BEAMS[::-1, ::-1], PHI[::-1], THETA[::-1]))
    assert_array_equal(falling.pixels, read(tmp_path, swept()).pixels)


def test_a_coarser_grid_keeps_the_size_of_the_sweep(tmp_path, monkeypatch):
    fine = read(tmp_path, swept())
    monkeypatch.setattr(sweep, "GRID_VOXELS", 20_000)
    coarse = read(tmp_path, swept())
    assert 17_000 < coarse.pixels.size <= 20_000
    assert coarse.valid.sum() * np.prod(coarse.spacing_mm) == pytest.approx(fine.valid.sum(), 0.02)


@pytest.mark.parametrize("gpu", ["address"], indirect=True)
def test_both_devices_give_the_same_voxels(tmp_path, monkeypatch, gpu):
    monkeypatch.setattr(sweep, "GRID_VOXELS", 3000)
    on_cpu, on_gpu = (read(tmp_path, swept(), device=device) for device in ("cpu", "gpu"))
    assert on_cpu.valid.any()
    assert_array_equal(on_gpu.pixels, on_cpu.pixels)
    assert_array_equal(on_gpu.valid, on_cpu.valid)


def test_inside_dicom_the_volume_is_read_and_not_the_screenshot(tmp_path):
    header = dataset(speckle()[0])
    header.private_block(0x7FE1, "ANOTHER", create=True)
    content = swept() + b"\xff" * 8
    block = header.private_block(0x7FE1, "KRETZ_US", create=True)
    block.add_new(0x01, "OB", content + b"\0" * (len(content) % 2))
    scan = read_scan(save(tmp_path / "a.dcm", header))
    assert_array_equal(scan.pixels, read(tmp_path, swept()).pixels)


def test_a_cartesian_volume_is_read_as_stored(tmp_path):
    scan = read(tmp_path, kretz(BEAMS, 0.4, {(0x10, 0x22): struct.pack("<d", 0.4)}))
    assert_array_equal(scan.pixels, BEAMS)
    assert (scan.spacing_mm, scan.valid) == ((0.4, 0.4, 0.4), None)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({(0x10, 0x22): struct.pack("<d", 0.6)}, "two voxel sizes"),
        ({(0xD600, 1): b"x"}, "4D"),
        ({(0xD700, 9): b"x"}, "4D"),
        ({(0xD000, 1): None, (0xD100, 1): b"x"}, "wavelet compression set to None"),
        ({(0xD000, 1): b"short"}, "wavelet compression set to None"),
        ({(0xC000, n): b"\xff\xff" for n in (1, 2, 3)}, "over the limit"),
        ({(0xC300, 1): PHI.tobytes()}, "damaged"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, changes, reason):
    with pytest.raises(OvgpuError, match=reason):
        read(tmp_path, kretz(BEAMS, 0.4, changes))


def test_random_damage_gives_a_scan_or_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "GRID_VOXELS", 3000)
    rng, outcomes = np.random.default_rng(6), set()
    whole = np.frombuffer(swept(BEAMS[:3, :4, :5], PHI[:3], THETA[:4]), np.uint8)
    for _ in range(400):
        content = whole.copy()
        content[rng.integers(16, len(whole), 2)] = rng.integers(0, 256, 2)
        try:
            scan = read(tmp_path, content[: rng.choice([None, None, rng.integers(300)])].tobytes())
        except OvgpuError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert scan.pixels.size <= 3000
    assert outcomes == {"read", "refused"}
