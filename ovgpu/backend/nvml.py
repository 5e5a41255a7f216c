"""What the driver's management library, NVML, says of the GPUs. It creates no CUDA context."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

_SAMPLE_S = 0.05


@dataclass(frozen=True)
class Gpu:
    """A GPU, or one MIG instance of it."""

    id: str
    """What selects it in CUDA_VISIBLE_DEVICES."""
    exclusive: bool
    """Whether it admits only one process."""
    free_bytes: int | None = None
    """None for a GPU that shares the host's memory."""


def visible_gpus(count: int) -> list[Gpu]:
    """The GPUs that this process may use, of which CUDA counts ``count``.

    Where NVML cannot describe one, it is taken to admit one process, which is always safe.
    """
    cards = _describe_cards()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and any(cards):
        return [gpu for card in cards for gpu in card]
    ids = [name.strip() for name in listed.split(",")] if listed else list(map(str, range(count)))
    if not ids[0].startswith("MIG-"):  # CUDA may count one MIG instance where several are listed.
        ids = ids[:count]  # CUDA ignores all from the first invalid entry on.
    return [_find(name, cards) for name in ids]


@contextmanager
def sampling_use(gpu: str) -> Iterator[list[tuple[float, float]]]:
    """A list that fills with the time, and the share of it in which the GPU ran a kernel.

    It stays empty where NVML cannot tell, as for a MIG instance.
    """
    samples: list[tuple[float, float]] = []
    done = threading.Event()

    def sample() -> None:
        with suppress(ImportError):
            import pynvml

            with suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                if gpu.isdecimal():
                    card = pynvml.nvmlDeviceGetHandleByIndex(int(gpu))
                else:
                    card = pynvml.nvmlDeviceGetHandleByUUID(gpu.encode())
                while not (samples and done.wait(_SAMPLE_S)):
                    percent = pynvml.nvmlDeviceGetUtilizationRates(card).gpu
                    samples.append((time.time(), percent / 100))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def _find(name: str, cards: list[list[Gpu]]) -> Gpu:
    """The GPU of an entry in CUDA_VISIBLE_DEVICES: an index, a UUID, or the start of a UUID."""
    if name.isdecimal() and int(name) < len(cards) and cards[int(name)]:
        return replace(cards[int(name)][0], id=name)
    matches = [gpu for card in cards for gpu in card if gpu.id.startswith(name)]
    return matches[0] if len(matches) == 1 else Gpu(name, exclusive=True)


def _describe_cards() -> list[list[Gpu]]:
    """For each card, itself or its MIG instances. Empty without NVML."""
    try:
        import pynvml
    except ImportError:
        return []
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return [_describe_card(pynvml, handle) for handle in handles]
        finally:
            pynvml.nvmlShutdown()
    return []


def _describe_card(nvml: Any, card: Any) -> list[Gpu]:
    def ask(question: Any, *arguments: Any) -> Any:
        with suppress(nvml.NVMLError):  # Not every card supports every question.
            return question(*arguments)

    mode = ask(nvml.nvmlDeviceGetComputeMode, card)
    if mode == nvml.NVML_COMPUTEMODE_PROHIBITED:
        return []
    handles = [card]
    if (ask(nvml.nvmlDeviceGetMigMode, card) or [None])[0] == nvml.NVML_DEVICE_MIG_ENABLE:
        slots = range(nvml.nvmlDeviceGetMaxMigDeviceCount(card))
        found = (ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, card, slot) for slot in slots)
        handles = [handle for handle in found if handle is not None]
    return [
        Gpu(
            nvml.nvmlDeviceGetUUID(handle),
            exclusive=mode == nvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
            free_bytes=getattr(ask(nvml.nvmlDeviceGetMemoryInfo, handle), "free", None),
        )
        for handle in handles
    ]
