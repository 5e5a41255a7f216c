"""`follicles`, and `train` and `evaluate` with the `pcos` workflow."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import ovgpu
from ovgpu.cli import main
from ovgpu.learn.decision import WHOLE_BAND, Decision
from tests.support.cohorts import INLINE, read_rows, rows_of, write_rows


def cli(*arguments):
    return main([*map(str, arguments), "--device", "cpu", "--workers", "0", "--quiet"])


@pytest.fixture(scope="module")
def sections(tmp_path_factory):
    out = tmp_path_factory.mktemp("sections")
    return ovgpu.write_phantoms(out, 16, kind="ovary", shape=(1, 200, 224))


@pytest.fixture(scope="module")
def pcos_model(sections, tmp_path_factory):
    out = tmp_path_factory.mktemp("pcos") / "pcos.ovgpu"
    ovgpu.train(sections, out, workflow="pcos", options=INLINE)
    return out


def test_volumes_give_counts_a_table_and_a_numbered_mask_that_agree(tmp_path):
    manifest = ovgpu.write_phantoms(tmp_path / "in", 2, kind="ovary", shape=(56, 112, 128))
    assert cli("follicles", manifest, "--out", tmp_path, "--rule", "rotterdam-2003") == 0

    import SimpleITK  # here, so that the GPU tests run without it

    follicles = read_rows(tmp_path / "follicles.csv")
    for row in read_rows(tmp_path / "cases.csv"):
        true_count, true_ml = int(row["true_follicle_count"]), float(row["true_ovary_volume_ml"])
        assert int(row["follicle_count"]) == pytest.approx(true_count, abs=2)
        assert float(row["ovary_volume_ml"]) == pytest.approx(true_ml, rel=0.01)
        assert (row["pcom"], row["rule"]) == ("yes" if true_count >= 12 else "no", "rotterdam-2003")
        image = SimpleITK.ReadImage(tmp_path / row["mask"])
        voxels = np.bincount(SimpleITK.GetArrayFromImage(image).ravel())[1:]
        listed = [float(f["volume_ml"]) for f in follicles if f["case"] == row["case"]]
        assert listed == pytest.approx(voxels * np.prod(image.GetSpacing()) / 1000, rel=1e-4)


def test_a_bare_image_gives_follicles_but_no_millimetres_and_no_verdict(sections, tmp_path):
    scan = tmp_path / "bare.png"
    Image.fromarray(ovgpu.read_scan(rows_of(sections, "path")[0]["path"]).pixels[0]).save(scan)
    (tmp_path / "broken.png").write_bytes(b"no picture")
    assert cli("follicles", scan, tmp_path / "broken.png", "--out", tmp_path / "out") == 1

    row, broken = read_rows(tmp_path / "out" / "cases.csv")
    follicles = read_rows(tmp_path / "out" / "follicles.csv")
    assert (row["pcom"], row["follicle_count"], row["ovary_volume_ml"]) == ("indeterminate", "", "")
    assert int(row["follicles_found"]) == len(follicles) > 0
    assert all(f["diameter_px"] and not f["diameter_mm"] + f["axis_1_mm"] for f in follicles)
    assert (broken["status"], broken["pcom"]) == ("failed", "")


def test_the_papers_rule_needs_a_model_and_no_scale(pcos_model, tmp_path):
    unseen = ovgpu.write_phantoms(tmp_path / "in", 12, kind="ovary", shape=(1, 200, 224), seed=1)
    rows = rows_of(unseen, "path", "mask")
    for row in rows:
        Image.fromarray(ovgpu.read_scan(row["path"]).pixels[0]).save(row["path"])
    write_rows(tmp_path / "bare.csv", rows)
    arguments = "follicles", tmp_path / "bare.csv", "--out", tmp_path, "--rule", "purnama-2015"
    assert cli(*arguments) == 2
    assert cli(*arguments, "--model", pcos_model) == 0

    follicles = read_rows(tmp_path / "follicles.csv")
    assert {f["prediction"] for f in follicles} == {"pco", "other"}
    for row in read_rows(tmp_path / "cases.csv"):
        count = sum(f["prediction"] == "pco" for f in follicles if f["case"] == row["case"])
        assert (int(row["pco_count"]), row["pcom"]) == (count, "yes" if count >= 10 else "no")


def test_a_model_no_better_than_chance_labels_no_follicle(sections, pcos_model, tmp_path):
    model = ovgpu.load_model(pcos_model)
    useless = replace(model.classifiers["follicle"], decision=Decision(0.5, WHOLE_BAND))
    replace(model, classifiers={"follicle": useless}).save(tmp_path / "useless.ovgpu")
    manifest = write_rows(tmp_path / "one.csv", rows_of(sections, "path", "mask")[:1])
    options = {"model": tmp_path / "useless.ovgpu", "rule": "purnama-2015", "options": INLINE}
    (row,) = ovgpu.count_follicles(manifest, tmp_path / "out", **options).rows
    assert (row["pcom"], row["pco_count"]) == ("indeterminate", None)
    assert {f["prediction"] for f in read_rows(tmp_path / "out/follicles.csv")} == {"uncertain"}


def test_a_model_does_not_change_what_a_size_rule_counts(sections, pcos_model, tmp_path):
    few = rows_of(sections, "path", "mask")[:3]
    manifest = write_rows(tmp_path / "few.csv", few)
    plain, labelled = (
        ovgpu.count_follicles(manifest, tmp_path / name, model=model, options=INLINE).table
        for name, model in (("plain", None), ("labelled", pcos_model))
    )
    assert labelled["follicle_count"] == plain["follicle_count"]
    assert sum(labelled["pco_count"]) > 0


def test_lesion_and_follicle_models_are_not_interchangeable(sections, pcos_model, tmp_path, capsys):
    model_file = tmp_path / "lesion.ovgpu"
    lesions = ovgpu.write_phantoms(tmp_path / "in", 1, shape=(1, 32, 32), lesion_free=1)
    ovgpu.train(lesions, model_file, workflow="otsu", options=INLINE)
    assert cli("follicles", sections, "--out", tmp_path / "out", "--model", model_file) == 2
    assert "lesion model" in capsys.readouterr().err
    assert cli("score", sections, "--out", tmp_path / "out", "--model", pcos_model) == 2
    assert not (tmp_path / "out").exists()


def test_a_numbered_follicle_mask_fails_its_own_case(sections, tmp_path):
    rows = rows_of(sections, "path", "case", "follicle_mask")
    for row in rows:
        row["follicle_mask"] = sections.parent / row["follicle_mask"]
    Image.fromarray(np.arange(200 * 224, dtype=np.uint8).reshape(200, 224) % 5).save(
        tmp_path / "numbered.png"
    )
    rows[0]["follicle_mask"] = tmp_path / "numbered.png"
    write_rows(tmp_path / "cases.csv", rows)
    (tmp_path / "quick.toml").write_text("[follicles]\nfeature_set = 'A'\n")
    trained = ovgpu.train(
        tmp_path / "cases.csv", tmp_path / "m", workflow=tmp_path / "quick.toml", options=INLINE
    )
    assert list(trained.failures) == [rows[0]["case"]]
    assert "1 on PCO follicles" in trained.failures[rows[0]["case"]]


def test_training_without_annotated_follicles_says_what_to_add(phantoms, tmp_path, capsys):
    assert cli("train", phantoms, "--workflow", "pcos", "--out", tmp_path / "m") == 2
    assert "follicle_mask" in capsys.readouterr().err


def test_evaluation_compares_both_sets_under_each_classifier_by_patient(sections, tmp_path):
    assert cli("evaluate", sections, "--workflow", "pcos", "--folds", 2, "--out", tmp_path) == 0

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    families = ("lvq", "knn", "svm-rbf", "svm-cubic")
    names = {f"{family}-{features}" for family in families for features in "AB"}
    assert {entry["name"] for entry in metrics["classifiers"]} == names
    truths = read_rows(sections.with_name("true_follicles.csv"))
    assert sum(metrics["flow"]["labelled"].values()) == len(truths)
    assert metrics["flow"]["patients"] == 16


def test_the_gpu_route_writes_the_same_tables(gpu, sections, pcos_model, tmp_path):
    manifest = write_rows(tmp_path / "one.csv", rows_of(sections, "path", "mask")[:1])
    for device in ("cpu", "gpu"):
        options = ovgpu.BatchOptions(device=device, workers=0, progress=False)
        run = ovgpu.count_follicles(manifest, tmp_path / device, model=pcos_model, options=options)
        assert not run.failed
    for column in ("diameter_mm", "p_pco"):
        on_cpu, on_gpu = (
            [float(row[column]) for row in read_rows(tmp_path / device / "follicles.csv")]
            for device in ("cpu", "gpu")
        )
        assert on_cpu
        assert on_gpu == pytest.approx(on_cpu, abs=0.01)
