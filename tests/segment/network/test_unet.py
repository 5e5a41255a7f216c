import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovgpu
from ovgpu import OvgpuError
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.segment.network.grids import FAN, GREY, SIDE
from ovgpu.segment.settings import UnetSettings
from ovgpu.segment.training import fit_segmenter
from tests.support.cohorts import INLINE, SHAPE

QUICK = """
extends = "unet"
segmenter.steps = 100
features.most_planes = 3
learn.classifiers = [{ kind = "svm", C = 1.0 }]
"""


def disc_plane(radius=24):
    """Grey, fan and truth of a dark disc in bright tissue."""
    rows, columns = np.ogrid[:SIDE, :SIDE]
    disc = np.hypot(rows - 56, columns - 70) < radius
    return np.array([np.where(disc, 5, 150), np.full_like(disc, 255, int), disc * 255], np.uint8)


@pytest.fixture(scope="module")
def model(phantoms, tmp_path_factory):
    workflow = tmp_path_factory.mktemp("unet") / "quick.toml"
    workflow.write_text(QUICK)
    out = workflow.with_suffix(".ovgpu")
    return ovgpu.train(phantoms, out, workflow=workflow, options=INLINE).model


def test_the_workflow_is_default_with_another_segmenter():
    unet, default = ovgpu.load_workflow("unet"), ovgpu.load_workflow("default")
    assert (unet.segmenter.kind, unet.features, unet.learn) == (
        "unet",
        default.features,
        default.learn,
    )


def test_unseen_lesions_are_outlined_and_classified(model):
    dices = []
    for seed in range(100, 106):
        phantom = lesion_phantom(seed, shape=SHAPE)
        result = model.score(phantom.scan, device="cpu")
        both = (result.mask & phantom.mask).sum()
        dices.append(2 * both / (result.mask.sum() + phantom.mask.sum()))
        assert result.status == "no_lesion" or result.prediction in ("benign", "malignant")
    assert np.median(dices) > 0.75


def test_even_speckle_is_no_lesion(model):
    pixels = np.random.default_rng(0).integers(60, 140, (4, 200, 240), np.uint8)
    assert model.score(ovgpu.Scan(pixels, "volume"), device="cpu").status == "no_lesion"


def test_the_seed_alone_decides_the_network():
    import torch

    def fit(seed):
        examples = [disc_plane(radius)[None] for radius in (10, 30)]
        return fit_segmenter(UnetSettings(steps=3), examples, seed=seed)["onnx"].tobytes()

    first = fit(1)
    state = torch.manual_seed(99).get_state()
    assert fit(1) == first != fit(2)
    assert torch.equal(torch.get_rng_state(), state)


def test_views_keep_the_truth_on_the_lesion():
    from ovgpu.segment.network.views import draw_views

    grey, truth = draw_views([disc_plane()[None]], 200, np.random.default_rng(0), "cpu")
    grey, truth = grey[:, :, ::2, ::2].numpy(), truth.numpy()
    assert 0 <= grey.min() < grey.max() <= 1
    assert (grey[truth > 0.9] < 0.15).mean() > 0.97
    assert 0 < (truth.max(axis=(1, 2, 3)) == 0).sum() < 40


@given(st.integers(0, 200), st.integers(0, 99))
def test_a_removed_lesion_leaves_only_tissue_within_the_fan(radius, seed):
    from ovgpu.segment.network.views import TRUTH, remove_lesion

    plane = disc_plane(radius)
    plane[:, :, :10] = 0
    no_tissue = plane[GREY].max() < 150
    remove_lesion(plane, np.random.default_rng(seed))
    assert not plane[TRUTH].any()
    assert not plane[GREY][plane[FAN] == 0].any()
    assert no_tissue or (plane[GREY][plane[FAN] > 0] >= 149).all()


def test_a_missing_extra_is_reported_before_any_scan_is_read(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    (tmp_path / "manifest.csv").write_text("path,mask\nabsent.png,absent-mask.png\n")
    with pytest.raises(OvgpuError, match=r"pip install '\.\[unet-train\]'"):
        ovgpu.train(
            tmp_path / "manifest.csv", tmp_path / "m.ovgpu", workflow="unet", options=INLINE
        )


def test_asking_for_a_gpu_that_pytorch_lacks_is_an_error(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(OvgpuError, match="PyTorch finds no GPU"):
        fit_segmenter(UnetSettings(), [disc_plane()[None]], device="gpu")
