"""`ovgpu score` against the papers' stages, assembled from SciPy, scikit-image and scikit-learn.

The two do not compute the same things. The assembled pipeline has no cascade, no field of view,
no shape or margin and no report; ovgpu's `default` runs no contour and describes fewer planes.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import scipy.signal
import scipy.stats
from numpy.typing import NDArray
from skimage import feature, filters, segmentation
from sklearn.svm import SVC
from work import Contest

from ovgpu.backend import CPU
from ovgpu.bench.stages import Workload, train_model


def describe(plane: NDArray[np.uint8]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    smooth = np.nan_to_num(scipy.signal.wiener(plane.astype(float), 5)).clip(0, 255)
    mask = (
        segmentation.morphological_chan_vese(smooth, 50, smooth < filters.threshold_otsu(smooth))
        > 0
    )
    grey = smooth.astype(np.uint8)
    matrices = feature.graycomatrix((grey // 8 + 1) * mask, [1], np.arange(4) * np.pi / 4, 33, True)
    names = ("contrast", "correlation", "energy", "homogeneity")
    texture = [feature.graycoprops(matrices[1:, 1:], name).ravel() for name in names]
    codes = np.bincount(feature.local_binary_pattern(grey, 8, 1)[mask].astype(int), minlength=256)
    return mask, np.concatenate([scipy.stats.describe(smooth[mask])[2:], *texture, codes])


def assembled(path: Path, svm: SVC) -> float:
    image = nibabel.load(path)
    with np.errstate(all="ignore"):
        masks, rows = zip(*map(describe, np.asarray(image.dataobj).T), strict=True)
    nibabel.save(nibabel.Nifti1Image(np.uint8(masks).T, image.affine), path.parents[1] / "m.nii.gz")
    return svm.decision_function(np.nan_to_num(rows)).mean()


def contests() -> Iterator[Contest]:
    svm = SVC().fit(np.random.default_rng(0).normal(size=(500, 276)), np.arange(500) % 2)
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload((130, 256, 256), train_model(Path(scratch)), Path(scratch, "work"))
        ours = workload.stages(CPU)["end to end"]
        entries = {
            "ovgpu": (ours.call, ours.items),
            "library calls": (lambda: assembled(workload.file, svm), 1),
        }
        yield Contest("Scoring a volume of 130 x 256 x 256 from its file", entries)
