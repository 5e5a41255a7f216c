import os
from dataclasses import replace
from types import SimpleNamespace

import ovgpu
from ovgpu.backend.devices import DeviceChoice
from ovgpu.bench import throughput
from ovgpu.report.bench import throughput_table
from tests.support import fake_nvml
from tests.support.cohorts import SHAPE


def test_one_gpu_is_set_against_the_cores_with_its_busy_share(
    tmp_path, model_file, traffic, monkeypatch
):
    fake_nvml.install(monkeypatch, [fake_nvml.card("GPU-a"), fake_nvml.card("GPU-b")])
    monkeypatch.setattr("pynvml.nvmlDeviceGetUtilizationRates", lambda _: SimpleNamespace(gpu=80))
    visible = set()

    def score_here(*arguments, options):  # The stand-in GPU exists in this process alone.
        visible.add(os.environ["CUDA_VISIBLE_DEVICES"])
        return ovgpu.score(*arguments, options=replace(options, workers=0))

    monkeypatch.setattr(throughput, "score", score_here)
    choice = DeviceChoice("gpu", 2, "")
    runs = list(throughput.measure_throughput(model_file, tmp_path, SHAPE, choice, 2, 1))

    assert [run["setup"] for run in runs[::2]] == ["one GPU", "all cores", "one core"]
    assert (visible, os.environ.get("CUDA_VISIBLE_DEVICES")) == ({"GPU-a"}, None)
    assert [line[-1] for line in throughput_table({"throughput": runs})[1:]] == ["80%"] * 2 + [
        ""
    ] * 4
