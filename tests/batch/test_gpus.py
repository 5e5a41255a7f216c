"""How many workers go on which GPU, and how they are started."""

import os
import sys
import time
from collections import Counter
from types import SimpleNamespace

import distributed  # noqa: F401  (before the stand-in for NVML, which it would keep)
import pytest

from ovgpu.backend.devices import DeviceChoice
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers import allotment
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Record
from tests.batch.jobs import make_cases
from tests.support import fake_nvml
from tests.support.fake_nvml import GIB, card
from tests.support.reference import real_module

A, B = card("GPU-aa11"), card("GPU-bb22")
EXCLUSIVE = card("GPU-ee55", mode=3)
SPLIT = card("GPU-cc33", instances=[card("MIG-1", free_gib=40), card("MIG-2", free_gib=10)])


@pytest.fixture
def place(monkeypatch):
    """Workers by GPU, where a worker needs 4 cores, 4 GiB of the host and 12 GiB of the GPU."""
    monkeypatch.setattr(allotment, "WORKER_CORES", {"gpu": 4})
    monkeypatch.setattr(allotment, "WORKER_HOST_BYTES", {"gpu": 4 * GIB})
    monkeypatch.setattr(allotment, "WORKER_GPU_BYTES", 12 * GIB)
    monkeypatch.setattr(allotment, "_slurm", lambda name: None)

    def place(cards, *, count=None, visible=None, cores=16, host_gib=128, **options):
        fake_nvml.install(monkeypatch, cards, visible)
        monkeypatch.setattr("dask.system.cpu_count", lambda: cores)
        monkeypatch.setattr("distributed.system.memory_limit", lambda: host_gib * GIB)
        choice = DeviceChoice("gpu", count or len(cards), "")
        return Counter(allotment.place_workers(choice, **options))

    return place


@pytest.mark.parametrize(
    ("cards", "options", "expected"),
    [
        ([A], {}, {"GPU-aa11": 4}),
        ([A], {"cores": 2}, {"GPU-aa11": 1}),
        ([A], {"cores": 64}, {"GPU-aa11": 6}),
        ([A], {"most_cores": 8}, {"GPU-aa11": 2}),
        ([A], {"host_gib": 13}, {"GPU-aa11": 3}),
        ([card("GPU-small", free_gib=8)], {}, {"GPU-small": 1}),
        ([card("GPU-unified", free_gib=None)], {}, {"GPU-unified": 4}),
        ([A, B], {"cores": 4}, {"GPU-aa11": 1, "GPU-bb22": 1}),
        ([A, B], {"cores": 20}, {"GPU-aa11": 3, "GPU-bb22": 2}),
        ([A, EXCLUSIVE], {}, {"GPU-aa11": 3, "GPU-ee55": 1}),
        ([A, card("GPU-off", mode=2)], {}, {"GPU-aa11": 4}),
        ([SPLIT], {"cores": 64}, {"MIG-1": 3, "MIG-2": 1}),
        ([A, B], {"asked": 1}, {"GPU-aa11": 1}),
        ([A, B], {"asked": 15}, {"GPU-aa11": 8, "GPU-bb22": 7}),
        ([EXCLUSIVE], {"asked": 3}, {"GPU-ee55": 1}),
        ([A, EXCLUSIVE], {"visible": "1", "count": 1}, {"1": 1}),
        ([A, B], {"visible": "1,-1,0", "count": 1}, {"1": 4}),
        ([A, B], {"visible": "GPU-bb", "count": 1}, {"GPU-bb22": 4}),
        ([A, SPLIT], {"visible": "MIG-2,MIG-1", "count": 1}, {"MIG-2": 1, "MIG-1": 3}),
        ([], {"count": 2}, {"0": 1, "1": 1}),
    ],
)
def test_workers_follow_the_cores_both_memories_and_the_compute_mode(
    place, cards, options, expected
):
    assert place(cards, **options) == expected


def test_the_stand_in_for_nvml_has_the_real_names_and_constants():
    real = real_module("pynvml")
    for name, value in vars(fake_nvml.fake_nvml([])).items():
        assert callable(getattr(real, name)) if callable(value) else getattr(real, name) == value


@pytest.mark.parametrize(
    ("visible", "gpus", "with_dask_cuda"),
    [("2,0", "022", True), (None, ["GPU-a", "GPU-b", "GPU-c"], True), ("2,0", "022", False)],
)
def test_workers_share_the_allotted_gpus_and_keep_our_cores(
    monkeypatch, tmp_path, capfd, visible, gpus, with_dask_cuda
):
    uuids, choice = ["GPU-a", "GPU-b", "GPU-c"], DeviceChoice("gpu", len(set(gpus)), "")
    monkeypatch.setattr("ovgpu.batch.workers.runner.choose_device", lambda _: choice)
    fake_nvml.install(monkeypatch, [card(uuid) for uuid in uuids], visible)
    fake_nvml.install_for_children(monkeypatch, tmp_path, uuids)
    if not with_dask_cuda:
        (tmp_path / "cuda/core.py").write_text("raise ImportError")

    def look(_):
        (tmp_path / f"{os.getpid()}.here").touch()
        while len(list(tmp_path.glob("*.here"))) < 3:  # So that each worker takes one item.
            time.sleep(0.01)
        names = "CUDA_VISIBLE_DEVICES", "CONTEXT_ON"
        return *map(os.environ.get, names), os.sched_getaffinity(0)

    with Runner(BatchOptions(workers=3, progress=False)) as runner:
        seen = sorted(runner.map(look, range(3), ""))
    assert seen == [(gpu, gpu if with_dask_cuda else None, os.sched_getaffinity(0)) for gpu in gpus]
    assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("sticky", [True, False])
def test_a_worker_is_replaced_after_an_error_only_if_its_gpu_is_spoilt(tmp_path, workers, sticky):
    def synchronise():
        if sticky:
            raise RuntimeError("cudaErrorIllegalAddress")

    def job(cases, device):
        was_struck = "cupy" in sys.modules and hasattr(sys.modules["cupy"], "struck")
        if cases[0].path.read_text() == "a bad kernel":
            sys.modules["cupy"] = SimpleNamespace(
                __spec__=None,
                struck=True,
                cuda=SimpleNamespace(runtime=SimpleNamespace(deviceSynchronize=synchronise)),
                get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=list),
            )
            raise RuntimeError("launch failed")
        time.sleep(0.05)
        return [Record("ok", row={"struck": was_struck}) for _ in cases]

    cases = make_cases(tmp_path, ["a bad kernel", *range(6)])
    with Runner(BatchOptions(device="cpu", workers=workers, progress=False)) as runner:
        bad, *others = runner.run(job, cases, "")
    assert "launch failed" in bad.message
    assert any(record.row["struck"] for record in others) != sticky
