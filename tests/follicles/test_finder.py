import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ovgpu.backend import to_host
from ovgpu.follicles.finder import find_follicles
from ovgpu.follicles.measure import measure, tidy
from ovgpu.phantom.ovary import ovary_phantom
from ovgpu.scan import Scan
from tests.support.spheres import ball, crowded_ovary, speckled
from tests.support.waves import search_of

SPACING = (0.6, 0.3, 0.4)
BOTH = pytest.mark.parametrize("planes", [1, 40], ids=["section", "volume"])


def solid(planes, row, column, radii):
    return ball((planes, 110, 100), SPACING, ((planes - 1) * 0.3, row, column), radii)


def drawn(planes, *solids, tissue=130, fluid=0):
    pixels = np.full((planes, 110, 100), tissue, np.uint8)
    for row, column, radii in solids:
        pixels[solid(planes, row, column, radii)] = fluid
    return pixels


def sizes(pixels, ovary=None, spacing=SPACING):
    search = search_of(Scan(pixels, "volume" if len(pixels) > 1 else "image", spacing), ovary)
    return measure(search.labels(slice(None)), search.spacing_mm, flat=search.flat)


@BOTH
@pytest.mark.parametrize(("tissue", "fluid"), [(130, 0), (25, 4), (250, 60), (130, 70)])
def test_spheres_of_every_size_are_measured_at_any_gain(planes, tissue, fluid):
    solids = (15, 13, 9), (7, 31, 4), (17, 31, 2.5), (26, 31, 1.5)
    found = sizes(drawn(planes, *solids, tissue=tissue, fluid=fluid))
    assert found.diameter == pytest.approx([18, 8, 5, 3], abs=0.25)


@BOTH
def test_a_chain_of_overlapping_follicles_is_split(planes):
    found = sizes(drawn(planes, *((16, 8 + 5.2 * i, 3) for i in range(5))))
    assert found.diameter == pytest.approx([6] * 5, abs=0.3)


@BOTH
def test_an_ellipsoid_stays_one_follicle(planes):
    (axes,) = sizes(drawn(planes, (16, 20, (2.5, 2.5, 5)))).axes
    assert axes[:2] == pytest.approx([10, 5], abs=0.4)


@BOTH
def test_a_vessel_a_shadow_and_the_black_beyond_the_fan_are_no_follicles(planes):
    pixels = drawn(planes, (5, 20, (2, 2, 900)), (18, 22, 3))
    pixels[solid(planes, 0, 9, (2, 900, 2)) & (np.arange(110) > 45)[:, None]] = 15
    pixels[solid(planes, 33, 40, (900, 9, 9))] = 0
    assert sizes(pixels).diameter == pytest.approx([6], abs=0.25)


def test_a_vessel_across_the_planes_is_rejected_though_each_section_is_round():
    assert not sizes(drawn(40, (16, 20, (900, 2.5, 2.5)))).size.size


@BOTH
@pytest.mark.parametrize("masked", [False, True])
def test_a_dim_ovary_is_not_itself_a_follicle(planes, masked):
    ovary = solid(planes, 16, 20, 10) if masked else None
    pixels = drawn(planes, (16, 20, 10), fluid=70)
    assert not sizes(pixels, ovary).size.size
    pixels[solid(planes, 16, 17, 3)] = 5
    assert sizes(pixels, ovary).diameter == pytest.approx([6], abs=0.25)


@BOTH
def test_only_follicles_in_the_mask_are_found(planes):
    found = sizes(drawn(planes, (16, 10, 3), (16, 28, 2)), solid(planes, 16, 28, 8))
    assert found.diameter == pytest.approx([4], abs=0.25)


def test_a_caliper_line_does_not_cut_a_follicle():
    echo = drawn(1, (16, 20, 6), tissue=100, fluid=5) / 100
    pixels = speckled(echo, np.array(SPACING), np.random.default_rng(0), decibels=50) // 2
    pixels[0, 53, 20:80] = 255
    assert sizes(pixels).diameter == pytest.approx([12], abs=0.6)


@BOTH
def test_doppler_colour_is_no_follicle_however_dark(planes):
    pixels = drawn(planes, (16, 10, 4), (16, 28, 3), fluid=20)
    kind, valid = "volume" if planes > 1 else "image", ~solid(planes, 16, 10, 4.5)
    labels = search_of(Scan(pixels, kind, SPACING, valid), pixels > 0).labels(slice(None))
    assert labels.max() == 1
    assert labels[planes // 2, 53, 70] == 1


def test_sharp_speckle_is_not_mistaken_for_writing():
    speckle = np.random.default_rng(0).rayleigh(0.8, (1, 110, 100))
    pixels = np.clip(drawn(1, (16, 20, 4), fluid=8) * speckle, 0, 255).astype(np.uint8)
    assert sizes(pixels).diameter == pytest.approx([8], abs=0.4)


@pytest.mark.parametrize("decibels", [None, 50])
def test_speckle_alone_holds_no_follicle(decibels):
    echo, rng = np.ones((40, 110, 100), np.float32), np.random.default_rng(1)
    assert not sizes(speckled(echo, np.array(SPACING), rng, decibels=decibels)).size.size


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([None, 50]))
def test_the_count_in_a_crowded_speckled_ovary_is_within_two(seed, decibels):
    rng, spacing = np.random.default_rng(seed), (0.6, 0.4, 0.5)
    echo, ovary, _, diameters = crowded_ovary(rng, (56, 110, 90), spacing, 20)
    pixels = speckled(echo, np.array(spacing), rng, grain_mm=0.2, decibels=decibels)
    assert abs(len(sizes(pixels, ovary, spacing).size) - len(diameters)) <= 2


def test_sections_in_one_stack_do_not_affect_each_other():
    stack = np.concatenate([ovary_phantom(s, shape=(1, 128, 128)).scan.pixels for s in range(3)])
    spacing, everywhere = np.array([1, 0.47, 0.55]), np.ones(stack.shape, bool)
    together = find_follicles(stack, everywhere, spacing, flat=True)
    assert together.any()
    for i in range(3):
        alone = find_follicles(stack[i : i + 1], everywhere[:1], spacing, flat=True)
        assert np.array_equal(tidy(together[i : i + 1]), tidy(alone))


@pytest.mark.parametrize("shape", [(1, 128, 144), (40, 80, 88)])
@pytest.mark.parametrize("masked", [False, True])
def test_the_gpu_finds_the_same_follicles(gpu, shape, masked):
    phantom = ovary_phantom(1, shape=shape, follicles=8)
    ovary = phantom.mask if masked else None
    on_cpu, on_gpu = (search_of(phantom.scan, ovary, d).labels(slice(None)) for d in ("cpu", "gpu"))
    assert on_cpu.max() == on_gpu.max() >= 6
    # Sums of floats may round differently at a wall.
    assert ((on_cpu > 0) != (on_gpu > 0)).sum() <= 0.002 * (on_cpu > 0).sum()


def test_the_gpu_finds_nothing_in_a_flat_stack(gpu):
    pixels = gpu.xp.asarray(drawn(4))
    assert not to_host(find_follicles(pixels, pixels > 0, np.array(SPACING), flat=False)).any()
