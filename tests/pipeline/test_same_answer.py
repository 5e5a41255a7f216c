"""The same scan gets the same answer, however it was stored."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import ovgpu
from ovgpu.batch.workers.runner import Runner
from ovgpu.io.scans import write_scan
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.phantom.ovary import ovary_phantom
from tests.support.cohorts import INLINE, SHAPE, read_rows, write_rows

AXES = ("plane", "row", "column")
ORDERS = st.sampled_from(list(permutations(range(3))))
FLIPS = st.tuples(*[st.booleans()] * 3)
BORDERS = st.tuples(*[st.tuples(st.integers(0, 40), st.integers(0, 40))] * 3)


@pytest.fixture(scope="module")
def model(model_file):
    return ovgpu.load_model(model_file)


def stored(array, order=(0, 1, 2), flips=(False,) * 3, border=0):
    """Axis ``k`` of the result is ``order[k]`` of the array."""
    return np.pad(np.flip(array.transpose(order), np.flatnonzero(flips).tolist()), border)


def stored_scan(scan, order=(0, 1, 2), *how):
    spacing = tuple(scan.spacing_mm[axis] for axis in order)
    return ovgpu.Scan(stored(scan.pixels, order, *how), scan.kind, spacing)


def beam_name(order, flips):
    return AXES[order.index(1)] + " reversed" * flips[order.index(1)]


@given(seed=st.integers(89, 93), order=ORDERS, flips=FLIPS, border=BORDERS, masked=st.booleans())
def test_a_volume_turned_or_padded_keeps_its_size_and_probability(
    model, seed, order, flips, border, masked
):
    phantom, how = lesion_phantom(seed, shape=SHAPE), (order, flips, border)
    plain = model.score(phantom.scan, phantom.mask if masked else None)
    other = model.score(
        stored_scan(phantom.scan, *how), stored(phantom.mask, *how) if masked else None
    )

    assert (plain.status, plain.beam, other.beam) == ("ok", "row", beam_name(order, flips))
    assert other.measurements == pytest.approx(plain.measurements, rel=0.03)
    assert other.probabilities == pytest.approx(plain.probabilities, abs=0.05)
    np.testing.assert_array_equal(other.mask, stored(plain.mask, *how))
    assert other.mask[*(other.findings[0][axis] for axis in AXES)]


@pytest.mark.parametrize("seed", [89, 90, 91])
@pytest.mark.parametrize("gain", [0.6, 0.8])
def test_the_gain_barely_moves_a_probability(model, seed, gain):
    scan = lesion_phantom(seed, shape=SHAPE).scan
    plain = model.score(scan)
    dimmed = model.score(replace(scan, pixels=np.rint(gain * scan.pixels).astype(np.uint8)))
    assert dimmed.probabilities == pytest.approx(plain.probabilities, abs=0.05)


def test_a_seed_is_counted_on_the_files_own_grid(model):
    phantom, how = lesion_phantom(89, shape=SHAPE), ((1, 2, 0), (True, False, True), 5)
    plain, turned = (
        np.argwhere(m).mean(0).round().astype(int)
        for m in (phantom.mask, stored(phantom.mask, *how))
    )
    expected = model.score(phantom.scan, seed=tuple(plain)).mask
    found = model.score(stored_scan(phantom.scan, *how), seed=tuple(turned)).mask
    np.testing.assert_array_equal(found, stored(expected, *how))


def test_a_mask_drawn_on_one_plane_of_a_turned_volume_gives_no_volume(model):
    phantom, how = lesion_phantom(89, shape=SHAPE), ((1, 2, 0), (False,) * 3, 0)
    mask = phantom.mask * (np.arange(SHAPE[0]) == 4)[:, None, None]
    found = model.score(stored_scan(phantom.scan, *how), stored(mask, *how)).measurements
    assert found["volume_ml"] is None
    assert found["area_mm2"] == pytest.approx(mask.sum() * np.prod(phantom.scan.spacing_mm[1:]))


def test_the_manifest_sets_the_beam_and_every_command_reports_it(tmp_path, model_file):
    scan = lesion_phantom(89, shape=SHAPE).scan
    write_scan(tmp_path / "a.nii", stored_scan(scan, (1, 0, 2), (True, False, False)))
    rows = [{"case": n, "path": "a.nii", "beam": b} for n, b in enumerate(("", "Column"))]
    manifest = write_rows(tmp_path / "cases.csv", rows)
    runs = [ovgpu.score(manifest, model_file, tmp_path / "score", options=INLINE)]
    for command in (ovgpu.extract_features, ovgpu.count_follicles, ovgpu.check_inputs):
        runs.append(command(manifest, tmp_path / command.__name__, options=INLINE))
    assert [run.table["beam"] for run in runs] == [["plane reversed", "column"]] * 4


def test_features_are_of_the_scans_own_values_whatever_its_border(tmp_path):
    phantom, rows = lesion_phantom(89, shape=(1, 120, 140)), []
    for name, border in (("plain", 0), ("framed", ((0, 0), (300, 660), (900, 880)))):
        for end, array in (("", phantom.scan.pixels), ("-mask", phantom.mask * np.uint8(255))):
            write_scan(tmp_path / f"{name}{end}.png", ovgpu.Scan(np.pad(array, border), "image"))
        rows.append({"path": f"{name}.png", "mask": f"{name}-mask.png"})
    run = ovgpu.extract_features(
        write_rows(tmp_path / "m.csv", rows), tmp_path / "out", options=INLINE
    )
    plain, framed = run.rows
    assert plain["stat_mean"] == pytest.approx(phantom.scan.pixels[phantom.mask].mean())
    assert {name for name in plain if plain[name] != framed[name]} == {"case", "rows", "columns"}


def test_follicles_of_a_turned_volume_lie_on_its_own_grid(tmp_path):
    made = ovary_phantom(1, shape=(40, 96, 96))
    hows = {"plain": ((0, 1, 2), (False,) * 3, 0), "turned": ((1, 2, 0), (True, False, False), 7)}
    for name, how in hows.items():
        write_scan(tmp_path / f"{name}.nii", stored_scan(made.scan, *how))
    run = ovgpu.count_follicles(tmp_path, tmp_path / "out", options=INLINE)

    assert run.table["follicles_found"][0] == run.table["follicles_found"][1] > 3
    plain, turned = (ovgpu.read_scan(run.out / name).pixels for name in run.table["mask"])
    np.testing.assert_array_equal(turned, stored(plain, *hows["turned"]))
    for row in read_rows(run.out / "follicles.csv"):
        labels = plain if row["case"] == "plain" else turned
        assert labels[*(round(float(row[axis])) for axis in AXES)] == int(row["follicle"])


def test_work_in_the_calling_process_has_one_thread_as_a_worker_has():
    def threads(_=None):
        return {library["num_threads"] for library in threadpool_info()}

    with Runner(INLINE) as runner:
        runner.map(threads, [0], "")  # This loads the libraries.
        with threadpool_limits(2):
            assert (runner.map(threads, [0], ""), threads()) == ([{1}], {2})
