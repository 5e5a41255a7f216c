"""A model and an output folder written by release 0.1.0 open whole."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import ovgpu
from ovgpu.batch.store.packs import Store
from ovgpu.batch.store.plan import Plan
from ovgpu.io.modelfile import read_model_file
from ovgpu.phantom.lesion import LABELS, lesion_phantom
from ovgpu.segment.measure import MEASUREMENTS
from tests.support.cohorts import INLINE, read_rows


def test_the_model_opens_whole(first_release, tmp_path):
    ovgpu.load_model(first_release / "model.ovgpu").save(tmp_path / "again.ovgpu")
    document, arrays, _ = read_model_file(first_release / "model.ovgpu")
    again, its_arrays, _ = read_model_file(tmp_path / "again.ovgpu")
    for name, array in arrays.items():
        np.testing.assert_array_equal(its_arrays[name], array, err_msg=name)

    def holds(new, old):
        """Later releases may add keys."""
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return new == old

    assert holds(again, document)


def test_its_classifiers_give_the_stored_probabilities_for_the_stored_features(first_release):
    model, out = ovgpu.load_model(first_release / "model.ovgpu"), first_release / "scored"
    planes = pq.read_table(out / "planes.parquet").to_pylist()
    rows = pq.read_table(out / "cases.parquet", filters=[("status", "=", "ok")]).to_pylist()
    for row in rows:
        classifier = model.classifiers[row["region"]]
        own = [plane for plane in planes if plane["case"] == row["case"]]
        values = np.array([[plane[name] for name in classifier.features] for plane in own], float)
        score = classifier.score_rows(values, np.array([plane["region_pixels"] for plane in own]))
        assert score.probabilities == pytest.approx([row["p_benign"], row["p_malignant"]], abs=1e-6)
    assert len(rows) == 3


def test_the_model_is_as_accurate_as_it_was(first_release):
    """Release 0.1.0 was right in 70 of these 100 phantoms, with a mean Dice of 0.846."""
    model, right, dice = ovgpu.load_model(first_release / "model.ovgpu"), 0, []
    for seed in range(100, 200):
        phantom = lesion_phantom(seed, shape=(10, 56, 64), label=LABELS[seed % 2])
        result = model.score(phantom.scan)
        right += result.prediction == LABELS[seed % 2]
        dice.append(
            2 * (result.mask & phantom.mask).sum() / (result.mask.sum() + phantom.mask.sum())
        )
    assert right >= 68
    assert np.mean(dice) >= 0.84


def test_the_model_scores_its_scans_alike(first_release, tmp_path):
    """Its grids now lie over the fan and not the file, so an outline's edge may move by a pixel."""
    manifest, old = first_release / "manifest.csv", first_release / "scored"
    run = ovgpu.score(manifest, first_release / "model.ovgpu", tmp_path / "new", options=INLINE)
    rows = pq.read_table(old / "cases.parquet").to_pylist()
    for now, then, listed in zip(run.rows, rows, read_rows(manifest), strict=True):
        for name in ("case", "status", "region", "prediction"):
            assert now[name] == then[name]
        if then["region"] == "given":
            assert now["p_malignant"] == pytest.approx(then["p_malignant"], abs=0.01)
        for name in set(MEASUREMENTS) & set(then):
            assert (now[name] or 0) == pytest.approx(then[name] or 0, rel=0.1, abs=0.05)
        if then["mask"]:
            scan = ovgpu.read_scan(first_release / listed["path"])
            a, b = (ovgpu.read_mask(p, scan) for p in (run.out / now["mask"], old / then["mask"]))
            assert 2 * (a & b).sum() / (a.sum() + b.sum()) >= 0.95


def test_the_status_of_its_run_is_read(first_release):
    status = ovgpu.run_status(first_release / "scored")
    assert status.counts == {"ok": 3, "no_lesion": 1}
    assert status.tables_written


def test_the_store_gives_every_record_whole(first_release):
    out = first_release / "scored"
    plan = Plan.load(out / ".ovgpu")
    store = Store(out / ".ovgpu", plan.job)
    rows = pq.read_table(out / "cases.parquet").to_pylist()
    planes = pq.read_table(out / "planes.parquet").to_pylist()
    assert plan.ids == [row["case"] for row in rows]
    for key, row in zip(plan.keys, rows, strict=True):
        assert store.is_finished(key)
        record = store.result(key)
        assert (record.status, record.message) == (row["status"], row["message"] or "")
        for name in row.keys() - {"case", "patient", "status", "message", "mask", "label"}:
            assert record.row.get(name) == row[name]
        assert record.picture
        if row["status"] == "ok":
            assert record.mask[1] == (out / row["mask"]).read_bytes()
            own = [plane for plane in planes if plane["case"] == row["case"]]
            for name in own[0].keys() - {"case"}:
                listed = np.array([plane[name] for plane in own], float)
                np.testing.assert_array_equal(record.tables["planes.parquet"][name], listed)
