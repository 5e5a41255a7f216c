import shutil

import numpy as np
import pytest

import ovgpu
from ovgpu.cli import main
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.masks.read import read_labels
from ovgpu.io.scans import read_case
from tests.support.cohorts import read_rows


def phantom(out, *arguments):
    return main(["phantom", "--out", str(out), *arguments])


def test_lesion_files_carry_their_spacing_and_true_volume(tmp_path, capsys):
    assert phantom(tmp_path, "--cases", "3", "--shape", "30,40,48", "--lesion-free", "1") == 0
    assert "synthetic" in capsys.readouterr().out

    cases = collect_cases(tmp_path / "manifest.csv")
    assert [case.label for case in cases] == ["benign", "malignant", None]
    for case in cases:
        scan = ovgpu.read_scan(case.path)
        assert scan.spacing_mm == pytest.approx(case.spacing_mm)
        volume_ml = ovgpu.read_mask(case.mask, scan).sum() * np.prod(scan.spacing_mm) / 1000
        assert volume_ml == pytest.approx(float(case.extra["true_volume_ml"] or 0), rel=0.04)


def test_ovary_images_come_with_every_follicles_truth(tmp_path):
    assert phantom(tmp_path, "--cases", "3", "--kind", "ovary", "--shape", "128x144") == 0

    truths = read_rows(tmp_path / "true_follicles.csv")
    assert truths
    for case in collect_cases(tmp_path / "manifest.csv"):
        scan = read_case(case)
        marks = read_labels(case.follicle_mask, scan)
        numbers = read_labels(tmp_path / case.extra["true_labels"], scan)
        for truth in (row for row in truths if row["case"] == case.id):
            centre = 0, round(float(truth["row"])), round(float(truth["column"]))
            assert numbers[centre] == int(truth["follicle"])
            assert marks[centre] == {"pco": 1, "other": 2}[truth["label"]]


def test_a_case_depends_on_the_seed_and_not_on_how_many_are_made(tmp_path):
    def first_scan(cases, seed):
        manifest = ovgpu.write_phantoms(tmp_path, cases, shape=(1, 16, 16), seed=seed)
        return collect_cases(manifest)[0].path.read_bytes()

    assert first_scan(1, 0) == first_scan(3, 0) != first_scan(1, 1)


def test_a_users_manifest_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "manifest.csv").write_text("path\nmine.png\n")
    assert phantom(tmp_path, "--cases", "1", "--shape", "1,16,16") == 2
    assert "new folder" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["path\nmine.png\n"]


@pytest.mark.parametrize(
    "arguments", ["--cases 0", "--cases 1 --seed -1", "--cases 1 --lesion-free 2"]
)
def test_impossible_numbers_write_nothing(tmp_path, arguments):
    assert phantom(tmp_path / "out", *arguments.split()) == 2
    assert not (tmp_path / "out").exists()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["manifest.csv", "masks/synthetic-0-0001_mask.png"])
@pytest.mark.parametrize("shape", [(1, 16, 16), (1, 20, 20)])
def test_an_edited_file_is_never_overwritten_nor_parted_from_its_scans(tmp_path, name, shape):
    ovgpu.write_phantoms(tmp_path, 2, shape=(1, 16, 16))
    with (tmp_path / name).open("ab") as file:
        file.write(b"edited")
    before = files_in(tmp_path)
    with pytest.raises(ovgpu.OvgpuError, match=name):
        ovgpu.write_phantoms(tmp_path, 2, shape=shape)
    assert files_in(tmp_path) == before


def test_a_folder_with_no_record_of_its_files_takes_only_the_same_phantoms(tmp_path):
    ovgpu.write_phantoms(tmp_path, 2, shape=(1, 16, 16))
    shutil.rmtree(tmp_path / ".ovgpu")  # As release 0.1.0 left it.
    before = files_in(tmp_path)
    ovgpu.write_phantoms(tmp_path, 2, shape=(1, 16, 16))
    with pytest.raises(ovgpu.OvgpuError, match="new folder"):
        ovgpu.write_phantoms(tmp_path, 1, shape=(1, 16, 16))
    assert files_in(tmp_path) == before


def test_lesions_leave_no_table_of_earlier_follicles(tmp_path):
    ovgpu.write_phantoms(tmp_path, 1, kind="ovary", shape=(1, 64, 64))
    ovgpu.write_phantoms(tmp_path, 1, shape=(1, 64, 64))
    assert not (tmp_path / "true_follicles.csv").exists()
