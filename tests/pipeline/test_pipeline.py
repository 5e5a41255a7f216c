from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovgpu
from ovgpu.backend import to_host
from ovgpu.features.settings import FeatureSettings
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.pipeline import Subject, analyse, slabs
from ovgpu.pipeline.agreement import dice, overlap
from ovgpu.pipeline.describe import choose_planes
from tests.support.cohorts import SHAPE

LESION = lesion_phantom(89, shape=SHAPE)


@pytest.fixture
def run(model_file):
    model = ovgpu.load_model(model_file)
    features = model.workflow.features
    texture = features.texture.model_copy(update={"volume": True})
    features = features.model_copy(update={"texture": texture})

    def run(*subjects, device="cpu"):
        return analyse(subjects, device, segmenter=model.segmenter, features=features, measure=True)

    return run


def assert_same(got, expected, tolerance=0):
    assert not expected.is_empty
    np.testing.assert_array_equal(to_host(got.mask), expected.mask)
    assert got.names == expected.names
    np.testing.assert_allclose(got.values, expected.values, rtol=tolerance, atol=tolerance)
    assert got.measurements == expected.measurements


@pytest.mark.parametrize("mask", [None, LESION.mask], ids=["automatic", "given"])
@pytest.mark.parametrize("planes", [1, 2, 7])
def test_slabs_give_the_result_of_the_whole_volume(run, monkeypatch, mask, planes):
    (whole,) = run(Subject(LESION.scan, mask))
    monkeypatch.setitem(slabs.SLAB_VOXELS, "cpu", planes * SHAPE[1] * SHAPE[2])
    assert_same(*run(Subject(LESION.scan, mask)), whole)


def test_a_result_does_not_depend_on_its_neighbours(run):
    image, twin = lesion_phantom(3, shape=(1, 70, 50)), lesion_phantom(4, shape=SHAPE)
    subjects = [
        Subject(twin.scan, twin.mask),
        Subject(image.scan, image.mask),
        Subject(LESION.scan),
    ]
    for subject, together in zip(subjects, run(*subjects), strict=True):
        assert_same(together, *run(subject))


def test_the_gpu_route_gives_the_cpu_result(run, gpu):
    subjects = Subject(LESION.scan), Subject(LESION.scan, LESION.mask)
    for got, expected in zip(run(*subjects, device="gpu"), run(*subjects), strict=True):
        assert_same(got, expected, tolerance=1e-5)


def test_the_gpu_route_takes_slabs(run, gpu, monkeypatch):
    monkeypatch.setitem(slabs.SLAB_VOXELS, "gpu", 6 * SHAPE[1] * SHAPE[2])
    subject = Subject(LESION.scan, LESION.mask)
    assert_same(*run(subject, device="gpu"), *run(subject), tolerance=1e-5)


def test_launches_and_transfers_do_not_grow_with_the_planes(run, traffic):
    def counted(repeats):
        pixels = LESION.scan.pixels[3:7].repeat(repeats, axis=0)
        traffic.clear()
        (finding,) = run(Subject(replace(LESION.scan, pixels=pixels, valid=None)), device="gpu")
        assert len(finding.planes) == 3
        return dict(traffic)

    counted(1)  # puts the model on the device
    few, many = counted(2), counted(6)
    assert many == few
    assert few["launches"] > 100


def test_features_of_a_mask_are_those_of_texture_features():
    settings = FeatureSettings(texture={"levels": 16, "volume": True}, least_share=0)
    pixels = np.random.default_rng(0).integers(60, 140, SHAPE, dtype=np.uint8)
    subject = Subject(ovgpu.Scan(pixels, "volume"), LESION.mask)
    (finding,) = analyse([subject], "cpu", segmenter=None, features=settings)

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
