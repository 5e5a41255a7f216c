import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

from ovgpu import OvgpuError, Scan, budget, read_mask, read_scan
from ovgpu.io.masks.read import read_labels
from ovgpu.io.masks.write import encode_mask
from tests.io.samples import SPACING, blob, dicom, itk, picture, series, speckle

VOLUME, MASK = speckle(), blob()
IMAGE, FLAT = Scan(VOLUME[:1], "image"), MASK[0]
OBLIQUE = [[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, -1]]
DISC = np.hypot(*np.ogrid[-50:70, -70:90]) < 25
WIDE = Scan(np.zeros((1, *DISC.shape), np.uint8), "image")


def painted(inside, outside):
    return np.where(FLAT[..., None], inside, outside).astype(np.uint8)


def indexed(path, indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    image.save(path)
    return path


PICTURES = {
    **{f"0-{v}.png": lambda p, v=v: picture(p, FLAT * np.uint8(v)) for v in (1, 2, 255)},
    "bits.png": lambda p: picture(p, FLAT),
    "wide.png": lambda p: picture(p, FLAT * np.uint16(65535)),
    "fraction.tif": lambda p: picture(p, FLAT * np.float32(0.0039)),
    "red.bmp": lambda p: picture(p, painted((200, 0, 0), (0, 0, 0))),
    "opaque.png": lambda p: picture(p, painted((255, 255, 255, 255), (0, 0, 0, 255))),
    "on-clear.png": lambda p: picture(p, painted((255, 255, 255, 255), (0, 0, 0, 0))),
    "black-on-clear.png": lambda p: picture(p, painted((0, 0, 0, 255), (255, 255, 255, 0))),
    "translucent.png": lambda p: picture(p, painted((255, 0, 0, 90), (255, 255, 255, 0))),
    "palette.png": lambda p: indexed(p, FLAT, [(0, 0, 0), (128, 0, 0)]),
    "white-first.png": lambda p: indexed(p, ~FLAT, [(255, 255, 255), (0, 0, 0)]),
    "bool.npy": lambda p: np.save(p, FLAT) or p,
    "flat.nii.gz": lambda p: itk(p, FLAT.astype(np.uint8)),
}


@pytest.mark.parametrize("name", PICTURES)
def test_every_way_of_saving_gives_the_same_mask(tmp_path, name):
    mask = read_mask(PICTURES[name](tmp_path / name), IMAGE)
    assert mask.dtype == bool
    assert_array_equal(mask[0], FLAT)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize("resaved", [False, True])
def test_jpeg_noise_is_not_part_of_the_mask(tmp_path, mode, quality, resaved):
    path = picture(tmp_path / "m.jpg", DISC * np.uint8(255), mode, quality=quality)
    if resaved:
        with Image.open(path) as image:
            path = picture(tmp_path / "m.png", np.asarray(image))
    assert (read_labels(path, WIDE)[0] != DISC).sum() <= 0.002 * DISC.sum()


@pytest.mark.parametrize("scale", [np.float32(1), np.uint8(255)])
def test_a_soft_edge_is_cut_at_half(tmp_path, scale):
    soft = (gaussian_filter(DISC.astype(float), 1) * scale).astype(scale.dtype)
    assert (read_mask(picture(tmp_path / "m.tif", soft), WIDE)[0] != DISC).sum() < 20


@pytest.mark.parametrize("values", [[1, 2], [1, 255], [100, 200], range(1, 200, 9), [3, 1000]])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_instance_labels_stay_apart(tmp_path, values, dtype):
    labels = np.zeros(DISC.shape, dtype)
    for index, value in enumerate(values):
        labels[10:16, 7 * index : 7 * index + 5] = value
    assert_array_equal(read_labels(picture(tmp_path / "m.tif", labels), WIDE)[0], labels)


def test_colours_are_instances(tmp_path):
    colours = painted((255, 0, 0), (0, 0, 0))
    colours[30:, 40:] = (0, 0, 255)
    labels = read_labels(picture(tmp_path / "m.png", colours), IMAGE)[0]
    assert np.bincount(labels.ravel())[1:].tolist() == [6 * 8, FLAT.sum()]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("viridis.png", painted((253, 231, 37), (68, 1, 84)), "background is unclear"),
        ("signed.tif", np.where(FLAT, 1, -1).astype(np.float32), "background is unclear"),
        ("scan.png", VOLUME[0], "swapped"),
        ("mixed.jpg", np.where(FLAT, 80, FLAT[::-1, ::-1] * 250).astype(np.uint8), "without JPEG"),
        ("nan.tif", np.where(FLAT, 1, np.nan).astype(np.float32), "NaN"),
        ("small.png", FLAT[1:], "1 x 35 x 48 but its scan is 1 x 36 x 48"),
        ("transposed.png", FLAT.T, "1 x 48 x 36 but its scan"),
    ],
)
def test_what_is_no_mask_of_this_scan_is_refused(tmp_path, name, values, reason):
    with pytest.raises(OvgpuError, match=f"{name}: .*{reason}"):
        read_mask(picture(tmp_path / name, values), IMAGE)


@pytest.mark.parametrize("fill", [0, 1, 255])
def test_an_empty_or_full_mask_is_read_as_it_is(tmp_path, fill):
    mask = read_mask(picture(tmp_path / "m.png", np.full(FLAT.shape, fill, np.uint8)), IMAGE)
    assert mask.mean() == bool(fill)


def test_a_wholly_transparent_mask_is_empty(tmp_path):
    clear = (255, 255, 255, 0)
    assert not read_mask(picture(tmp_path / "m.png", painted(clear, clear)), IMAGE).any()


@given(st.permutations([0, 1, 2]), st.tuples(*[st.booleans()] * 3), st.sampled_from(["nii", "mha"]))
def test_a_flipped_or_permuted_mask_is_reoriented(tmp_path, order, flips, suffix):
    scan = read_scan(itk(tmp_path / "s.nrrd", VOLUME, direction=OBLIQUE))
    image = sitk.ReadImage(itk(tmp_path / "m.nrrd", MASK.astype(np.uint8), direction=OBLIQUE))
    sitk.WriteImage(sitk.Flip(sitk.PermuteAxes(image, order), flips), tmp_path / f"m.{suffix}")
    assert_array_equal(read_mask(tmp_path / f"m.{suffix}", scan), MASK)


def test_a_rounding_error_in_the_origin_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "DECODED_PIXELS", 2 * FLAT.size)
    monkeypatch.setattr(budget, "IN_MEMORY_BYTES", 0)
    path = itk(tmp_path / "m.mha", MASK * np.float32(0.0039), origin=(10.50001, -20.25, 2.99999))
    assert_array_equal(read_mask(path, read_scan(itk(tmp_path / "s.nii", VOLUME))), MASK)


@pytest.mark.parametrize(
    "change",
    [{"origin": (10.7, -20.25, 3)}, {"spacing": (0.8, 0.3, 0.21)}, {"direction": OBLIQUE}],
)
def test_a_mask_elsewhere_in_space_is_refused(tmp_path, change):
    scan = read_scan(itk(tmp_path / "s.nii", VOLUME))
    with pytest.raises(OvgpuError, match="elsewhere in space"):
        read_mask(itk(tmp_path / "m.nii", MASK.astype(np.uint8), **change), scan)


def test_without_two_positions_masks_go_by_their_indices(tmp_path):
    nibabel.Nifti1Image(MASK.T.astype(np.uint8), np.eye(4)).to_filename(tmp_path / "m.nii")
    np.save(tmp_path / "m.npy", MASK)
    blank = read_scan(itk(tmp_path / "blank.mha", VOLUME, (1, 1, 1), (0, 0, 0)))
    for scan in (blank, read_scan(dicom(tmp_path / "cine.dcm", VOLUME)), Scan(VOLUME, "volume")):
        assert_array_equal(read_mask(tmp_path / "m.nii", scan), MASK)
    assert_array_equal(
        read_mask(tmp_path / "m.npy", read_scan(itk(tmp_path / "s.nii", VOLUME))), MASK
    )


def written(tmp_path, mask, scan):
    suffix, content = encode_mask(mask, scan)
    (tmp_path / f"out{suffix}").write_bytes(content)
    return tmp_path / f"out{suffix}"


def assert_overlays(path, reference):
    """ITK reads files for 3D Slicer."""
    mask = sitk.ReadImage(path)
    assert_array_equal(sitk.GetArrayFromImage(mask), MASK)
    for index in [(0, 0, 0), (47, 0, 0), (0, 35, 0), (0, 0, 4)]:
        expected = reference.TransformIndexToPhysicalPoint(index)
        assert mask.TransformIndexToPhysicalPoint(index) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["s.nii.gz", "s.nrrd", "s.mha", "s.vtk"])
@pytest.mark.parametrize("spacing_mm", [None, 2.0])
def test_a_written_mask_overlays_its_scan_in_itk(tmp_path, name, spacing_mm):
    path = itk(tmp_path / name, VOLUME, direction=None if "vtk" in name else OBLIQUE)
    scan = read_scan(path, spacing_mm=spacing_mm)
    assert_overlays(written(tmp_path, MASK, scan), sitk.ReadImage(path))
    assert_array_equal(read_mask(tmp_path / "out.nii.gz", scan), MASK)


def test_a_written_mask_overlays_a_dicom_series_and_holds_no_text(tmp_path):
    folder = series(tmp_path / "s", VOLUME, SOPClassUID="1.2.840.10008.5.1.4.1.1.4")
    path = written(tmp_path, MASK, read_scan(folder))
    assert_overlays(
        path, sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    )
    header = nibabel.Nifti1Header(gzip.decompress(path.read_bytes())[:348])
    assert not any(header[name].item() for name in ("descrip", "aux_file", "db_name"))


@given(st.sampled_from(["image", "cine", "volume"]), st.integers(1, 70_000), st.integers(0, 99))
def test_labels_come_back_and_their_bytes_never_vary(tmp_path, kind, top, seed):
    count = 1 if kind == "image" else 5
    labels = (MASK * min(top, 65535))[:count] * (speckle(seed=seed)[:count] > 100)
    scan = Scan(VOLUME[:count], kind, SPACING)
    assert_array_equal(read_labels(written(tmp_path, labels, scan), scan), labels)
    assert encode_mask(labels, scan) == encode_mask(np.asfortranarray(labels), scan)


def turned_scan(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return read_scan(picture(tmp_path / "s.jpg", VOLUME[0], exif=exif))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_mask_of_a_turned_picture_overlays_in_any_viewer(tmp_path, orientation):
    scan = turned_scan(tmp_path, orientation)
    path = written(tmp_path, scan.pixels > 120, scan)
    with Image.open(path) as mask, Image.open(tmp_path / "s.jpg") as image:
        for view in (lambda each: each, ImageOps.exif_transpose):
            assert_array_equal(np.asarray(view(mask)) > 0, np.asarray(view(image)) > 120)
    assert_array_equal(read_mask(path, scan), scan.pixels > 120)


def test_an_untagged_mask_of_a_turned_picture_goes_by_its_size_or_is_refused(tmp_path):
    upright = np.rot90(FLAT, -1)
    for drawn in (FLAT, upright):
        path = picture(tmp_path / "m.png", drawn)
        assert_array_equal(read_mask(path, turned_scan(tmp_path, 6))[0], upright)
    with pytest.raises(OvgpuError, match="either way"):
        read_mask(picture(tmp_path / "m.png", FLAT), turned_scan(tmp_path, 3))
