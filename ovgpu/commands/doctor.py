"""`ovgpu doctor`: what this machine offers, and whether it computes correctly."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ovgpu.backend import CPU, GPU, Device, get_backend, to_host
from ovgpu.backend.devices import DeviceChoice, choose_device, gpu_names
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.versions import library_versions
from ovgpu.batch.workers.allotment import cpu_workers
from ovgpu.batch.workers.runner import Runner
from ovgpu.features.texture import texture_features
from ovgpu.io.scans import read_scan, write_scan
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import Wave
from ovgpu.workflow import load_workflow


@dataclass(frozen=True)
class Diagnosis:
    device: DeviceChoice
    gpus: list[str]
    cpu_workers: int
    versions: dict[str, str]
    checks: dict[str, str | None]
    """What went wrong in each self-test; None if it passed."""


def diagnose() -> Diagnosis:
    choice = choose_device("auto")
    checks: dict[str, Callable[[], None]] = {
        "texture on the CPU equals a hand count": partial(_hand_count, "cpu"),
        "a volume is written and read back": _round_trip,
        "a Dask cluster starts and computes": partial(_cluster, choice.device),
    }
    if choice.device == "gpu":
        checks["texture on the GPU equals a hand count"] = partial(_hand_count, "gpu")
        checks["the GPU gives the CPU's features"] = _devices_agree
    outcomes = {name: _attempt(check) for name, check in checks.items()}
    return Diagnosis(choice, gpu_names(), cpu_workers(), library_versions(), outcomes)


def _attempt(check: Callable[[], None]) -> str | None:
    try:
        check()
    except Exception as error:  # whatever broke is the diagnosis
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    return None


def _hand_count(device: Device) -> None:
    """One row with runs of 3, 1 and 2 pixels, and so 2 steps of one level in 5 pairs."""
    row = get_backend(device).xp.asarray(np.array([[0, 0, 0, 8, 16, 16]], np.uint8))
    features = texture_features(row, levels=32)
    found = [to_host(features[name]).item() for name in ("cm_contrast_0", "rlm_lre_0")]
    np.testing.assert_allclose(found, [2 / 5, (9 + 1 + 4) / 3])


def _round_trip() -> None:
    scan = lesion_phantom(0, shape=(8, 32, 40)).scan
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "synthetic.nii.gz"
        write_scan(path, scan)
        np.testing.assert_array_equal(read_scan(path).pixels, scan.pixels)


def _cluster(device: Device) -> None:
    with Runner(BatchOptions(device=device, workers=2, progress=False)) as runner:
        runner.map(_hand_count, [device] * 2, "Self-test")


def _devices_agree() -> None:
    phantom, features = lesion_phantom(0, shape=(16, 64, 80)), load_workflow().features
    subjects = [Subject(phantom.scan, phantom.mask)]
    cpu, gpu = (Analysis(features=features)(Wave(subjects, on))[0][0] for on in (CPU, GPU))
    np.testing.assert_allclose(gpu.values, cpu.values, rtol=1e-5, atol=1e-5)
