"""First-order, co-occurrence and run-length features against pictologics and pyradiomics.

Peers are handed their grey levels ready binned where they take them so; ovgpu bins its own.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from work import Contest, Entry, discs, each, ellipsoid, installed, speckle

from ovgpu import texture_features

Array = NDArray[Any]
Features = dict[str, Any]


def pictologics_merged(levels: int, values: Array, grey: Array, mask: Array) -> Features:
    """Its fastest call, which is less work: it merges the directions into one matrix."""
    from pictologics.features import intensity, texture

    features = texture.calculate_all_texture_features(
        grey, mask, levels, families=["glcm", "glrlm"]
    )
    return features | intensity.calculate_intensity_features(values[mask != 0])


def pictologics_by_direction(levels: int, values: Array, grey: Array, mask: Array) -> Features:
    from pictologics.features import intensity, texture

    others = dict.fromkeys(("calc_ngtdm", "calc_ngldm", "calc_glszm", "calc_gldzm"), False)
    matrices = texture.calculate_all_texture_matrices(grey, mask, levels, **others)
    directions = [
        texture.calculate_glcm_features(grey, mask, levels, pairs[None])
        | texture.calculate_glrlm_features(grey, mask, levels, runs[None], 1)
        for pairs, runs in zip(matrices["glcm"], matrices["glrlm"], strict=True)
        if pairs.any()
    ]
    means = np.mean([list(features.values()) for features in directions], axis=0)
    features = dict(zip(directions[0], means, strict=True))
    return features | intensity.calculate_intensity_features(values[mask != 0])


def pyradiomics(levels: int, values: Array, grey: Array, mask: Array) -> Features:
    import SimpleITK
    from radiomics import firstorder, glcm, glrlm

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    images = [SimpleITK.GetImageFromArray(array) for array in (values, mask)]
    features = {}
    for family in (firstorder.RadiomicsFirstOrder, glcm.RadiomicsGLCM, glrlm.RadiomicsGLRLM):
        extractor = family(*images, binWidth=256 / levels, force2D=len(values) == 1)
        for name, deprecated in extractor.getFeatureNames().items():
            if not deprecated and name != "MCC":  # not one of IBSI's
                extractor.enableFeatureByName(name)
        features |= extractor.execute()
    return features


def contests() -> Iterator[Contest]:
    peers: dict[str, tuple[Callable[..., Features], str | None]] = {}
    if installed("pictologics"):
        peers["pictologics, directions merged"] = pictologics_merged, None
        peers["pictologics, by direction"] = pictologics_by_direction, "contrast_ACUI"
    if installed("radiomics"):
        peers["pyradiomics"] = pyradiomics, "Contrast"

    pixels = speckle()
    cases = [("a plane", None, True), ("a masked plane", discs(), True)]
    for levels in (32, 8, 256):
        for title, mask, per_plane in [*cases, ("the volume", ellipsoid(), False)]:
            ours = partial(texture_features, pixels, mask, levels=levels, per_plane=per_plane)
            entries: dict[str, Entry] = {"ovgpu": (ours, len(pixels) if per_plane else 1)}
            inside = np.ones(pixels.shape, np.uint8) if mask is None else mask.astype(np.uint8)
            if per_plane:
                alone = partial(texture_features, levels=levels)
                stacks = [pixels] if mask is None else [pixels, mask]
                entries["ovgpu, one plane a call"] = each(alone, 20, *stacks)
            arrays = [pixels.astype(float), pixels // (256 // levels) + 1.0, inside]
            arrays = [array[:, None] if per_plane else array[None] for array in arrays]
            for name, (peer, contrast) in peers.items():
                if name == "pyradiomics" and levels != 32:
                    continue
                if contrast:
                    theirs = peer(levels, *(array[0] for array in arrays))[contrast]
                    np.testing.assert_allclose(theirs, ours()["cm_contrast"][0], rtol=1e-9)
                entries[name] = each(partial(peer, levels), 20 if per_plane else 1, *arrays)
            yield Contest(f"Texture of {title}, {levels} levels", entries)
