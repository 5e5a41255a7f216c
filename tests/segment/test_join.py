import numpy as np
import pytest

from ovgpu.backend import CPU, to_host
from ovgpu.segment.base import Cases, Layout
from ovgpu.segment.join import join_beliefs

PLANES, ROWS, COLUMNS = np.ogrid[:30, :64, :64]


def ball(plane, row, column, radius):
    return (PLANES - plane) ** 2 + (ROWS - row) ** 2 + (COLUMNS - column) ** 2 < radius**2


LARGE, SMALL = ball(12, 20, 20, 9), ball(20, 45, 45, 6)


def lesions(evidence, seed=None, kind="volume", usual_doubt=0):
    grey = np.where(LARGE | SMALL, 20, 120).astype(np.uint8)[: len(evidence)]
    shape = (len(evidence), 128, 192)
    cases = Cases([Layout(kind, shape, seed)], CPU)
    found, _ = join_beliefs(evidence.astype(np.uint8), grey, grey > 0, cases, 0.4, usual_doubt)
    return found.reshape(-1, *evidence.shape) > 127


def joined(*arguments, **options):
    (only,) = lesions(*arguments, **options)
    return only


def test_a_second_lesion_is_kept_if_the_segmenter_is_sure_of_it():
    large, small = lesions(250 * (LARGE | SMALL))
    assert (large != LARGE).sum() < 0.02 * LARGE.sum()
    assert (small != SMALL).sum() < 0.05 * SMALL.sum()


def test_an_island_in_a_lesion_is_no_second_lesion():
    outer = ball(12, 30, 30, 20)[12:13]
    large, island = lesions(
        250 * (outer & ~ball(12, 30, 30, 12)[12:13] | ball(12, 30, 30, 8)[12:13])
    )
    assert (large == outer).all()
    assert not island.any()


def test_a_lesion_is_solid_and_a_doubtful_second_one_is_left_out():
    evidence = 250 * LARGE + 100 * SMALL
    evidence[10:15, 19:22, 19:22] = 0
    assert (joined(evidence) != LARGE).sum() < 0.02 * LARGE.sum()


def test_a_plane_that_was_missed_does_not_cut_the_lesion():
    evidence = 250 * LARGE
    evidence[12] = 0
    assert joined(evidence)[5:20, 20, 20].all()


def test_a_vessel_that_touches_the_lesion_is_cut_off():
    vessel = (abs(PLANES - 12) < 3) & (abs(ROWS - 20) < 2) & (COLUMNS > 20)
    lesion = joined(250 * (LARGE | vessel))
    assert lesion[LARGE].mean() > 0.99
    assert not lesion[:, :, 34:].any()


def test_a_sure_guess_in_one_plane_is_no_lesion():
    assert not joined(255 * LARGE * (PLANES == 12)).any()


@pytest.mark.parametrize(("belief", "found"), [(90, False), (120, True)])
def test_an_image_is_outlined_from_the_presence_up(belief, found):
    np.testing.assert_array_equal(joined(belief * LARGE[12:13], kind="image"), found & LARGE[12:13])


@pytest.mark.parametrize("evidence", [LARGE | SMALL, LARGE], ids=["seen", "unseen"])
def test_a_seed_picks_or_grows_its_own_lesion(evidence):
    assert (joined(250 * evidence, seed=(20, 90, 135)) != SMALL).sum() < 0.1 * SMALL.sum()


def test_a_volume_is_not_held_to_more_than_the_segmenter_gives_true_lesions():
    assert not joined(180 * LARGE).any()
    assert joined(180 * LARGE, usual_doubt=0.2).sum() > 0.8 * LARGE.sum()
    assert not joined(80 * LARGE, usual_doubt=1).any()


def test_cases_in_one_stack_are_joined_as_each_is_alone(gpu):
    vessel = (abs(PLANES - 12) < 3) & (abs(ROWS - 20) < 2) & (COLUMNS > 20)
    scans = [
        (250 * (LARGE | vessel)[:14], "volume", None),  # Its lesion ends where the next one starts.
        (250 * (LARGE | SMALL)[12:], "cine", None),
        (90 * LARGE[12:13], "image", None),
        (250 * LARGE, "volume", (20, 90, 135)),
        (250 * (LARGE | SMALL), "volume", (20, 90, 135)),
    ]
    evidence = np.concatenate([scan[0] for scan in scans]).astype(np.uint8)
    grey = np.concatenate([np.where(LARGE | SMALL, 20, 120)[: len(s[0])] for s in scans])
    layouts = [Layout(kind, (len(planes), 128, 192), seed) for planes, kind, seed in scans]
    alone = np.concatenate(
        [one for planes, kind, seed in scans for one in lesions(planes, seed, kind)]
    )
    for backend in (CPU, gpu):
        stacks = map(backend.xp.asarray, (evidence, grey.astype(np.uint8), grey > 0))
        together, owners = join_beliefs(*stacks, Cases(layouts, backend), 0.4, 0)
        np.testing.assert_array_equal(to_host(together) > 127, alone)
        assert owners.tolist() == [0, 1, 1, 2, 3, 4]


def test_a_volume_in_the_wave_leaves_a_cine_as_it_is():
    # A ring closes round a second object for some frames, and so cuts it in two.
    cine = np.zeros((30, 64, 64), np.uint8)
    cine[10:20, 8:56, 8:56], cine[10:20, 20:44, 20:44], cine[:, 26:38, 26:38] = 250, 0, 250
    wave = np.concatenate([cine, np.zeros((5, 64, 64), np.uint8)])
    layouts = [Layout("cine", cine.shape), Layout("volume", (5, 64, 64))]
    alone, _ = join_beliefs(cine, cine, cine >= 0, Cases(layouts[:1], CPU), 0.4, 0.1)
    shared, _ = join_beliefs(wave, wave, wave >= 0, Cases(layouts, CPU), 0.4, 0.1)
    assert len(alone) == 60
    assert (shared[:60] == alone).all()
