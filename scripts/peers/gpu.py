"""Texture on a GPU against fastrad and flash-radiomics. Times are by the wall clock."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from work import Contest, Entry, discs, ellipsoid, installed, speckle

from ovgpu import texture_features
from ovgpu.backend import GPU
from ovgpu.backend.devices import choose_device

SCRATCH = tempfile.TemporaryDirectory()
FAMILIES = ("firstorder", "glcm", "glrlm")
Peer = Callable[[NDArray[Any], NDArray[Any], str], Callable[[], object]]


def fastrad_call(pixels: NDArray[Any], mask: NDArray[Any], device: str) -> Callable[[], object]:
    import fastrad
    import torch

    settings = fastrad.FeatureSettings(feature_classes=[*FAMILIES], bin_width=8.0, device=device)
    image = fastrad.MedicalImage(torch.tensor(pixels, dtype=torch.float32, device=device))
    region = fastrad.Mask(torch.tensor(mask, device=device))
    extractor = fastrad.FeatureExtractor(settings)
    return lambda: extractor.extract(image, region)


def flash_call(pixels: NDArray[Any], mask: NDArray[Any], device: str) -> Callable[[], object]:
    """It takes only host images and always writes a file, so its time includes both."""
    import SimpleITK
    from flash_radiomics import RadiomicsFeatureExtractor

    extractor = RadiomicsFeatureExtractor(backend=device, binWidth=8, additionalInfo=False)
    extractor.disableAllFeatures()
    for family in FAMILIES:
        extractor.enableFeatureClassByName(family)
    images = [SimpleITK.GetImageFromArray(a.astype(np.uint8)) for a in (pixels, mask)]
    return lambda: extractor.execute(*images, output_hdf5_path=Path(SCRATCH.name, "flash.h5"))


def contests() -> Iterator[Contest]:
    choice = choose_device("auto")
    if choice.device != "gpu":
        print(f"\ngpu: not measured ({choice.reason})")
        return
    known: dict[str, Peer] = {"fastrad": fastrad_call, "flash_radiomics": flash_call}
    peers = {name: call for name, call in known.items() if installed(name)}
    for title, mask, copies in (("a masked plane", discs(), 32), ("the volume", ellipsoid(), 0)):
        stacks = [GPU.xp.tile(GPU.xp.asarray(a), (copies or 1, 1, 1)) for a in (speckle(), mask)]

        def ours(stacks: list[Any] = stacks, per_plane: bool = bool(copies)) -> object:
            return texture_features(*stacks, per_plane=per_plane)["rlm_sre"].get()

        entries: dict[str, Entry] = {"ovgpu": (ours, len(stacks[0]) if copies else 1)}
        part = slice(1 if copies else None)
        entries |= {n: (call(speckle()[part], mask[part], "cuda"), 1) for n, call in peers.items()}
        yield Contest(f"Texture of {title} resident on the GPU, 32 levels", entries)
