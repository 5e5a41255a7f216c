"""A stand-in for `pynvml`, with enough for ovgpu, distributed and the real dask-cuda to run."""

import sys
from types import SimpleNamespace

from tests.support.needs import missing
from tests.support.reference import FOLDER

GIB = 2**30
_ERRORS = "NotSupported", "NotFound", "LibraryNotFound", "DriverNotLoaded", "Unknown"


class NVMLError(Exception):
    pass


def card(uuid, *, free_gib=80, mode=0, instances=None):
    """``mode`` is NVML's compute mode: 2 prohibited, 3 exclusive process."""
    return SimpleNamespace(uuid=uuid, free_gib=free_gib, mode=mode, instances=instances)


def _supported(value):
    if value is None:
        raise NVMLError
    return value


def fake_nvml(cards):
    return SimpleNamespace(
        NVMLError=NVMLError,
        **{f"NVMLError_{name}": NVMLError for name in _ERRORS},
        NVML_COMPUTEMODE_PROHIBITED=2,
        NVML_COMPUTEMODE_EXCLUSIVE_PROCESS=3,
        NVML_DEVICE_MIG_DISABLE=0,
        NVML_DEVICE_MIG_ENABLE=1,
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: len(cards),
        nvmlDeviceGetHandleByIndex=lambda index: cards[index],
        nvmlDeviceGetHandleByUUID=lambda uuid: {c.uuid.encode(): c for c in cards}[uuid],
        nvmlDeviceGetIndex=cards.index,
        nvmlDeviceGetUUID=lambda handle: handle.uuid,
        nvmlDeviceGetName=lambda handle: "stand-in",
        nvmlDeviceGetComputeMode=lambda handle: handle.mode,
        nvmlDeviceGetComputeRunningProcesses=lambda handle: [],
        nvmlDeviceGetCpuAffinity=lambda handle, words: [1],  # Only core 0 is near the GPU.
        nvmlDeviceGetUtilizationRates=lambda handle: SimpleNamespace(gpu=0),
        nvmlDeviceGetMemoryInfo=lambda handle: SimpleNamespace(
            free=_supported(handle.free_gib) * GIB, total=80 * GIB, used=0
        ),
        nvmlDeviceIsMigDeviceHandle=lambda handle: handle.uuid.startswith("MIG-"),
        nvmlDeviceGetMigMode=lambda handle: [int(bool(_supported(handle.instances)))] * 2,
        nvmlDeviceGetMaxMigDeviceCount=lambda handle: 7,
        nvmlDeviceGetMigDeviceHandleByIndex=lambda handle, index: _supported(
            dict(enumerate(handle.instances)).get(index)
        ),
    )


def install(monkeypatch, cards, visible=None):
    """In this process."""
    monkeypatch.setitem(sys.modules, "pynvml", fake_nvml(cards))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)


def install_for_children(monkeypatch, folder, uuids):
    """Let new processes import the real dask-cuda. Its CUDA context is an environment variable."""
    if not (FOLDER / "dask_cuda").exists():
        missing("running dask-cuda needs its source, which scripts/test installs")
    (folder / "dask_cuda").symlink_to(FOLDER / "dask_cuda")
    (folder / "pynvml.py").write_text(
        "from tests.support.fake_nvml import card, fake_nvml\n"
        f"globals().update(vars(fake_nvml([card(uuid) for uuid in {uuids!r}])))\n"
    )
    (folder / "cuda").mkdir()
    (folder / "cuda/core.py").write_text(
        "from os import environ\n"
        "class Device:\n"
        "    def set_current(self):\n"
        "        environ['CONTEXT_ON'] = environ['CUDA_VISIBLE_DEVICES']\n"
    )
    monkeypatch.syspath_prepend(folder)
