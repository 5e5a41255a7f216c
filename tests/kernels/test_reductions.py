"""The kernels that reduce a wave, each against NumPy or SciPy, on both devices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from ovgpu.backend import CPU, to_host
from ovgpu.backend.transfer import download
from ovgpu.kernels.fields import derivative, gaussian, weighted_moments
from ovgpu.kernels.gain import scale_planes
from ovgpu.kernels.groups import Groups
from ovgpu.kernels.masks import dilate_by, pack_boxes
from ovgpu.kernels.tallies import object_extents, plane_extents, plane_histograms


def blobs(random, shape):
    """Its first plane is empty."""
    mask = random.random(shape) < 0.3
    mask[0] = False
    return mask


def box_of(mask):
    rows, columns = np.nonzero(mask)[-2:]
    return [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1] if rows.size else [0] * 4


def check_groups(backend, random, shape):
    counts = random.integers(1, 5, shape[0])
    values, starts = random.normal(size=(counts.sum(), *shape[1:])), counts.cumsum() - counts
    groups, on_device = Groups(counts, backend), backend.xp.asarray(values)
    np.testing.assert_allclose(to_host(groups.sum(on_device)), np.add.reduceat(values, starts))
    largest = np.maximum.reduceat(values, starts)
    np.testing.assert_array_equal(
        to_host(groups.repeat(groups.max(on_device))), largest.repeat(counts, 0)
    )


def check_planes(backend, random, shape):
    mask = blobs(random, shape)
    found = np.transpose([*map(to_host, plane_extents(backend.xp.asarray(mask)))])
    assert found.tolist() == [[plane.sum(), *box_of(plane)] for plane in mask]


def check_objects(backend, random, shape):
    labels, count = ndimage.label(blobs(random, shape))
    weight = random.integers(0, 256, shape, np.uint8)
    extents, plane = object_extents(backend.xp.asarray(labels), count, backend.xp.asarray(weight))
    found = np.transpose([*map(to_host, (*extents, plane))])
    objects = (labels == number for number in range(1, count + 1))
    assert found[1:].tolist() == [
        [weight[o].sum(), *box_of(o), o.nonzero()[0].max()] for o in objects
    ]
    assert found[0, 0] == 0


def check_histograms(backend, random, shape):
    values, weight = random.integers(0, 256, (2, *shape), np.uint8)
    found = plane_histograms(backend.xp.asarray(values), backend.xp.asarray(weight))
    expected = [np.bincount(v.ravel(), w.ravel(), 256) for v, w in zip(values, weight, strict=True)]
    np.testing.assert_array_equal(to_host(found), expected)


def check_dilation(backend, random, shape):
    mask, radii = random.random(shape) < 0.03, random.integers(0, 9, shape[0])
    found = dilate_by(backend.xp.asarray(mask), backend.xp.asarray(radii))
    expected = [ndimage.maximum_filter(m, 2 * r + 1) for m, r in zip(mask, radii, strict=True)]
    np.testing.assert_array_equal(to_host(found), expected)


def check_gain(backend, random, shape):
    values, factors = random.integers(0, 256, shape, np.uint8), random.integers(1, 32, shape[0]) / 8
    found = scale_planes(backend.xp.asarray(values), backend.xp.asarray(factors))
    expected = np.floor(values * factors[:, None, None] + 0.5).clip(0, 255)
    np.testing.assert_array_equal(to_host(found), expected)


def check_packing(backend, random, shape):
    mask, corners = blobs(random, shape), random.integers(0, shape[1:], (shape[0], 2))
    boxes = np.c_[corners, random.integers(1, shape[1:] - corners + 1)]
    cuts = (m[t : t + h, x : x + w] for m, (t, x, h, w) in zip(mask, boxes, strict=True))
    bits = [np.pad(cut, ((0, 0), (0, -cut.shape[1] % 8))).ravel() for cut in cuts]
    found = np.unpackbits(to_host(pack_boxes(backend.xp.asarray(mask), boxes)))
    np.testing.assert_array_equal(found, np.concatenate(bits))


def check_derivatives(backend, random, shape):
    field = random.normal(size=(2, *np.add(shape, 1)))
    for axis in (1, 2, 3):
        found = to_host(derivative(backend.xp.asarray(field), axis))
        np.testing.assert_array_equal(found, np.gradient(field, axis=axis))


def check_gaussian(backend, random, shape):
    sigma = random.uniform(0.3, 6)
    for axes in ((1, 2), (1, 2, 3)):
        field = random.normal(size=(shape[0], *[min(shape[1], 20)] * len(axes)))
        expected = ndimage.gaussian_filter(field, sigma, mode="constant", axes=axes)
        found = to_host(gaussian(backend.xp.asarray(field), sigma))
        np.testing.assert_allclose(found, expected, atol=1e-14)


def check_moments(backend, random, shape):
    values, weights = random.normal(size=(shape[0], 2, *shape[1:])), random.random(shape) + 0.1
    weights[0] = 0
    found = np.array([*map(to_host, weighted_moments(*map(backend.xp.asarray, (values, weights))))])
    assert np.isnan(found[:, 0]).all()
    for plane, field in np.ndindex(shape[0] - 1, 2):
        value, weight = values[plane + 1, field].ravel(), weights[plane + 1].ravel()
        expected = np.average(value, weights=weight), np.cov(value, aweights=weight, ddof=0) ** 0.5
        np.testing.assert_allclose(found[:, plane + 1, field], expected, atol=1e-12)


def check_download(backend, random, shape):
    arrays = [random.integers(0, 2, shape).astype(kind) for kind in ("u1", "f8", "?", "i4")]
    on_device = [backend.xp.asarray(array).T for array in arrays]
    for found, array in zip(download(on_device), arrays, strict=True):
        np.testing.assert_array_equal(found, array.T, strict=True)
        assert found.flags.aligned


CHECKS = [function for name, function in globals().items() if name.startswith("check_")]


@pytest.mark.parametrize("check", CHECKS)
@given(seed=st.integers(0, 999), shape=st.tuples(st.integers(1, 4), *[st.integers(1, 20)] * 2))
def test_on_the_cpu(check, seed, shape):
    check(CPU, np.random.default_rng(seed), shape)


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
@pytest.mark.parametrize("check", CHECKS)
def test_on_the_gpu(gpu, check):
    for shape in ((3, 61, 71), (2, 1, 1)):
        check(gpu, np.random.default_rng(0), shape)
