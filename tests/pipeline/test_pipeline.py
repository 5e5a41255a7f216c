from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovgpu
from ovgpu import budget
from ovgpu.backend import CPU, get_backend
from ovgpu.features.settings import FeatureSettings
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.pipeline.agreement import dice, overlap
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.describe import choose_planes
from ovgpu.pipeline.finding import whole_mask
from ovgpu.pipeline.measure import measurements
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave, waves_of
from ovgpu.segment.build import make_segmenter
from tests.support.cohorts import SHAPE
from tests.support.waves import wave_of

LESION = lesion_phantom(89, shape=SHAPE)


@pytest.fixture
def run(model_file):
    model = ovgpu.load_model(model_file)
    features = model.workflow.features
    texture = features.texture.model_copy(update={"volume": True})
    features = features.model_copy(update={"texture": texture})

    analysis = replace(model.analysis, features=features, pictures=True)
    return lambda *subjects, device="cpu": analysis(Wave(subjects, get_backend(device)))


def assert_same(got, expected, tolerance=0):
    np.testing.assert_array_equal(whole_mask(got), whole_mask(expected))
    for ours, theirs in zip(got, expected, strict=True):
        assert_same_finding(ours, theirs, tolerance)


def assert_same_finding(got, expected, tolerance):
    assert (got.names, got.arrays.keys()) == (expected.names, expected.arrays.keys())
    np.testing.assert_allclose(got.values, expected.values, rtol=tolerance, atol=tolerance)
    for name in got.arrays.keys() - {"features"}:
        np.testing.assert_allclose(got.arrays[name], expected.arrays[name], 0, 10 * tolerance)
    assert measurements(got) == measurements(expected)


def mixed_subjects():
    """Every kind of case, each of another size."""
    image, twin = lesion_phantom(3, shape=(1, 70, 50)), lesion_phantom(4, shape=(7, 61, 83))
    pair = replace(LESION.scan, pixels=np.concatenate([LESION.scan.pixels] * 2))
    painted = np.ones(SHAPE, bool)
    painted[:, 20:26, 30:36] = False
    return [
        Subject(twin.scan, twin.mask),
        Subject(image.scan, image.mask),
        Subject(LESION.scan),
        Subject(ovgpu.Scan(np.zeros((2, 9, 90), np.uint8), "volume")),
        Subject(replace(twin.scan, kind="cine"), seed=(3, 30, 40)),
        Subject(replace(LESION.scan, spacing_mm=(None,) * 3, valid=painted), LESION.mask),
        Subject(image.scan, normalise=True),
        Subject(pair, np.concatenate([LESION.mask] * 2)),
        Subject(pair, normalise=True),
    ]


@pytest.mark.parametrize("mask", [None, LESION.mask], ids=["automatic", "given"])
@pytest.mark.parametrize("planes", [1, 2, 7])
def test_slabs_give_the_result_of_the_whole_volume(run, monkeypatch, mask, planes):
    (whole,) = run(Subject(LESION.scan, mask))
    assert not whole[0].is_empty
    monkeypatch.setitem(budget.SLAB_VOXELS, "cpu", planes * SHAPE[1] * SHAPE[2])
    assert_same(*run(Subject(LESION.scan, mask)), whole)


def test_a_result_does_not_depend_on_its_neighbours(run):
    subjects = mixed_subjects()
    findings = run(*subjects)
    assert [own[0].is_empty for own in findings[:4]] == [False, False, False, True]
    for subject, together in zip(subjects, findings, strict=True):
        assert_same(together, *run(subject))


@pytest.mark.parametrize("name", ["gynescan", "fourier", "otsu-contour", "at a spacing"])
def test_no_workflow_sees_the_padding(name, gpu):
    segmenter, features = None, FeatureSettings(texture={}, context={}, spacing_mm=0.7, wiener=3)
    if name != "at a spacing":
        workflow = ovgpu.load_workflow(name)
        features = workflow.features.model_copy(update={"most_planes": 2})
        segmenter = workflow.segmenter and make_segmenter(workflow.segmenter, {})
    analysis, subjects = Analysis(segmenter, features), mixed_subjects()[:5]
    together, on_gpu = (analysis(Wave(subjects, backend)) for backend in (CPU, gpu))
    for subject, ours, theirs in zip(subjects, together, on_gpu, strict=True):
        assert_same(ours, *analysis(Wave([subject], CPU)))
        assert_same(theirs, ours, tolerance=1e-5)


@given(st.lists(st.tuples(*[st.integers(1, 12)] * 3), max_size=30))
def test_waves_keep_the_order_and_the_budget(shapes):
    subjects = [Subject(ovgpu.Scan(np.zeros(shape, np.uint8), "cine")) for shape in shapes]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(budget.WAVE_VOXELS, "cpu", 1000)
        waves = list(waves_of(subjects, CPU))
    assert [subject for wave in waves for subject in wave.subjects] == subjects
    assert all(len(wave) == 1 or np.prod(wave.shape) <= 1000 for wave in waves)


def test_the_gpu_route_gives_the_cpu_result(run, gpu):
    subjects = mixed_subjects()
    for got, expected in zip(run(*subjects, device="gpu"), run(*subjects), strict=True):
        assert_same(got, expected, tolerance=1e-5)


def test_the_gpu_route_takes_slabs(run, gpu, monkeypatch):
    monkeypatch.setitem(budget.SLAB_VOXELS, "gpu", 6 * SHAPE[1] * SHAPE[2])
    subject = Subject(LESION.scan, LESION.mask)
    assert_same(*run(subject, device="gpu"), *run(subject), tolerance=1e-5)


def test_features_of_a_mask_are_those_of_texture_features():
    settings = FeatureSettings(texture={"levels": 16, "volume": True}, least_share=0)
    pixels = np.random.default_rng(0).integers(60, 140, SHAPE, dtype=np.uint8)
    ((finding,),) = Analysis(features=settings)(wave_of(ovgpu.Scan(pixels, "volume"), LESION.mask))

    assert finding.planes.tolist() == np.flatnonzero(LESION.mask.any(axis=(1, 2))).tolist()
    flat = ovgpu.texture_features(pixels, LESION.mask, levels=16)
    solid = ovgpu.texture_features(pixels, LESION.mask, levels=16, per_plane=False)
    for name, values in zip(finding.names, finding.values.T, strict=True):
        expected = solid[name[:-3]][0] if name.endswith("_3d") else flat[name][finding.planes]
        np.testing.assert_array_equal(values, expected, name)


def test_planes_are_chosen_as_the_workflow_says():
    areas = np.array([0, 1, 50, 80, 100, 90, 60, 19, 0])

    def chosen(**settings):
        return choose_planes(areas, FeatureSettings(texture={}, **settings)).tolist()

    assert chosen() == [2, 3, 4, 5, 6]
    assert chosen(least_share=0) == [1, 2, 3, 4, 5, 6, 7]
    assert chosen(middle_planes=3) == [3, 4, 5]
    assert chosen(most_planes=2) == [3, 5]


@given(st.lists(st.integers(0, 500), min_size=1, max_size=40), st.integers(1, 9))
def test_chosen_planes_are_distinct_and_never_empty_ones(areas, most):
    planes = choose_planes(np.array(areas), FeatureSettings(texture={}, most_planes=most))
    assert (np.diff(planes) > 0).all()
    assert all(areas[plane] for plane in planes)
    assert bool(any(areas)) <= len(planes) <= most


def test_dice_counted_by_hand():
    ours, truth = np.array([[[1, 1, 1, 0]]], bool), np.array([[[0, 0, 1, 1]]], bool)
    assert dice(overlap(ours, truth)) == 2 / 5
    assert dice(overlap(ours & False, truth)) == 0
    assert dice(overlap(ours & False, truth & False)) == 1
