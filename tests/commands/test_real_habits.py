"""Habits of real cohorts that would otherwise give a wrong figure without a word."""

import json
import re

import numpy as np
import pytest

import ovgpu
from ovgpu.io.masks.write import encode_mask
from ovgpu.io.scans import write_scan
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.report import cases
from tests.support.cohorts import INLINE, SHAPE, rows_of, write_rows

LESION = lesion_phantom(89, shape=SHAPE)
EVERY_THIRD = LESION.mask & (np.arange(SHAPE[0]) % 3 == 0)[:, None, None]


def manifest_of(folder, mask=None, **cells):
    write_scan(folder / "scan.nii", LESION.scan)
    if mask is not None:
        (folder / "mask.nii.gz").write_bytes(encode_mask(mask, LESION.scan)[1])
        cells["mask"] = "mask.nii.gz"
    return write_rows(folder / "m.csv", [{"path": "scan.nii", **cells}])


def scored(manifest, model_file, **options):
    out = manifest.parent / "out"
    return ovgpu.score(manifest, model_file, out, options=INLINE, **options).rows[0]


def test_a_mask_on_every_nth_plane_gives_no_volume(tmp_path, model_file):
    row = scored(manifest_of(tmp_path, EVERY_THIRD), model_file)
    assert (row["status"], row["volume_ml"], row["diameter_3_mm"]) == ("ok", None, None)
    largest = EVERY_THIRD.sum(axis=(1, 2)).max() * np.prod(LESION.scan.spacing_mm[1:])
    assert row["area_mm2"] == pytest.approx(largest)
    assert "single planes" in row["message"]


def test_such_a_mask_is_compared_on_its_own_planes(tmp_path, model_file):
    row = scored(manifest_of(tmp_path, EVERY_THIRD), model_file, ignore_masks=True)
    ours = ovgpu.load_model(model_file).score(LESION.scan).mask[EVERY_THIRD.any(axis=(1, 2))]
    truth = EVERY_THIRD[EVERY_THIRD.any(axis=(1, 2))]
    assert row["dice"] == pytest.approx(2 * (ours & truth).sum() / (ours.sum() + truth.sum()))


def test_an_ovary_outlined_on_every_nth_plane_gets_no_verdict(tmp_path):
    run = ovgpu.count_follicles(manifest_of(tmp_path, EVERY_THIRD), tmp_path / "o", options=INLINE)
    assert (run.rows[0]["status"], run.rows[0]["pcom"]) == ("failed", None)


@pytest.mark.parametrize(
    ("seed", "complaint"), [("20 x 30", "names no plane"), ("3 x 56 x 5", "outside the scan")]
)
def test_a_seed_must_be_a_point_of_the_volume(tmp_path, model_file, seed, complaint):
    row = scored(manifest_of(tmp_path, seed=seed), model_file)
    assert row["status"] == "failed"
    assert complaint in row["message"]


def test_two_labels_are_not_taken_for_one_lesion(tmp_path, model_file):
    labels = LESION.mask.astype(np.uint8)
    labels[2:5, 5:12, 5:12] = 2
    row = scored(manifest_of(tmp_path, labels), model_file)
    assert row["status"] == "failed"
    assert "2 labels" in row["message"]


def test_the_users_other_columns_stay_out_of_the_report(tmp_path, model_file):
    scored(manifest_of(tmp_path, reason="Mrs X", follicle_count="many", pcom="yes"), model_file)
    page = (tmp_path / "out" / "report.html").read_text()
    (record,) = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert "Mrs X" not in page
    assert not {"follicle_count", "pcom"} & set(record)


def test_an_earlier_runs_pictures_are_not_scans(tmp_path, model_file, monkeypatch):
    monkeypatch.setattr(cases, "EMBEDDED_PICTURES", 0)
    write_scan(tmp_path / "scan.nii", LESION.scan)
    for out in ("first", "second"):
        run = ovgpu.score(tmp_path, model_file, tmp_path / out, options=INLINE)
        assert run.table["case"] == ["scan"]
        assert (run.out / "pictures" / "scan.jpg").exists()


def test_having_a_mask_cannot_betray_the_label(tmp_path, phantoms):
    rows = rows_of(phantoms, "path", "mask", "label")[:14]
    rows = [row | {"mask": ""} if row["label"] == "benign" else row for row in rows]
    manifest = write_rows(tmp_path / "m.csv", rows)
    metrics = ovgpu.evaluate(
        manifest, tmp_path / "o", workflow="fourier", folds=2, options=INLINE
    ).metrics
    assert metrics["flow"]["regions"] == {"field_of_view": 14}
    assert any("7 labelled cases have no mask" in note for note in metrics["notes"])


def test_a_patient_spelt_two_ways_is_held_out_as_one(tmp_path, phantoms):
    spellings = ["P1", "P2", "p1", "p2", "007", "8", "7", "8.0", "9", "10", "11", "12"]
    rows = rows_of(phantoms, "path", "label")
    rows = [row | {"patient": name} for row, name in zip(rows, spellings, strict=False)]
    manifest = write_rows(tmp_path / "m.csv", rows)
    trained = ovgpu.train(manifest, tmp_path / "model", workflow="gynescan", options=INLINE)
    assert trained.model.summary["patients"] == 12
    assert trained.model.classifiers["field_of_view"].patients == 8


def test_a_misspelt_feature_stops_the_run_before_it_starts(tmp_path, phantoms):
    (tmp_path / "w.toml").write_text('[features.texture]\nkeep = ["cm_contrats"]')
    with pytest.raises(ovgpu.OvgpuError, match="cm_contrats"):
        ovgpu.extract_features(phantoms, tmp_path / "out", workflow=tmp_path / "w.toml")
