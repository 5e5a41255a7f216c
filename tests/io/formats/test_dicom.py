import io

import gdcm
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from ovgpu import OvgpuError, read_scan
from tests.io.samples import NAME, SPACING, dataset, dicom, enhanced, region, save, series, speckle

VOLUME = speckle()
GREY = VOLUME[0]
RGB = np.stack([GREY] * 3, axis=-1)


def encapsulated(path, array, photometric, syntax, form, **options):
    header, content = dataset(array, "RGB" if array.ndim == 3 else photometric), io.BytesIO()
    Image.fromarray(array).save(content, form, **options)
    header.PhotometricInterpretation = photometric
    header.PixelData = encapsulate([content.getvalue()])
    header["PixelData"].VR = "OB"
    header.file_meta.TransferSyntaxUID = syntax
    return save(path, header)


def by_gdcm(path, syntax):
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(dicom(path, GREY)))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return path


def palette(path, gain=257):
    shades = np.random.default_rng(0).permutation(256)
    header = dataset(np.argsort(shades).astype(np.uint8)[GREY], "PALETTE COLOR")
    for element in (1, 2, 3):
        header.add_new(0x00281100 + element, "US", [256, 0, 16])
        header.add_new(0x00281200 + element, "OW", (shades * gain).astype("<u2").tobytes())
    return save(path, header)


def with_syntax(path, header, syntax):
    header.file_meta.TransferSyntaxUID = syntax
    return save(path, header)


def big_endian(path):
    wide = GREY * np.uint16(256) + 128
    header = dataset(wide, PixelData=wide.astype(">u2").tobytes())
    return with_syntax(path, header, uid.ExplicitVRBigEndian)


def headless(path):
    header = dataset(GREY)
    del header.file_meta
    pydicom.dcmwrite(path, header, implicit_vr=True, little_endian=True)
    return path


YBR = np.stack([GREY, *np.full((2, *GREY.shape), 128, np.uint8)], axis=-1)
PLANAR = {"PlanarConfiguration": 1, "PixelData": GREY.tobytes() * 3}
ENCODINGS = {
    "plain": lambda p: dicom(p, GREY),
    "rgb": lambda p: dicom(p, RGB, "RGB"),
    "planar": lambda p: dicom(p, RGB, "RGB", **PLANAR),
    "ybr": lambda p: dicom(p, YBR, "YBR_FULL"),
    "monochrome1": lambda p: dicom(p, 255 - GREY, "MONOCHROME1"),
    "12-bit": lambda p: dicom(p, np.rint(GREY * (4095 / 255)).astype(np.uint16), bits=12),
    "palette": palette,
    "narrow-palette": lambda p: palette(p, gain=1),
    "big-endian": big_endian,
    "deflated": lambda p: with_syntax(p, dataset(GREY), uid.DeflatedExplicitVRLittleEndian),
    "no-preamble": headless,
    "rle": lambda p: by_gdcm(p, gdcm.TransferSyntax.RLELossless),
    "lossless-jpeg": lambda p: by_gdcm(p, gdcm.TransferSyntax.JPEGLosslessProcess14_1),
    "jpeg-ls": lambda p: by_gdcm(p, gdcm.TransferSyntax.JPEGLSLossless),
    "jpeg-2000": lambda p: by_gdcm(p, gdcm.TransferSyntax.JPEG2000Lossless),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_intensities_without_needing_an_ending(tmp_path, name):
    scan = read_scan(ENCODINGS[name](tmp_path / "IM0001"))
    assert_array_equal(scan.pixels, GREY[None])
    assert (scan.kind, scan.spacing_mm, scan.valid) == ("image", (None, None, None), None)


@pytest.mark.parametrize("name", ENCODINGS)
def test_truncated_pixels_are_refused(tmp_path, name):
    path = ENCODINGS[name](tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(OvgpuError, match="truncated"):
        read_scan(path)


def test_jpeg_colour_is_converted_exactly_once(tmp_path):
    rgb = RGB.copy()
    rgb[:16, :16] = (200, 30, 30)
    path = encapsulated(
        tmp_path / "a.dcm", rgb, "YBR_FULL_422", uid.JPEGBaseline8Bit, "JPEG", quality=98
    )
    scan = read_scan(path)
    assert np.abs(scan.pixels[0, 20:] - GREY[20:].astype(int)).max() <= 4
    assert abs(scan.pixels[0, 8, 8] - (0.299 * 200 + 0.701 * 30)) < 3
    assert not scan.valid[0, :15, :15].any()
    assert scan.valid[0, 20:].all()


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"SequenceOfUltrasoundRegions": [region()]}, (0.3, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region()], "PixelSpacing": [1, 1]}, (0.3, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region((0, 0, 48, 36))]}, (0.3, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region(delta=(9, 9), form=3), region()]}, (0.3, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region(units=4)]}, (None, None)),
        ({"SequenceOfUltrasoundRegions": [region((0, 0, 95, 71))]}, (None, None)),
        ({"SequenceOfUltrasoundRegions": [region(), region(delta=(0.01, 0.01))]}, (None, None)),
        ({"PixelSpacing": [0.3, 0.2]}, (0.3, 0.2)),
        ({"PixelSpacing": [1, 1]}, (None, None)),
        ({"PixelSpacing": [0, 0]}, (None, None)),
    ],
)
def test_the_scale_is_true_or_unknown(tmp_path, tags, expected):
    assert read_scan(dicom(tmp_path / "a.dcm", GREY, **tags)).spacing_mm == (None, *expected)


def test_what_lies_outside_the_2d_regions_is_no_echo(tmp_path):
    regions = [region((4, 6, 43, 24)), region((0, 26, 47, 35), form=3)]
    valid = read_scan(dicom(tmp_path / "a.dcm", GREY, SequenceOfUltrasoundRegions=regions)).valid
    assert valid[0, 6:25, 4:44].all()
    assert valid.sum() == 19 * 40


def test_a_series_with_a_missing_plane_has_no_plane_spacing(tmp_path):
    scan = read_scan(series(tmp_path, VOLUME, [4, 0, 1, 3]))
    assert_array_equal(scan.pixels, VOLUME[[0, 1, 3, 4]])
    assert scan.spacing_mm == (None, *SPACING[1:])
    assert "some are missing" in scan.notes[0]


def test_a_series_without_positions_follows_its_instance_numbers(tmp_path):
    for name, plane in enumerate([2, 0, 4, 1, 3]):
        dicom(tmp_path / f"{name}.dcm", VOLUME[plane], InstanceNumber=plane + 1, SliceThickness=2)
    scan = read_scan(tmp_path)
    assert_array_equal(scan.pixels, VOLUME)
    assert scan.spacing_mm[0] is None


def test_two_series_are_not_stacked(tmp_path):
    series(series(tmp_path, VOLUME), VOLUME, SeriesInstanceUID="1.2.9")
    with pytest.raises(OvgpuError, match="several DICOM series"):
        read_scan(tmp_path)


def test_an_enhanced_volume_of_several_times_is_refused(tmp_path):
    with pytest.raises(OvgpuError, match="4D"):
        read_scan(enhanced(tmp_path / "a.dcm", VOLUME, [0, 1, 2, 0, 1, 2]))


def test_a_faulty_header_is_quoted_nowhere(tmp_path, caplog, capfd):
    path = dicom(tmp_path / "a.dcm", VOLUME, StudyDescription=NAME)
    frames = b"\x28\0\x08\0IS\2\0" + b"5 "
    assert frames in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(frames, b"\x28\0\x08\0IS\x0c\0" + NAME.encode()))
    with pytest.raises(OvgpuError) as caught:
        read_scan(path)
    assert caught.value.__suppress_context__
    assert "Zzyzx" not in str(caught.value) + caplog.text + "".join(capfd.readouterr())
