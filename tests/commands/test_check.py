import csv
import json

import numpy as np
import pytest

from ovgpu import BatchOptions, check_inputs
from ovgpu.cli import main
from tests.io.samples import BIRTH, PATIENT_ID, dicom, itk, kretz, picture, speckle

HERE = BatchOptions(device="cpu", workers=0, progress=False)


def scan(seed):
    pixels = np.zeros((160, 200), np.uint8)
    pixels[20:150, 30:180] = speckle((1, 130, 150), seed)[0] // 2
    return pixels


def check(tmp_path, lines):
    (tmp_path / "m.csv").write_text("\n".join(lines))
    run = check_inputs(tmp_path / "m.csv", tmp_path / "out", options=HERE)
    with (run.out / "cases.csv").open() as table:
        return list(csv.DictReader(table)), json.loads((run.out / "check.json").read_text())


@pytest.mark.parametrize(
    ("where", "status", "message"),
    [
        (np.s_[60:90, 60:90], "ok", ""),
        (np.s_[:0], "ok", "the mask is empty"),
        (np.s_[70, 70:72], "ok", "the mask has only 2 pixels"),
        (
            np.s_[:12, :12],
            "ok",
            "the masked region is flat; 100% of the mask lies outside the field of view",
        ),
        (np.s_[:, :], "ok", "the mask covers the whole scan"),
    ],
)
def test_a_mask_is_measured_and_doubted(tmp_path, where, status, message):
    mask = np.zeros((160, 200), bool)
    mask[where] = True
    picture(tmp_path / "a.png", scan(0))
    picture(tmp_path / "m.png", mask)
    (row,), _ = check(tmp_path, ["path,mask,spacing_mm", "a.png,m.png,0.2"])
    assert (row["status"], row["kind"], row["mask_pixels"]) == (status, "image", str(mask.sum()))
    assert message in row["message"] if message else not row["message"]


def test_faults_duplicates_and_counts_are_reported(tmp_path):
    for name, seed in [("a.png", 0), ("b.png", 1), ("copy.jpg", 0)]:
        picture(tmp_path / name, scan(seed))
    picture(tmp_path / "small.png", np.ones((5, 5), bool))
    lines = [
        "a.png,1,Benign,",
        "b.png,1,benign,small.png",
        "copy.jpg,2,malignant,",
        "gone.png,02,,",
    ]
    rows, summary = check(tmp_path, ["path,patient,label,mask", *lines])
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "failed"]
    assert [row["duplicate_of"] for row in rows] == ["", "", "a", ""]
    assert "no full scale" in rows[0]["message"]
    assert (rows[1]["rows"], "1 x 5 x 5" in rows[1]["message"]) == ("160", True)
    assert summary["classes"] == {
        "benign": {"cases": 2, "patients": 1},
        "malignant": {"cases": 1, "patients": 1},
    }
    assert any("differ only in capitals, zeros" in text for text in summary["warnings"])
    assert summary["duplicates"] == [
        {"cases": ["a", "copy"], "same_patient": False, "same_label": False}
    ]


def calipers(rgb):
    for row, column in [(60, 70), (100, 130)]:
        rgb[row, column - 6 : column + 7] = rgb[row - 6 : row + 7, column] = 255


def doppler(rgb):
    rgb[60:85, 70:100] = (220, 30, 10)


def outer_text(rgb):
    rgb[3:10, 5:60:3] = 255


@pytest.mark.parametrize("overlay", [calipers, doppler, outer_text])
@pytest.mark.parametrize(("marked", "warned"), [(range(6), True), (range(0, 12, 2), False)])
def test_an_overlay_that_gives_the_class_away_is_reported(tmp_path, overlay, marked, warned):
    for index in range(12):
        rgb = np.stack([scan(index)] * 3, axis=-1)
        if index in marked:
            overlay(rgb)
        picture(tmp_path / f"{index}.png", rgb)
    lines = [f"{index}.png,{'malignant' if index < 6 else 'benign'}" for index in range(12)]
    _, summary = check(tmp_path, ["path,label", *lines])
    found = [(o["overlay"], o["class"], o["p"]) for o in summary["overlays"] if o["commoner"]]
    # One of the 924 ways to choose 6 scans of 12 picks all the malignant ones.
    assert found == [(overlay.__name__, "malignant", pytest.approx(1 / 924))] * warned
    assert any("commoner in malignant" in text for text in summary["warnings"]) == warned


def test_the_command_prints_its_findings_and_no_header_text(tmp_path, capfd):
    volume = np.stack([scan(0), scan(1)])
    dicom(tmp_path / "in/a.dcm", volume[0])
    (tmp_path / "in/b.dcm").write_bytes((tmp_path / "in/a.dcm").read_bytes()[:-999])
    (tmp_path / "in/c.vol").write_bytes(kretz(volume, 0.3))
    path = itk(tmp_path / "in/d.nrrd", volume)
    path.write_bytes(path.read_bytes().replace(b"type:", b"Zzyzx\ntype:", 1))
    assert main(["check", str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 1
    printed = "".join(capfd.readouterr())
    assert "Read: 1 image, 1 volume" in printed
    files = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    for secret in ("Zzyzx", PATIENT_ID, BIRTH):
        assert not any(secret.encode() in content for content in [printed.encode(), *files])
