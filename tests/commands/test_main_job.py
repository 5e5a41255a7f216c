"""`train`, `score` and `features`, as users call them."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import SimpleITK
from PIL import Image

import ovgpu
from ovgpu.cli import main
from tests.support.cohorts import INLINE, read_rows, rows_of, write_rows


def cli(*arguments):
    return main([*map(str, arguments), "--device", "cpu", "--workers", "0", "--quiet"])


def test_score_writes_tables_and_masks_that_agree(phantoms, model_file, tmp_path):
    assert cli("score", phantoms, "--model", model_file, "--out", tmp_path, "--ignore-masks") == 0

    rows, planes = read_rows(tmp_path / "cases.csv"), pq.read_table(tmp_path / "planes.parquet")
    pairs = zip(rows, rows_of(phantoms, "case", "mask"), strict=True)
    outlined = [(row, given) for row, given in pairs if row["status"] == "ok"]
    assert len(outlined) >= 13  # of 14, by a segmenter of very few trees
    for row, given in outlined:
        image = SimpleITK.ReadImage(tmp_path / row["mask"])
        ours, truth = map(SimpleITK.GetArrayFromImage, (image, SimpleITK.ReadImage(given["mask"])))
        assert (row["case"], row["region"]) == (given["case"], "automatic")
        assert float(row["dice"]) == pytest.approx(2 * (ours & truth).sum() / (ours + truth).sum())
        assert float(row["volume_ml"]) == pytest.approx(
            ours.sum() * np.prod(image.GetSpacing()) / 1e3
        )
        assert float(row["p_benign"]) + float(row["p_malignant"]) == pytest.approx(1)
        assert planes["case"].to_pylist().count(row["case"]) == 3
    details = json.loads((tmp_path / "run.json").read_text())
    assert details["model_sha256"] == ovgpu.load_model(model_file).sha256


def test_a_bad_file_or_mask_fails_its_own_case_only(phantoms, model_file, tmp_path):
    rows = rows_of(phantoms, "case", "path", "mask")[:4]
    (tmp_path / "broken.nii").write_bytes(b"not a scan")
    rows[1]["path"], rows[3]["mask"] = tmp_path / "broken.nii", tmp_path / "absent.nii"
    manifest = write_rows(tmp_path / "m.csv", rows)

    assert cli("score", manifest, "--model", model_file, "--out", tmp_path / "out") == 1

    rows = read_rows(tmp_path / "out" / "cases.csv")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "failed"]
    assert "broken.nii" in rows[1]["message"]
    assert "absent.nii" in rows[3]["message"]


def test_training_twice_gives_the_same_model(phantoms, quick_workflow, model_file, tmp_path):
    assert cli("train", phantoms, "--workflow", quick_workflow, "--out", tmp_path / "m") == 0
    assert (tmp_path / "m").read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize(
    ("workflow", "columns", "sources", "region"),
    [
        ("gynescan", ("path", "mask", "label"), {"given", "field_of_view"}, "field_of_view"),
        ("otsu", ("path", "label"), {"automatic"}, "automatic"),
        (None, ("path", "label"), {"field_of_view"}, "field_of_view"),
        (None, ("path", "mask"), set(), "automatic"),
    ],
)
def test_a_model_has_a_classifier_for_each_source_it_can_meet(
    phantoms, quick_workflow, tmp_path, workflow, columns, sources, region
):
    rows = rows_of(phantoms, *columns)[:8]
    manifest = write_rows(tmp_path / "m.csv", rows)
    workflow = workflow or quick_workflow
    trained = ovgpu.train(manifest, tmp_path / "model", workflow=workflow, options=INLINE)
    model = trained.model

    result = model.score(ovgpu.read_scan(rows[0]["path"]))
    assert set(model.classifiers) == sources
    for column in ("label", "mask"):
        assert any(f"no case has a `{column}`" in n for n in trained.notes) != (column in columns)
    assert (result.region, bool(result.probabilities)) == (region, bool(sources))
    assert bool(result.measurements) == (region == "automatic")


@pytest.mark.parametrize(
    ("columns", "arguments", "complaint"),
    [
        (("path",), (), "nothing to learn from"),
        (("path", "label"), ("--positive", "cyst"), "cyst"),
        (("path", "label"), ("--label", "histology"), "histology"),
        (("path", "label"), ("--workflow", "absent"), "no such workflow"),
    ],
)
def test_train_explains_why_it_cannot_start(
    phantoms, tmp_path, capsys, columns, arguments, complaint
):
    manifest = write_rows(tmp_path / "m.csv", rows_of(phantoms, *columns))
    assert cli("train", manifest, "--out", tmp_path / "model", *arguments) == 2
    assert complaint in capsys.readouterr().err


def test_train_overwrites_nothing_but_a_model(phantoms, tmp_path):
    manifest = write_rows(tmp_path / "m.csv", rows_of(phantoms, "path", "label"))
    before = manifest.read_bytes()
    assert cli("train", manifest, "--out", manifest) == 2
    assert manifest.read_bytes() == before


def features_of(folder, pixels, mask, workflow="default"):
    Image.fromarray(pixels).save(folder / "scan.png")
    Image.fromarray(mask).save(folder / "mask.png")
    manifest = write_rows(folder / "m.csv", [{"path": "scan.png", "mask": "mask.png"}])
    (row,) = ovgpu.extract_features(
        manifest, folder / "out", workflow=workflow, options=INLINE
    ).rows
    return row


@pytest.mark.parametrize("workflow", ["default", "gynescan", "fourier", "viola-jones"])
@pytest.mark.parametrize(
    ("area", "status", "complaint"),
    [
        (np.s_[:0], "no_lesion", "empty"),
        (np.s_[20, 20], "ok", "only 1 usable pixel"),
        (np.s_[20, 20:22], "ok", "only 2 usable pixels"),
        (np.s_[20, 10:40], "ok", "one line"),
        (np.s_[30:40, 30:45], "ok", "flat"),
    ],
)
def test_a_degenerate_region_gets_a_row_that_says_so(tmp_path, workflow, area, status, complaint):
    pixels = np.random.default_rng(0).integers(60, 140, (50, 60), dtype=np.uint8)
    pixels[30:40, 30:45] = 90
    mask = np.zeros(pixels.shape, bool)
    mask[area] = True
    row = features_of(tmp_path, pixels, mask, workflow)
    assert row["status"] == status
    assert complaint in row["message"]
    undefined = [value for value in row.values() if isinstance(value, float) and np.isnan(value)]
    assert not undefined or "undefined" in row["message"]


def test_a_workflow_that_needs_millimetres_refuses_a_scan_without(tmp_path):
    (tmp_path / "w.toml").write_text("[features.shape]\nsize_mm = true")
    pixels = np.full((30, 40), 99, np.uint8)
    row = features_of(tmp_path, pixels, pixels > 0, tmp_path / "w.toml")
    assert row["status"] == "failed"
    assert "spacing_mm" in row["message"]


def test_real_scans_train_and_score(data, tmp_path):
    rows = rows_of(data / "breast" / "manifest.csv", "path", "mask", "label", "patient")[:30]
    manifest = write_rows(tmp_path / "m.csv", rows)
    assert cli("train", manifest, "--workflow", "gynescan", "--out", tmp_path / "model") == 0
    assert cli("score", manifest, "--model", tmp_path / "model", "--out", tmp_path / "out") == 0
    assert {row["status"] for row in read_rows(tmp_path / "out" / "cases.csv")} == {"ok"}


def test_the_real_volume_goes_through_features(data, tmp_path):
    volume = data / "volumes" / "SpinePhantomFreehandReconstructed.mha"
    (row,) = ovgpu.extract_features(volume, tmp_path, options=INLINE).rows
    assert (row["status"], row["kind"], row["region"]) == ("ok", "volume", "field_of_view")
    assert 0 < row["shape_sphericity_3d"] < 1


def test_doctor_passes(capsys):
    assert main(["doctor"]) == 0
    assert "equals a hand count" in capsys.readouterr().out
