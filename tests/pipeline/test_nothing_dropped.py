"""Every lesion is outlined and scored, and a doubtful mask is not simply believed."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovgpu
from ovgpu.io.scans import write_scan
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.pipeline.given import find_lesions
from ovgpu.scan import Pane
from tests.support.cohorts import INLINE, SHAPE, read_rows, write_rows

FINE = (30, *SHAPE[1:])
LESION = lesion_phantom(89, shape=SHAPE)


@pytest.fixture(scope="module")
def model(model_file):
    return ovgpu.load_model(model_file)


@pytest.fixture(scope="module")
def pair(model):
    """The phantoms that the model finds the least and the most suspicious of a few."""
    made = [lesion_phantom(seed, shape=FINE) for seed in range(89, 95)]
    scored = [(model.score(p.scan).probabilities.get("malignant"), i) for i, p in enumerate(made)]
    ranked = sorted((p, i) for p, i in scored if p)
    return made[ranked[0][1]], made[ranked[-1][1]]


def write_case(folder, scan, mask=None, name="a"):
    write_scan(folder / f"{name}.nii", scan)
    if mask is not None:
        write_scan(folder / f"{name}-mask.nii", replace(scan, pixels=mask.astype(np.uint8)))
    return {"path": f"{name}.nii", "mask": "" if mask is None else f"{name}-mask.nii"}


@pytest.mark.parametrize("masked", [False, True], ids=["automatic", "given"])
@pytest.mark.parametrize("axis", [0, 2], ids=["one sweep", "side by side"])
def test_of_two_lesions_each_is_scored_and_the_more_suspicious_counts(
    tmp_path, model_file, pair, axis, masked
):
    both = replace(pair[0].scan, pixels=np.concatenate([p.scan.pixels for p in pair], axis))
    truth = np.concatenate([p.mask for p in pair], axis)
    manifest = write_rows(tmp_path / "m.csv", [write_case(tmp_path, both, truth)])
    run = ovgpu.score(
        manifest, model_file, tmp_path / "out", ignore_masks=not masked, options=INLINE
    )

    (row,), (worse, better) = run.rows, read_rows(run.out / "findings.csv")
    assert row["lesions_found"] == 2
    assert float(better["p_malignant"]) < float(worse["p_malignant"]) == row["p_malignant"]
    assert float(worse["volume_ml"]) == row["volume_ml"]
    along = ("plane", "row", "column")[axis]
    assert int(better[along]) < FINE[axis] <= int(worse[along])
    written = ovgpu.read_mask(run.out / row["mask"], both)
    assert all(
        (written & truth).take(range(n, n + FINE[axis]), axis).any() for n in (0, FINE[axis])
    )
    assert "2 regions" in row["message"]


def test_each_pane_is_measured_at_its_own_scale(model):
    image = lesion_phantom(89, shape=(1, 90, 100))
    boxes = [np.s_[0:1, 0:90, left : left + 100] for left in (0, 100)]
    panes = tuple(Pane(box, (None, mm, mm)) for box, mm in zip(boxes, (0.2, 0.5), strict=True))
    scan = ovgpu.Scan(np.tile(image.scan.pixels, 2), "image", regions=panes)
    found = model.score(scan, np.tile(image.mask, 2)).findings
    areas = {row["column"] // 100: row["area_mm2"] for row in found}
    assert areas == pytest.approx({0: 0.04 * image.mask.sum(), 1: 0.25 * image.mask.sum()})


def test_evaluation_judges_a_scan_by_its_most_suspicious_lesion(tmp_path, phantoms, pair):
    rows = [
        {
            "path": phantoms.parent / r["path"],
            "mask": phantoms.parent / r["mask"],
            "label": r["label"],
            "set": "a",
        }
        for r in read_rows(phantoms)
        if r["label"]
    ]
    both = replace(pair[0].scan, pixels=np.concatenate([p.scan.pixels for p in pair]))
    masks = [np.concatenate([pair[0].mask & (n != 1), pair[1].mask & (n != 0)]) for n in range(3)]
    for n, mask in enumerate(masks):
        rows.append(write_case(tmp_path, both, mask, str(n)) | {"label": "malignant", "set": "b"})
    manifest = write_rows(tmp_path / "m.csv", rows)
    run = ovgpu.evaluate(manifest, tmp_path / "out", folds="set", holdout="b", options=INLINE).run
    first, second, together = run.table["p_malignant"][-3:]
    assert together == pytest.approx(max(first, second))
    assert first != pytest.approx(second)


@pytest.mark.parametrize("at", [(4, 2, 3), (0, 50, 30), (9, 55, 63)])
def test_a_stray_voxel_is_no_part_of_the_lesion(model, at):
    mask = LESION.mask.copy()
    mask[at] = True
    clean, strayed = model.score(LESION.scan, LESION.mask), model.score(LESION.scan, mask)
    assert (strayed.measurements, strayed.probabilities) == (
        clean.measurements,
        clean.probabilities,
    )
    assert (strayed.lesions_found, strayed.message) == (1, "1 speck of the mask was left out")
    np.testing.assert_array_equal(strayed.mask, LESION.mask)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.sampled_from(["image", "cine"]))
def test_squares_of_16_pixels_or_more_are_lesions_the_largest_first(sides, kind):
    mask = np.zeros((1 if kind == "image" else 3, 12, 60), bool)
    for index, side in enumerate(sides):
        mask[::2, 1 : 1 + side, 11 * index : 11 * index + side] = True
    labels = find_lesions(mask, kind).labels
    expected = sorted((s * s for s in sides if s >= 4), reverse=True) or [max(sides) ** 2]
    assert np.bincount(labels[0].ravel())[1:].tolist() == expected


def test_a_plane_that_was_skipped_does_not_make_two_lesions():
    mask = LESION.mask.copy()
    mask[4] = False
    assert len(find_lesions(mask, "volume").boxes) == 1


def test_a_mask_of_very_many_objects_is_refused():
    mask = np.kron(np.outer(*[np.arange(12) % 2] * 2), np.ones((5, 5)))
    with pytest.raises(ovgpu.OvgpuError, match="36 separate objects"):
        find_lesions(mask[None] > 0, "image")


def run_every_command(folder, model_file, scan, mask):
    manifest = write_rows(folder / "m.csv", [write_case(folder, scan, mask)])
    runs = [ovgpu.score(manifest, model_file, folder / "score", options=INLINE)]
    for command in (ovgpu.extract_features, ovgpu.check_inputs, ovgpu.count_follicles):
        runs.append(command(manifest, folder / command.__name__, options=INLINE))
    return [run.rows[0] for run in runs]


def test_every_command_refuses_an_inverted_mask(tmp_path, model, model_file):
    for row in run_every_command(tmp_path, model_file, LESION.scan, ~LESION.mask):
        assert row["status"] == "failed"
        assert "inverted" in row["message"]
    run = ovgpu.score(
        tmp_path / "m.csv", model_file, tmp_path / "b", ignore_masks=True, options=INLINE
    )
    assert run.failed
    with pytest.raises(ovgpu.OvgpuError, match="inverted"):
        model.score(LESION.scan, ~LESION.mask)


def test_every_command_says_that_a_mask_lies_outside_the_fan(tmp_path, model_file):
    scan = replace(LESION.scan, pixels=np.pad(LESION.scan.pixels, ((0, 0), (0, 0), (0, 30))))
    mask = np.zeros(scan.pixels.shape, bool)
    mask[2:8, 20:40, 70:90] = True
    for row in run_every_command(tmp_path, model_file, scan, mask):
        assert "100% of the mask lies outside the field of view" in row["message"]


def test_texture_of_one_grey_level_is_noted(tmp_path):
    pixels = LESION.scan.pixels.copy()
    pixels[LESION.mask] = np.random.default_rng(0).integers(0, 8, LESION.mask.sum())
    case = write_case(tmp_path, replace(LESION.scan, pixels=pixels), LESION.mask)
    (row,) = ovgpu.extract_features(
        write_rows(tmp_path / "m.csv", [case]), tmp_path / "o", options=INLINE
    ).rows
    assert "texture saw one grey level" in row["message"]
