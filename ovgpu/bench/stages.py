"""The work that is timed: each stage as a call, ready to run on one device."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ovgpu.backend import Array, Backend, to_host
from ovgpu.backend.fitting import fitting_device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run
from ovgpu.commands.phantom import write_phantoms
from ovgpu.commands.score import score
from ovgpu.commands.train import train
from ovgpu.errors import OvgpuError
from ovgpu.features.fourier import power_spectrum
from ovgpu.features.gabor import gabor_magnitudes
from ovgpu.features.settings import Gabor
from ovgpu.features.texture import texture_features
from ovgpu.io.masks.write import encode_mask
from ovgpu.io.scans import read_scan, write_scan
from ovgpu.kernels.contour import evolve_contour
from ovgpu.kernels.lbp import count_patterns
from ovgpu.learn.fit import fit_classifier
from ovgpu.learn.samples import Samples
from ovgpu.learn.settings import LearnSettings, Svm
from ovgpu.model import load_model
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.preprocess.view import field_of_view
from ovgpu.preprocess.wiener import wiener

Shape = tuple[int, int, int]
_GABOR_PIXELS = 2**20  # its output is 64 times its input


class Stage(NamedTuple):
    call: Callable[[], Array]
    items: int
    unit: str = "planes"
    tolerance: float = 0.0
    """How far the devices' results may differ, as a share of the largest value."""


def train_model(folder: Path) -> Path:
    """`default`, trained on phantoms."""
    manifest = write_phantoms(folder / "training", 24, shape=(16, 160, 160), seed=1)
    train(manifest, folder / "model", options=BatchOptions(device="cpu", progress=False))
    return folder / "model"


def require_scored(run: Run, model: Path) -> None:
    """A scan with no outline skips most of the work, and would flatter the timing."""
    missed = [row["message"] for row in run.rows if row["status"] != "ok"]
    if run.failed or 10 * len(missed) > len(run.cases):
        raise OvgpuError(f"{model} does not score the phantoms ({missed[0]}): leave --model out")


@dataclass
class Workload:
    """Unseen phantoms of one shape, on disk."""

    shape: Shape
    model: Path
    folder: Path

    def __post_init__(self) -> None:
        self.phantom = lesion_phantom(1000, shape=self.shape)
        self.scans = self.folder / "scans"
        self.scans.mkdir(parents=True)
        self.cases = int(np.clip(2**27 // self.phantom.mask.size, 1, 16))
        suffix = ".png" if self.shape[0] == 1 else ".nii"
        self.file = self.scans / f"0{suffix}"
        for number in range(self.cases):
            write_scan(self.scans / f"{number}{suffix}", self.phantom.scan)
        self._runs = count()

    def stages(self, backend: Backend) -> dict[str, Stage]:
        """Reading and writing are the host's work, and only a GPU needs a transfer."""
        xp, scan, planes = backend.xp, self.phantom.scan, self.shape[0]
        pixels, mask = xp.asarray(scan.pixels), xp.asarray(self.phantom.mask)
        view, segmenter = field_of_view(pixels), load_model(self.model).segmenter
        if segmenter is None:
            raise OvgpuError(f"{self.model} has no segmenter to time: leave --model out")
        start = xp.broadcast_to(mask[planes // 2], mask.shape).copy()
        few = max(1, min(planes, _GABOR_PIXELS // scan.pixels[0].size))

        def texture(**options: Any) -> Callable[[], Array]:
            return lambda: xp.stack([*texture_features(pixels, **options).values()])

        stages = {
            "read": Stage(lambda: read_scan(self.file).pixels, planes),
            "transfer": Stage(lambda: xp.asarray(scan.pixels), planes),
            "field of view": Stage(lambda: field_of_view(pixels).clean, planes),
            "filter": Stage(lambda: wiener(pixels), planes),
            "cascade": Stage(
                lambda: segmenter.detect(segmenter.to_grid(pixels, view)), planes, tolerance=0.005
            ),
            "contour": Stage(lambda: evolve_contour(pixels, start, view.fan, 50), planes),
            "texture": Stage(texture(), planes, tolerance=1e-9),
            "texture 3D": Stage(texture(mask=mask, per_plane=False), planes, tolerance=1e-9),
            "LBP": Stage(lambda: count_patterns(pixels, view.clean), planes),
            "FFT": Stage(lambda: power_spectrum(pixels.astype(np.float32)), planes, tolerance=1e-5),
            "Gabor": Stage(lambda: gabor_magnitudes(pixels[:few], Gabor()), few, tolerance=1e-5),
            "write": Stage(lambda: self._write(to_host(mask)), planes),
            "end to end": Stage(lambda: self._score(backend), self.cases, "cases", 1e-4),
        }
        del stages["read" if backend.is_gpu else "transfer"]
        return stages

    def _write(self, mask: Array) -> int:
        suffix, content = encode_mask(mask, self.phantom.scan)
        return (self.folder / f"mask{suffix}").write_bytes(content)

    def _score(self, backend: Backend) -> Array:
        """`ovgpu score` by one worker, from files to tables, masks and report."""
        options = BatchOptions(device=backend.device, workers=0, progress=False)
        run = score(self.scans, self.model, self.folder / str(next(self._runs)), options=options)
        require_scored(run, self.model)
        scores = [column for name, column in run.table.items() if name.startswith("p_")]
        return np.array(scores or run.table["area_mm2"], float)


def learning_stages(backend: Backend, rows: int = 2000) -> dict[str, Stage]:
    """An RBF SVM on two overlapping clouds of 100 features."""
    random = np.random.default_rng(0)
    cases, labels = np.arange(rows), np.array(["benign", "malignant"])[np.arange(rows) % 2]
    values = random.normal(size=(rows, 100)) + 0.2 * (labels == "malignant")[:, None]
    names, weights = tuple(map(str, range(100))), np.ones(rows)
    samples = Samples(names, values, cases, weights, labels, cases)
    settings = LearnSettings(classifiers=(Svm(C=(1.0,)),))
    classifier = fit_classifier(samples, settings, positive=None)
    on_device = backend.xp.asarray(values[:, [int(name) for name in classifier.features]])

    def fit() -> Array:
        fitted = fit_classifier(samples, settings, positive=None, device=backend.device)
        columns = [int(name) for name in fitted.features]
        return fitted.score_rows(values[:20, columns], weights[:20]).probabilities

    def predict() -> Array:
        return classifier.score_rows(on_device, weights).plane_probabilities

    stages = {"predict": Stage(predict, rows, tolerance=1e-4)}
    if fitting_device(backend.device)[0] == backend.device:
        # The two libraries' solvers stop at different points.
        stages["fit"] = Stage(fit, rows, tolerance=0.02)
    return stages
