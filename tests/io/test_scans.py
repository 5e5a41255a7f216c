import subprocess
import sys

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ovgpu import OvgpuError, Scan, budget, read_scan, texture_features
from ovgpu.io.scans import write_scan
from tests.io import samples
from tests.io.samples import SPACING, itk, picture, speckle

VOLUME = speckle()
UNKNOWN = (None, None, None)


def numpy_file(path, array):
    (np.savez_compressed if path.suffix == ".npz" else np.save)(path, array)
    return path


def nifti(path, array, affine=None, units=None, kind=nibabel.Nifti1Image):
    image = kind(array.T, np.diag([*SPACING[::-1], 1]) if affine is None else affine)
    image.header.set_xyzt_units(units)
    image.to_filename(path)
    return path


def teem(path, array, **header):
    nrrd.write(str(path), array, header, index_order="C")
    return path


def tiff(path, array, **options):
    tifffile.imwrite(path, array, photometric="minisblack", **options)
    return path


def numbered(folder, array):
    for index, plane in enumerate(array, 8):
        picture(folder / f"plane{index}.png", plane)
    return folder


IMAGEJ = {"imagej": True, "resolution": (1 / 0.2, 1 / 0.3)}
OME = {"axes": "ZYX", "PhysicalSizeZ": 800, "PhysicalSizeY": 300, "PhysicalSizeX": 200}
SCALED = {
    **dict.fromkeys(["v.nii", "v.nii.gz", "v.nrrd", "v.nhdr", "v.mha", "v.mhd", "v.vtk"], itk),
    **dict.fromkeys(["z.nrrd", "z.mha", "z.mhd"], lambda p, a: itk(p, a, compress=True)),
    "int16.nii": lambda p, a: nifti(p, a.astype(">i2")),
    "float.nii.gz": lambda p, a: nifti(p, a / np.float32(255)),
    "wide.mha": lambda p, a: itk(p, a * np.uint16(257)),
    "short.vtk": lambda p, a: itk(p, a.astype(np.int16)),
    "two.nii": lambda p, a: nifti(p, a, kind=nibabel.Nifti2Image),
    "one-time.nii": lambda p, a: nifti(p, a[None]),
    "metres.nii": lambda p, a: nifti(p, a, np.diag([2e-4, 3e-4, 8e-4, 1]), "meter"),
    "microns.nii": lambda p, a: nifti(p, a, np.diag([200, 300, 800, 1]), "micron"),
    "cm.nrrd": lambda p, a: teem(p, a, spacings=[0.02, 0.03, 0.08], units=["cm"] * 3),
    "text.nrrd": lambda p, a: teem(p, a, spacings=SPACING[::-1], encoding="ascii"),
    "bzip.nrrd": lambda p, a: teem(p, a, spacings=SPACING[::-1], encoding="bzip2"),
    **dict.fromkeys(
        ["rgb.nii", "rgb.nrrd", "rgb.mha"], lambda p, a: itk(p, np.stack([a] * 3, axis=-1))
    ),
    "imagej.tif": lambda p, a: tiff(
        p, a, **IMAGEJ, metadata={"axes": "ZYX", "spacing": 0.8, "unit": "mm"}
    ),
    "v.ome.tif": lambda p, a: tiff(p, a, metadata=OME),
    "series": samples.series,
    "enhanced.dcm": lambda p, a: samples.enhanced(p, a, [3, 0, 4, 1, 2]),
}
UNSCALED = {
    "v.npy": numpy_file,
    "v.npz": numpy_file,
    "fortran.npy": lambda p, a: numpy_file(p, np.asfortranarray(a)),
    "dpi.tif": lambda p, a: tiff(p, a, resolution=(72, 72), compression="zlib"),
    "planes": numbered,
    "default.nii": lambda p, a: nifti(p, a, np.eye(4)),
    **dict.fromkeys(
        ["default.mha", "default.nrrd", "default.vtk"], lambda p, a: itk(p, a, (1, 1, 1), (0, 0, 0))
    ),
    "bare.nrrd": teem,
    "pixels.nrrd": lambda p, a: teem(p, a, spacings=[2, 2, 2], units=["pixel"] * 3),
}
FORMATS = SCALED | UNSCALED


@pytest.mark.parametrize("name", FORMATS)
def test_every_lossless_format_gives_the_same_volume_and_its_own_scale(tmp_path, name):
    scan = read_scan(FORMATS[name](tmp_path / name, VOLUME))
    assert_array_equal(scan.pixels, VOLUME)
    assert (scan.kind, scan.valid) == ("volume", None)
    assert scan.spacing_mm == (SPACING if name in SCALED else UNKNOWN)


def test_every_lossless_format_gives_the_same_features(tmp_path):
    expected = texture_features(VOLUME, per_plane=False)
    for name, write in FORMATS.items():
        found = texture_features(read_scan(write(tmp_path / name, VOLUME)).pixels, per_plane=False)
        np.testing.assert_equal(found, expected, name)


@pytest.mark.parametrize("name", FORMATS)
def test_chunks_and_spooling_change_nothing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(budget, "DECODED_PIXELS", 2 * VOLUME[0].size)
    monkeypatch.setattr(budget, "IN_MEMORY_BYTES", 0)
    assert_array_equal(read_scan(FORMATS[name](tmp_path / name, VOLUME)).pixels, VOLUME)


@pytest.mark.parametrize("share", [0, 0.02, 0.7])
@pytest.mark.parametrize("name", [n for n in FORMATS if "." in n and n[-3:] not in ("hdr", "mhd")])
def test_an_empty_or_truncated_file_fails_with_its_name_and_reason(tmp_path, name, share):
    path = FORMATS[name](tmp_path / name, VOLUME)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OvgpuError, match=f"{name}: .*(empty|truncated|damaged)"):
        read_scan(path)


@pytest.mark.parametrize("name", ["v.nii.gz", "z.nrrd", "z.mha"])
def test_a_flipped_bit_in_compressed_voxels_is_caught(tmp_path, name):
    path = FORMATS[name](tmp_path / name, VOLUME)
    content = bytearray(path.read_bytes())
    content[-500] ^= 4
    path.write_bytes(content)
    with pytest.raises(OvgpuError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_fails_the_scan(tmp_path, value):
    values = VOLUME.astype(np.float32)
    values[3, 2, 1] = value
    with pytest.raises(OvgpuError, match="NaN or infinite"):
        read_scan(nifti(tmp_path / "v.nii", values))


def test_values_of_no_declared_depth_are_scaled_by_their_range(tmp_path):
    scan = read_scan(numpy_file(tmp_path / "v.npy", np.array([[-100, 0], [150, 410]])))
    assert scan.pixels.tolist() == [[[0, 50], [125, 255]]]
    assert scan.notes == ("values from -100 to 410 were scaled to 8 bits",)


def test_whole_numbers_that_nibabel_stored_with_a_slope_come_back_whole(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T.astype(float), np.eye(4))
    image.set_data_dtype(np.int16)
    image.to_filename(tmp_path / "v.nii")
    assert_array_equal(read_scan(tmp_path / "v.nii").pixels, VOLUME)


def test_one_millimetre_is_believed_where_the_geometry_was_set(tmp_path):
    assert read_scan(itk(tmp_path / "v.nii", VOLUME, (1, 1, 1))).spacing_mm == (1, 1, 1)


def test_spacing_is_the_length_of_an_oblique_step(tmp_path):
    turned = [[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]]
    for name in ("v.nii", "v.nrrd", "v.mha"):
        scan = read_scan(itk(tmp_path / name, VOLUME, direction=turned))
        assert scan.spacing_mm == pytest.approx(SPACING)


@pytest.mark.parametrize(
    ("spacing", "expected"),
    [(0.5, (0.5, 0.5, 0.5)), ((0.1, 0.4), (0.8, 0.1, 0.4)), ((2, 0.1, 0.4), (2, 0.1, 0.4))],
)
def test_a_given_spacing_beats_the_header(tmp_path, spacing, expected):
    assert read_scan(itk(tmp_path / "v.nii", VOLUME), spacing_mm=spacing).spacing_mm == expected


def test_a_given_kind_beats_the_header_and_a_cine_has_no_depth(tmp_path):
    path = itk(tmp_path / "v.nii", VOLUME)
    scan = read_scan(path, kind="cine")
    assert (scan.kind, scan.spacing_mm) == ("cine", (None, 0.3, 0.2))
    with pytest.raises(OvgpuError, match="one plane, not 5"):
        read_scan(path, kind="image")


LISTED = {"kinds": ["domain", "domain", "list"], "spacings": [0.2, 0.3, np.nan]}
CINES = {
    "list.nrrd": lambda p, a: teem(p, a, **LISTED),
    "list-first.nrrd": lambda p, a: teem(
        p,
        np.moveaxis(a, 0, -1),
        kinds=["list", "domain", "domain"],
        spacings=[np.nan, 0.2, 0.3],
    ),
    "time.nii": lambda p, a: nifti(p, a[:, None]),
    "frames.tif": lambda p, a: tiff(p, a, **IMAGEJ, metadata={"axes": "TYX", "unit": "mm"}),
    "cine.dcm": lambda p, a: samples.dicom(
        p, a, FrameTime=33, SliceThickness=1, SequenceOfUltrasoundRegions=[samples.region()]
    ),
}


@pytest.mark.parametrize("name", CINES)
def test_time_is_not_depth(tmp_path, name):
    scan = read_scan(CINES[name](tmp_path / name, VOLUME))
    assert (scan.kind, scan.spacing_mm) == ("cine", (None, 0.3, 0.2))
    assert_array_equal(scan.pixels, VOLUME)


def test_a_tracked_sweep_in_metaimage_is_a_cine(tmp_path):
    path = itk(tmp_path / "v.mha", VOLUME)
    marked = b"Seq_Frame0000_Timestamp = 1\nElementType"
    path.write_bytes(path.read_bytes().replace(b"ElementType", marked, 1))
    assert read_scan(path).kind == "cine"


@pytest.mark.parametrize(
    ("name", "write"), [("v.nii", nifti), ("v.nrrd", teem), ("v.npy", np.save)]
)
def test_a_sequence_of_volumes_is_refused(tmp_path, name, write):
    write(tmp_path / name, np.stack([VOLUME] * 2))
    with pytest.raises(OvgpuError, match="4D"):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("name", ["v.nii", "v.nrrd", "v.mha", "v.vtk"])
def test_one_plane_is_an_image(tmp_path, name):
    scan = read_scan(itk(tmp_path / name, VOLUME[0]))
    assert (scan.kind, scan.spacing_mm) == ("image", (None, 0.3, 0.2))
    assert_array_equal(scan.pixels, VOLUME[:1])


@pytest.mark.parametrize("name", ["v.nhdr", "v.mhd"])
def test_a_detached_header_reads_only_from_its_own_folder(tmp_path, name):
    header = itk(tmp_path / name, VOLUME).read_text()
    (tmp_path / "inbox").mkdir()
    moved = tmp_path / "inbox" / name
    for target, reason in [("../v.raw", "outside"), (tmp_path / "v.raw", "outside"), ("x", "miss")]:
        moved.write_text(header.replace("v.raw", str(target)))
        with pytest.raises(OvgpuError, match=reason):
            read_scan(moved)


def test_a_folder_of_planes_with_a_gap_or_a_stranger_is_refused(tmp_path):
    numbered(tmp_path, VOLUME)
    (tmp_path / "plane10.png").rename(tmp_path / "overview.png")
    with pytest.raises(OvgpuError, match="not one numbered run"):
        read_scan(tmp_path)
    (tmp_path / "overview.png").unlink()
    with pytest.raises(OvgpuError, match="some are missing"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("name", "advice"), [("a.mvl", "Samsung.*Cartesian DICOM"), ("a.4DV", "GE.*wavelet.*None")]
)
def test_closed_formats_are_named_with_the_export_that_helps(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"opaque" * 100)
    with pytest.raises(OvgpuError, match=advice):
        read_scan(tmp_path / name)


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "v.npy", np.array([[{}, {}]] * 2))
    with pytest.raises(OvgpuError, match="not real numbers"):
        read_scan(tmp_path / "v.npy")


@pytest.mark.parametrize("name", ["v.nii.gz", "v.nhdr", "v.mhd", "v.vtk", "enhanced.dcm"])
def test_paths_may_hold_spaces_and_other_scripts(tmp_path, name):
    (tmp_path / "plain").mkdir()
    FORMATS[name](tmp_path / "plain" / name, VOLUME)
    folder = (tmp_path / "plain").rename(tmp_path / "卵巢 100% ü")
    assert_array_equal(read_scan(folder / name).pixels, VOLUME)


@given(
    st.sampled_from(
        [("image", ".png"), ("image", ".nii"), ("cine", ".nii"), ("volume", ".nii.gz")]
    ),
    st.tuples(*[st.integers(2, 9)] * 3),
    st.sampled_from([UNKNOWN, SPACING]),
)
def test_a_written_scan_reads_back(tmp_path, form, shape, spacing):
    kind, suffix = form
    pixels = speckle(shape)[: 1 if kind == "image" else None]
    spacing = spacing if kind == "volume" else (None, *spacing[1:])
    write_scan(tmp_path / f"s{suffix}", Scan(pixels, kind, spacing))
    scan = read_scan(tmp_path / f"s{suffix}")
    assert (scan.kind, scan.spacing_mm) == (kind, spacing)
    assert_array_equal(scan.pixels, pixels)


def test_itk_reads_a_written_volume(tmp_path):
    write_scan(tmp_path / "v.nii.gz", Scan(VOLUME, "volume", SPACING))
    image = sitk.ReadImage(tmp_path / "v.nii.gz")
    assert image.GetSpacing() == pytest.approx(SPACING[::-1])
    assert_array_equal(sitk.GetArrayFromImage(image), VOLUME)


def test_a_png_loads_no_other_reader(tmp_path):
    code = (
        "import sys, ovgpu; from ovgpu.io.manifest.inputs import collect_cases;"
        "ovgpu.read_scan(collect_cases(sys.argv[1:])[0].path);"
        "sys.exit(' '.join({'SimpleITK', 'pydicom', 'nibabel', 'cv2'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code, picture(tmp_path / "a.png", VOLUME[0])], check=True)


@pytest.mark.parametrize(
    ("name", "kind", "planes", "row_mm"),
    [
        ("dicom/JPGLosslessP14SV1_1s_1f_8b.dcm", "image", 1, 0.2548),
        ("dicom/OBXXXX1A_rle.dcm", "image", 1, 0.2623),
        ("dicom/gdcm-US-ALOKA-16.dcm", "image", 1, 0.3827),
        ("dicom/US1_J2KR.dcm", "image", 1, None),
        ("dicom/examples_rgb_color.dcm", "image", 1, None),
        ("dicom/examples_ybr_color.dcm", "cine", 30, None),
        ("volumes/NwirePhantomFreehand.igs.nrrd", "cine", 97, None),
        ("volumes/SpinePhantomFreehandReconstructed.mha", "volume", 104, 0.5),
    ],
)
def test_real_files_have_their_published_kind_and_scale(data, name, kind, planes, row_mm):
    scan = read_scan(data / name)
    assert (scan.kind, len(scan.pixels)) == (kind, planes)
    assert scan.spacing_mm[1] == pytest.approx(row_mm, abs=5e-5)
    assert (scan.spacing_mm[0] is not None) == (kind == "volume")
