import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovgpu
from ovgpu import OvgpuError
from ovgpu.backend import to_host
from ovgpu.backend.onnx import runtime
from ovgpu.io.scans import write_scan
from ovgpu.kernels.cells import whole_planes
from ovgpu.preprocess.view import View, field_of_view
from ovgpu.segment.build import make_segmenter
from ovgpu.segment.network.grids import FAN, GREY, network_grids
from ovgpu.segment.network.segmenter import network_arrays
from ovgpu.segment.settings import UnetSettings
from tests.support.cohorts import INLINE, write_rows
from tests.support.networks import darker_than, graph, install_cuda_provider

HALVE = ("AveragePool", {"kernel_shape": (2, 2), "strides": (2, 2)})
ONE_CHANNEL = ("ReduceMean", {"axes": [1]})


def segmenter_of(content):
    return make_segmenter(UnetSettings(), network_arrays(content))


def box_scan(planes=6):
    """Speckle of 100 to 160 with a dark box, and a smaller one apart; and the larger's mask."""
    pixels = np.random.default_rng(0).integers(100, 161, (planes, 64, 96), np.uint8)
    box = np.zeros(pixels.shape, bool)
    box[:, 16:40, 24:60] = True
    pixels[box] -= 95
    pixels[:, 48:56, 72:84] -= 95
    return pixels, box


def outline(segmenter, pixels):
    return segmenter.segment(pixels, field_of_view(pixels), kind="volume")


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def project(folder, content):
    """A workflow that names a network beside it, and a manifest of one scan."""
    (folder / "nets").mkdir(parents=True, exist_ok=True)
    (folder / "nets" / "mine.onnx").write_bytes(content)
    workflow = folder / "mine.toml"
    workflow.write_text('extends = "unet"\n[segmenter]\nkind = "onnx"\npath = "nets/mine.onnx"')
    write_scan(folder / "a.nii", ovgpu.Scan(box_scan()[0], "volume", (0.5, 0.5, 0.5)))
    return write_rows(folder / "manifest.csv", [{"path": "a.nii"}]), workflow


@pytest.mark.parametrize(
    ("before", "shape"),
    [
        ((), ("planes", 1, 32, 32)),
        ((), (1, 1, 128, 128)),
        ((HALVE,), (None, 1, 64, 64)),
        ((ONE_CHANNEL,), ("planes", 3, 32, 32)),
    ],
)
def test_any_network_under_the_contract_outlines_both_lesions(before, shape):
    pixels, box = box_scan()
    box[:, 48:56, 72:84] = True
    mask = outline(segmenter_of(darker_than(82, *before, shape=shape)), pixels)
    assert dice(mask, box) > 0.97
    assert mask[:, 49:55, 73:83].all()


def test_nothing_is_outlined_in_plain_tissue_or_the_black_around_it():
    pixels = np.zeros((3, 64, 96), np.uint8)
    pixels[:, :, 24:72] = np.random.default_rng(0).integers(100, 161, (3, 64, 48))
    segmenter = segmenter_of(darker_than(50))
    assert not outline(segmenter, pixels).any()
    assert not outline(segmenter, pixels * 0).any()


def test_the_network_gets_grey_values_from_0_to_1():
    grids = np.full((4, 2, 32, 32), 255, np.uint8)
    grids[:, GREY] = np.array([0, 1, 200, 255])[:, None, None]
    evidence = segmenter_of(graph(("Identity",)).SerializeToString()).detect(grids)
    np.testing.assert_array_equal(evidence, grids[:, GREY])


@given(st.integers(16, 70), st.integers(0, 50), st.integers(0, 80), st.integers(1, 30))
def test_what_is_not_clean_leaves_no_trace_in_even_tissue(side, top, left, size):
    pixels = np.full((1, 64, 96), 90, np.uint8)
    pixels[:, top : top + size, left : left + size] = 255
    grids = network_grids(pixels, View(pixels > 0, pixels < 255, whole_planes(pixels)), side)
    assert grids.shape == (1, 2, side, side)
    assert (grids[:, GREY] == 90).all()
    assert grids[:, FAN].all()


@pytest.mark.parametrize(
    ("steps", "keywords", "complaint"),
    [
        ([("Sub", 0.5)], {}, "end it with a sigmoid"),
        ([("Div", 0)], {}, "probabilities from 0 to 1"),
        ([("Sigmoid",)], {"shape": ("n", 1, "h", "w")}, "input is any x 1 x any x any"),
        ([("Sigmoid",)], {"shape": ("n", 32, 32, 1)}, "input is any x 32 x 32 x 1"),
        ([("Sigmoid",)], {"shape": (8, 1, 32, 32)}, "planes 1 or any"),
        ([("Sigmoid",)], {"shape": (1, 1, 10**5, 10**5)}, "16 to 512"),
        ([("Sigmoid",)], {"shape": (1, 3, 32, 32)}, "output for a plane is 3 x 32 x 32"),
        ([("GlobalAveragePool",)], {}, "output for a plane is 1 x 1 x 1"),
        ([("ReduceMax", {"keepdims": 0})], {}, "for each plane"),
        ([("Identity",)], {"dtype": "UINT8"}, "one float32 input"),
        ([("Relu",), ("Sigmoid",)], {"outputs": 2}, "one float32 output"),
        ([("Mine", {"domain": "org.example"})], {}, "cannot run the network .*Mine"),
    ],
)
def test_a_broken_contract_is_named_with_the_file(tmp_path, steps, keywords, complaint):
    manifest, workflow = project(tmp_path, graph(*steps, **keywords).SerializeToString())
    with pytest.raises(OvgpuError, match=f"mine.onnx: .*{complaint}"):
        ovgpu.train(manifest, tmp_path / "m.ovgpu", workflow=workflow, options=INLINE)
    assert not (tmp_path / "m.ovgpu").exists()


@given(st.integers(0, 150))
def test_a_truncated_network_is_refused(length):
    with pytest.raises(OvgpuError, match="cannot run the network"):
        segmenter_of(darker_than(82)[:length])


@pytest.mark.parametrize("location", ["w.bin", "{0}/w.bin", "../..{0}/w.bin"])
def test_a_network_cannot_read_another_file(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    np.float32([1]).tofile("w.bin")
    model = graph(("Mul", [1]))
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value=location.format(tmp_path))
    with pytest.raises(OvgpuError, match="weights lie in another file"):
        segmenter_of(model.SerializeToString())


def test_a_users_network_travels_inside_the_model(tmp_path):
    manifest, workflow = project(tmp_path / "private", darker_than(82))
    model = tmp_path / "m.ovgpu"
    ovgpu.train(manifest, model, workflow=workflow, options=INLINE)
    (tmp_path / "private" / "nets" / "mine.onnx").unlink()
    assert b"private" not in model.read_bytes()
    (row,) = ovgpu.score(manifest, model, tmp_path / "out", options=INLINE).rows
    assert row["volume_ml"] == pytest.approx(3 * 12 * 18 / 1000, rel=0.05)
    with pytest.raises(OvgpuError, match=r"mine\.onnx: no such file"):
        ovgpu.train(manifest, model, workflow=workflow, options=INLINE)


def test_features_are_computed_again_when_the_network_changes(tmp_path):
    for level, status in ((82, "ok"), (-20, "no_lesion")):
        manifest, workflow = project(tmp_path, darker_than(level))
        run = ovgpu.extract_features(manifest, tmp_path / "out", workflow=workflow, options=INLINE)
        assert run.rows[0]["status"] == status


def test_scoring_imports_only_the_runtime_and_turns_its_telemetry_off(tmp_path):
    manifest, workflow = project(tmp_path, darker_than(82))
    ovgpu.train(manifest, tmp_path / "m.ovgpu", workflow=workflow, options=INLINE)
    program = """
import os, sys
import ovgpu, ovgpu.commands.score
assert "onnxruntime" not in sys.modules
print(ovgpu.load_model("m.ovgpu").score(ovgpu.read_scan("a.nii"), device="cpu").status)
print(os.environ["ORT_DISABLE_TELEMETRY"])
assert not {"torch", "onnx"} & set(sys.modules)
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=clean)
    assert said.split() == [b"ok", b"1"]


def test_a_missing_runtime_gets_the_install_command(monkeypatch):
    content = darker_than(82)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(OvgpuError, match=r"pip install '\.\[unet\]'"):
        segmenter_of(content)


@pytest.mark.parametrize(("planes", "batch"), [("any", 4), (1, 1)])
def test_planes_stay_on_the_device_in_batches_of_one_size(gpu, traffic, monkeypatch, planes, batch):
    bound = install_cuda_provider(monkeypatch, gpu)
    monkeypatch.setattr("ovgpu.budget.NETWORK_BATCH_VALUES", 4 * 64 * 64)
    segmenter = segmenter_of(darker_than(82, HALVE, shape=(planes, 1, 64, 64)))
    pixels, _ = box_scan(planes=5)
    grids = segmenter.to_grid(pixels, field_of_view(pixels))
    on_device = gpu.xp.asarray(grids)
    traffic.clear()
    evidence = segmenter.detect(on_device)
    assert traffic["downloads"] == 1  # whether all values were probabilities
    assert set(bound) == {(batch, 1, 64, 64), (batch, 1, 32, 32)}
    np.testing.assert_array_equal(to_host(evidence), segmenter.detect(grids))


def test_both_devices_give_one_mask(gpu):
    pixels, _ = box_scan(planes=2)
    segmenter = segmenter_of(darker_than(82))
    if "CUDAExecutionProvider" in runtime().get_available_providers():
        mask = outline(segmenter, gpu.xp.asarray(pixels))
    else:
        with pytest.warns(UserWarning, match=r"runs on the CPU.*\.\[unet-gpu\]"):
            mask = outline(segmenter, gpu.xp.asarray(pixels))
    assert dice(to_host(mask), outline(segmenter, pixels)) > 0.999
