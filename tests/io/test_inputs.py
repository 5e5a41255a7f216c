import pytest
from numpy.testing import assert_array_equal
from pydicom import uid

from ovgpu import OvgpuError
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.scans import read_case
from tests.io.samples import PATIENT_ID, dataset, dicom, picture, save, series, speckle

VOLUME = speckle()


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def ids(*inputs, **options):
    return [case.id for case in collect_cases(inputs, **options)]


def test_cases_stay_apart_in_natural_order_and_strays_are_ignored(tmp_path):
    touch(tmp_path, "s10.PNG", "s2.nii.gz", "a/scan.png", "д ж/scan.png", "x.png", "x.jpg", "v.mhd")
    touch(tmp_path, ".DS_Store", "a/Thumbs.db", "._s2.png", "__MACOSX/a.png", "notes.txt", "v.raw")
    assert ids(tmp_path) == ["s2", "s10", "v", "x.jpg", "x.png", "a/scan", "д ж/scan"]
    assert ids(tmp_path / "a", tmp_path / "д ж", tmp_path / "a/scan.png") == ["a/scan", "д ж/scan"]


def test_masks_beside_scans_are_not_cases(tmp_path, caplog):
    touch(tmp_path, "a.png", "a_mask.png", "a_mask_2.png", "mask_a.png", "b.nrrd", "b-label.nrrd")
    touch(tmp_path, "Segmentation.seg.nrrd", "masks/a.png", "p/image.nii", "p/mask.nii")
    touch(tmp_path, "left_roi.png", "seg_12.png")
    picture(tmp_path / "a_tumor.png", VOLUME[0] > 120)
    picture(tmp_path / "a_zoom.png", VOLUME[0])
    assert ids(tmp_path) == ["a", "a_zoom", "b", "left_roi", "seg_12", "p/image"]
    assert "left out 8 files taken for masks" in caplog.text
    assert ids(tmp_path / "a_mask.png") == ["a_mask"]
    assert ids(tmp_path / "masks") == ["a"]


def test_the_output_folder_and_a_circle_of_links_are_skipped(tmp_path):
    touch(tmp_path, "a.png", "out/figure.png")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert ids(tmp_path, exclude=tmp_path / "out") == ["a"]
    assert "a" in ids(tmp_path, exclude=tmp_path)


def test_a_folder_with_a_manifest_stands_for_it(tmp_path):
    touch(tmp_path, "scans/a.png", "truth/a.png")
    (tmp_path / "manifest.csv").write_text("path,mask\nscans/a.png,truth/a.png\n")
    assert [case.mask for case in collect_cases(tmp_path)] == [tmp_path / "truth/a.png"]


def test_dicom_series_become_volumes_and_stills_stay_images(tmp_path):
    series(tmp_path / "one", VOLUME)
    series(series(tmp_path / "two", VOLUME), VOLUME[:3], SeriesInstanceUID="1.2.9")
    for name in ("IM1", "IM2"):
        dicom(tmp_path / "stills" / name, VOLUME[0])
    report = dataset(VOLUME[0], SOPClassUID=uid.ComprehensiveSRStorage)
    del report.Rows, report.PixelData
    save(tmp_path / "stills/SR1", report)
    cases = collect_cases(tmp_path)
    assert [len(read_case(case).pixels) for case in cases] == [5, 1, 1, 3, 5]
    assert [case.id for case in cases[:3]] == ["one", "stills/IM1", "stills/IM2"]
    assert_array_equal(read_case(cases[0]).pixels, VOLUME)
    assert ids(tmp_path / "one") == ids(*(tmp_path / "one").iterdir()) == ["one"]


def test_dicom_patients_get_running_numbers(tmp_path):
    for name, patient in enumerate(["zed", PATIENT_ID, "zed"]):
        dicom(tmp_path / f"{name}.dcm", VOLUME[0], PatientID=patient)
    touch(tmp_path, "3.dcm", "4.png")
    (tmp_path / "list.csv").write_text("path\n0.dcm\n1.dcm\n2.dcm\n3.dcm\n4.png")
    for source in (tmp_path, tmp_path / "list.csv"):
        patients = [case.patient for case in collect_cases(source)]
        assert patients == ["patient-0001", "patient-0002", "patient-0001", None, None]


@pytest.mark.parametrize(
    ("names", "reason"),
    [(["gone"], "no such file"), (["empty"], "no scans"), (["m.csv", "a.png"], "only input")],
)
def test_inputs_that_give_no_cases_are_refused(tmp_path, names, reason):
    touch(tmp_path, "empty/notes.pdf", "m.csv", "a.png")
    with pytest.raises(OvgpuError, match=reason):
        collect_cases([tmp_path / name for name in names])
