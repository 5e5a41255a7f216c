import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import ovgpu
from ovgpu.cli import main
from tests.support.cohorts import INLINE, read_rows, rows_of, write_rows
from tests.support.copies import ALTERATIONS

WORKFLOW = """
[features.texture]
keep = ["stat_mean", "stat_var", "cm_contrast"]

[learn]
inner_folds = 2
classifiers = [{ kind = "discriminant" }, { kind = "naive-bayes" }]
"""


def images(folder, count, seed):
    """Two scans a patient at two centres; malignant ones tend to be brighter."""
    random = np.random.default_rng(seed)
    mask = np.zeros((48, 56), np.uint8)
    mask[10:36, 12:44] = 255
    Image.fromarray(mask).save(folder / "mask.png")
    Image.fromarray(mask * 0).save(folder / "empty.png")
    rows = []
    for index in range(count):
        malignant = index // 2 % 2
        clouds = np.kron(random.normal(0, 18, (12, 14)), np.ones((4, 4)))
        level = 90 + 40 * malignant + random.normal(0, 12)
        pixels = level + clouds + random.normal(0, 12, mask.shape)
        path = folder / f"{seed}-{index}.png"
        Image.fromarray(pixels.clip(1, 255).astype(np.uint8)).save(path)
        rows.append(
            {
                "case": f"c{index}",
                "path": path,
                "mask": folder / "mask.png",
                "label": ("benign", "malignant")[malignant],
                "patient": f"p{index // 2}",
                "Centre": "North" if index < count // 2 else "South",
            }
        )
    return rows


@pytest.fixture
def rows(tmp_path):
    return images(tmp_path, 32, seed=0)


@pytest.fixture
def workflow(tmp_path):
    (tmp_path / "w.toml").write_text(WORKFLOW)
    return tmp_path / "w.toml"


@pytest.fixture
def run(tmp_path, workflow):
    def evaluate(rows, **options):
        manifest = write_rows(tmp_path / "manifest.csv", rows)
        options = options if "model" in options else {"workflow": workflow} | options
        return ovgpu.evaluate(manifest, tmp_path / "out", options=INLINE, **options).metrics

    return evaluate


def test_the_figures_follow_from_the_saved_predictions(run, rows, tmp_path):
    metrics = run(rows, folds=4)
    assert metrics == json.loads((tmp_path / "out/metrics.json").read_text())
    cases = read_rows(tmp_path / "out/cases.csv")
    truth = [case["label"] == "malignant" for case in cases]
    expected = roc_auc_score(truth, [float(case["p_malignant"]) for case in cases])
    assert metrics["auc"]["value"] == pytest.approx(expected)
    assert metrics["auc"]["low"] <= expected <= metrics["auc"]["high"]
    assert expected > 0.85
    saved = read_rows(tmp_path / "out/predictions.csv")
    for row in [metrics | {"name": "headline"}, *metrics["classifiers"]]:
        right = [p["prediction"] == p["label"] for p in saved if p["classifier"] == row["name"]]
        assert row["accuracy"]["value"] == pytest.approx(sum(right) / 32)
    assert "dice" not in metrics


def test_repeats_split_afresh_and_keep_patients_and_copies_together(run, rows, tmp_path):
    Image.open(rows[0]["path"]).save(tmp_path / "copy.jpg", quality=92)
    rows[20]["path"] = tmp_path / "copy.jpg"
    metrics = run(rows, folds=3, repeats=3)
    assert metrics["flow"]["duplicates"] == [["c0", "c20"]]
    fold = np.array([row["fold"] for row in read_rows(tmp_path / "out/folds.csv")]).reshape(3, 32)
    assert (fold[:, ::2] == fold[:, 1::2]).all()
    assert (fold[:, 0] == fold[:, 20]).all()
    assert (fold[0] != fold[1]).any()


def test_random_labels_give_chance_though_each_scan_has_an_altered_copy(run, workflow, tmp_path):
    random, rows = np.random.default_rng(0), []
    alterations = list(ALTERATIONS.values())[:6]
    for index, row in enumerate(images(tmp_path, 48, seed=2)):
        pixels = alterations[index % 6](ovgpu.read_scan(row["path"]).pixels, random)
        Image.fromarray(pixels[0]).save(tmp_path / f"copy{index}.png")
        label = random.choice(["benign", "malignant"])
        for path in (row["path"], tmp_path / f"copy{index}.png"):
            rows.append({"path": path, "label": label, "patient": f"p{len(rows)}"})
    workflow.write_text('features.texture = {}\nlearn.classifiers = [{ kind = "knn", k = 1 }]')
    metrics = run(rows, folds=3)
    assert (metrics["flow"]["patients"], metrics["flow"]["groups"]) == (96, 48)
    assert metrics["auc"]["low"] < 0.5 < metrics["auc"]["high"]
    assert any("no better than chance" in note for note in metrics["notes"])


def test_spellings_of_an_id_share_a_fold_and_are_counted_apart(run, rows, tmp_path):
    rows[14]["patient"], rows[15]["patient"] = "P007", "P7"
    rows[2]["patient"], rows[3]["patient"] = "Zo\u00eb", "Zoe\u0308"
    metrics = run(rows, folds=4, repeats=2)
    fold = [row["fold"] for row in read_rows(tmp_path / "out/folds.csv")]
    assert fold[::2] == fold[1::2]
    assert (metrics["flow"]["patients"], metrics["flow"]["groups"]) == (17, 16)
    assert any("'P007' and 'P7'" in note for note in metrics["notes"])


def test_training_states_its_held_out_figure_and_warns_of_chance(rows, workflow, tmp_path, capsys):
    def train(rows):
        manifest, model = write_rows(tmp_path / "m.csv", rows), tmp_path / "model.ovgpu"
        command = ["train", manifest, "--out", model, "--workflow", workflow, "--workers", "0"]
        assert main([*map(str, command), "--device", "cpu"]) == 0
        called = ovgpu.score(manifest, model, tmp_path / "out", options=INLINE).table["prediction"]
        return capsys.readouterr(), set(called)

    printed, called = train(rows)
    assert float(re.search(r"Held-out AUC (\S+)", printed.out)[1]) > 0.85
    assert ("chance" in printed.err, called) == (False, {"benign", "malignant"})
    # Each class gets as many bright patients as dark ones.
    mixed = [row | {"label": rows[i // 4 % 2 * 2]["label"]} for i, row in enumerate(rows)]
    printed, called = train(mixed)
    assert ("no better than chance" in printed.err, called) == (True, {"uncertain"})


def test_a_patient_seen_at_two_centres_stays_on_one_side(run, rows, tmp_path):
    rows[31]["patient"] = "p0"
    metrics = run(rows, folds="centre", holdout="south ")
    assert (metrics["flow"]["tested"], len(metrics["folds"])) == (15, 1)
    assert any("1 cases were moved" in note for note in metrics["notes"])
    assert read_rows(tmp_path / "out/cases.csv")[31]["prediction"] == ""


def test_patient_leaves_out_one_at_a_time(run, rows):
    assert [fold["test_cases"] for fold in run(rows[:16], folds="patient")["folds"]] == [2] * 8


def test_failed_and_empty_cases_stay_in_the_denominator(run, rows, tmp_path):
    rows[0]["path"].write_bytes(b"not an image")
    rows[2]["mask"], rows[4]["label"] = tmp_path / "empty.png", ""
    metrics = run(rows, folds=3)
    flow = metrics["flow"]
    assert (flow["failed"], flow["no_lesion"], flow["unlabelled"]) == (1, 1, 1)
    assert metrics["accuracy"]["value"] == pytest.approx(
        metrics["scored_accuracy"]["value"] * 29 / 31
    )


def test_a_class_of_one_patient_is_reported_and_counted_wrong(run, rows):
    rows[0]["label"] = rows[1]["label"] = "borderline"
    metrics = run(rows, folds=3)
    assert metrics["per_class"]["borderline"]["sensitivity"]["value"] == 0
    assert any("'borderline'" in note for note in metrics["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 folds or more"),
        ({"folds": 17}, "only 16 patients"),
        ({"folds": "site"}, "no such column.*Centre"),
        ({"folds": "centre", "holdout": "east"}, "north, south"),
        ({"holdout": "north"}, "name that column"),
        ({"positive": "cancer"}, "none of the labels"),
        ({"model": "any", "folds": 3}, "leave out"),
    ],
)
def test_impossible_requests_are_explained(run, rows, options, message):
    with pytest.raises(ovgpu.OvgpuError, match=message):
        run(rows, **options)


def test_the_users_own_file_is_never_replaced(run, rows, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/folds.csv").write_text("mine")
    with pytest.raises(ovgpu.OvgpuError, match=r"folds\.csv"):
        run(rows)
    assert (tmp_path / "out/folds.csv").read_text() == "mine"


def test_a_saved_model_is_tested_on_new_scans_only(run, rows, workflow, tmp_path):
    workflow.write_text(WORKFLOW + "uncertain = 0.3")
    model = tmp_path / "model.ovgpu"
    ovgpu.train(write_rows(tmp_path / "train.csv", rows), model, workflow=workflow, options=INLINE)
    new = images(tmp_path, 24, seed=1)
    metrics = run(new, model=model)
    assert metrics["auc"]["value"] > 0.85
    called = [row["prediction"] for row in read_rows(tmp_path / "out/cases.csv")]
    assert metrics["uncertain_share"]["value"] == pytest.approx(called.count("uncertain") / 24)
    shutil.copy(rows[7]["path"], new[3]["path"])
    Image.open(rows[9]["path"]).crop((3, 1, 54, 44)).rotate(180).save(new[5]["path"])
    new[5]["mask"] = ""
    with pytest.raises(ovgpu.OvgpuError, match=r"trained on 2 of these scans \(c3, c5\)"):
        run(new, model=model)


def test_a_model_of_the_first_release_still_refuses_its_training_scans(first_release, tmp_path):
    manifest, model = first_release / "manifest.csv", first_release / "model.ovgpu"
    with pytest.raises(ovgpu.OvgpuError, match=r"trained on 1 of these scans \(trained-on\)"):
        ovgpu.evaluate(manifest, tmp_path / "out", model=model, options=INLINE)
    write_rows(manifest, read_rows(manifest)[:-1])
    metrics = ovgpu.evaluate(manifest, tmp_path / "out", model=model, options=INLINE).metrics
    assert any("comes from ovgpu 0.1.0" in note for note in metrics["notes"])


def test_ignoring_masks_reports_the_mean_dice_with_failures_as_zero(
    run, phantoms, quick_workflow, tmp_path
):
    rows = rows_of(phantoms, "path", "mask", "label", "patient")
    rows[0]["path"] = tmp_path / "missing.nii"
    metrics = run(rows, workflow=quick_workflow, folds=2, ignore_masks=True)
    dice = [float(row["dice"] or 0) for row in read_rows(tmp_path / "out/cases.csv")]
    assert metrics["dice"]["value"] == pytest.approx(np.mean(dice))
    assert dice[0] == 0 < metrics["pooled_iou"]["value"]
    assert set(metrics["flow"]["regions"]) == {"automatic"}


def test_masks_alone_give_dice_alone(run, rows):
    metrics = run([row | {"label": ""} for row in rows[:6]], workflow="otsu", folds=2)
    assert "dice" in metrics
    assert "accuracy" not in metrics


def test_follicles_are_classified_in_their_patients_folds(run, rows, workflow, tmp_path):
    marks = np.zeros((48, 56), np.uint8)
    marks[8:20, 8:20], marks[8:20, 30:42], marks[28:40, 8:20] = 1, 1, 2
    Image.fromarray(marks).save(tmp_path / "marks.png")
    rows = [row | {"follicle_mask": tmp_path / "marks.png"} for row in rows[:12]]
    workflow.write_text('extends = "pcos"\nlearn.classifiers = [{ kind = "knn" }]')
    metrics = run(rows, folds=3)
    assert (metrics["unit"], metrics["positive"]) == ("follicle", "pco")
    assert metrics["flow"]["labelled"] == {"pco": 24, "other": 12}
    assert [fold["test_cases"] for fold in metrics["folds"]] == [12] * 3


def test_the_command_prints_the_table_and_signals_a_failed_case(rows, workflow, tmp_path, capsys):
    rows[0]["path"].unlink()
    manifest = write_rows(tmp_path / "manifest.csv", rows)
    command = ["evaluate", manifest, "--out", tmp_path / "out", "--workflow", workflow]
    assert main([*map(str, command), "--folds", "2", "--workers", "1", "--device", "cpu"]) == 1
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("naive-bayes", "Positive class: malignant", "95%"))
