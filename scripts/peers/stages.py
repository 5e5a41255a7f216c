"""Each stage against the best library call, and against a short recipe of faster calls."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import mahotas.features
import numba
import numpy as np
import scipy.fft
import scipy.signal
from numpy.typing import NDArray
from skimage.segmentation import morphological_chan_vese
from work import Contest, discs, each, speckle

from ovgpu.features.gabor import gabor_magnitudes
from ovgpu.features.settings import Gabor
from ovgpu.kernels.contour import evolve_contour
from ovgpu.kernels.haar import Stumps, run_stumps
from ovgpu.kernels.lbp import count_patterns
from ovgpu.preprocess.wiener import wiener
from ovgpu.segment.viola_jones import HAAR_KINDS, haar_corners

Array = NDArray[Any]
cv2.setNumThreads(1)
# Top, left, height and width of the left rectangle of 50 edge features.
EDGES = np.random.default_rng(0).integers((0, 0, 1, 1), (5, 3, 7, 5), (50, 4))


def wiener_by_box_filters(plane: Array) -> Array:
    values = plane.astype(np.float32)
    mean = cv2.blur(values, (5, 5))
    variance = cv2.blur(values * values, (5, 5)) - mean * mean
    noise = variance.mean()
    return cv2.convertScaleAbs(values + noise / np.maximum(variance, noise) * (mean - values))


@numba.njit
def lbp_by_rows(plane: Array) -> Array:
    counts, codes = np.zeros(256, np.uint32), np.empty(plane.shape[1] - 2, np.uint8)
    for row in range(1, len(plane) - 1):
        a, b, c = plane[row - 1], plane[row], plane[row + 1]
        for x in range(len(codes)):
            code = 0
            for value in (a[x], a[x + 1], a[x + 2], b[x + 2], c[x + 2], c[x + 1], c[x], b[x]):
                code = 2 * code + (value > b[x + 1])
            codes[x] = code
        for code in codes:
            counts[code] += 1
    return counts


def gabor_kernels() -> Iterator[list[Array]]:
    for frequency in Gabor().frequencies:
        sigma = 0.562 / frequency
        size = (2 * round(3 * sigma) + 1,) * 2
        for angle in np.radians([0, 45, 90, 135]):
            wave = partial(cv2.getGaborKernel, size, sigma, angle, 1 / frequency, 1)
            yield [wave(phase, cv2.CV_32F) for phase in (0, np.pi / 2)]


def gabor_by_opencv(kernels: list[list[Array]], plane: Array) -> list[Array]:
    values = plane.astype(np.float32)
    return [cv2.magnitude(*(cv2.filter2D(values, -1, part) for part in pair)) for pair in kernels]


def gabor_by_cached_spectra(spectra: list[Array], plane: Array) -> list[Array]:
    spectrum = scipy.fft.fft2(plane.astype(np.float32))
    return [np.abs(scipy.fft.ifft2(spectrum * each, overwrite_x=True)) for each in spectra]


def contour_by_opencv(plane: Array, start: Array) -> Array:
    mask, cross = start.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    total = cv2.sumElems(plane)[0]
    for _ in range(50):
        area, inner = cv2.countNonZero(mask), cv2.mean(plane, mask)[0]
        outer = (total - inner * area) / (plane.size - area)
        side = cv2.THRESH_BINARY_INV if inner < outer else cv2.THRESH_BINARY
        belongs = cv2.threshold(plane, (inner + outer) / 2, 1, side)[1]
        mask = cv2.erode(mask, cross) | (belongs & cv2.dilate(mask, cross))
        mask = cv2.medianBlur(mask, 3)
    return mask


def opencv_cascade() -> Callable[[Array], object]:
    """The 50 stumps, which pass nothing. OpenCV visits only every second row and column."""
    stump = "<_><internalNodes>0 -1 {} 0</internalNodes><leafValues>-1 1</leafValues></_>"
    rectangles = "<_><rects><_>{1} {0} {3} {2} 1</_><_>{4} {0} {3} {2} -1</_></rects></_>"
    text = f"""<?xml version="1.0"?><opencv_storage><cascade><stageType>BOOST</stageType>
    <featureType>HAAR</featureType><height>11</height><width>11</width>
    <featureParams><maxCatCount>0</maxCatCount></featureParams><stages>
    <_><stageThreshold>-99</stageThreshold><weakClassifiers>{stump.format(0)}</weakClassifiers></_>
    <_><stageThreshold>99</stageThreshold>
    <weakClassifiers>{"".join(map(stump.format, range(1, 50)))}</weakClassifiers></_></stages>
    <features>{"".join(rectangles.format(*edge, edge[1] + edge[3]) for edge in EDGES)}</features>
    </cascade></opencv_storage>"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cascade.xml").write_text(text)
        cascade = cv2.CascadeClassifier(str(Path(folder, "cascade.xml")))
    detect = partial(cascade.detectMultiScale, minSize=(11, 11), maxSize=(11, 11))
    return lambda plane: [detect(plane[i:, j:]) for i in (0, 1) for j in (0, 1)]


@numba.njit
def stumps_by_rows(sums: Array, edges: Array) -> Array:
    votes = np.zeros((len(sums) - 11, sums.shape[1] - 11), np.int32)
    for row in range(len(votes)):
        line = votes[row]
        for k in range(len(edges)):
            top, left, height, width = edges[k]
            upper, lower = sums[row + top], sums[row + top + height]
            a, b, c = upper[left:], upper[left + width :], upper[left + 2 * width :]
            d, e, f = lower[left:], lower[left + width :], lower[left + 2 * width :]
            for x in range(len(line)):
                line[x] += np.int32(2 * (e[x] - b[x]) - d[x] + a[x] - f[x] + c[x]) > 0
    return votes > 25


def contests() -> Iterator[Contest]:
    planes, start = speckle()[:32], discs()[:32]
    everywhere = np.ones(planes.shape, bool)
    cysts = np.where(np.roll(start, 20, axis=2), planes // 4, planes)
    kernels = list(gabor_kernels())
    spectra = [scipy.fft.fft2(real + 1j * imaginary, (256, 256)) for real, imaginary in kernels]
    stumps = Stumps(
        np.stack([haar_corners(HAAR_KINDS[0], *edge) for edge in EDGES]),
        np.tile(np.int16([0, 1]), (50, 1)),
        np.int16([[50, 26]]),
    )

    def contest(title: str, ours: Callable[[], object], **peers: Any) -> Contest:
        entries = {name.replace("_", " "): entry for name, entry in peers.items()}
        return Contest(f"{title}, a plane of 256 x 256", {"ovgpu": (ours, len(planes)), **entries})

    yield contest(
        "Wiener 5 x 5",
        lambda: wiener(planes, 5),
        SciPy=each(lambda plane: scipy.signal.wiener(plane.astype(float), 5), 8, planes),
        recipe_of_box_filters=each(wiener_by_box_filters, 32, planes),
    )
    yield contest(
        "LBP histogram",
        lambda: count_patterns(planes, everywhere),
        mahotas=each(lambda plane: mahotas.features.lbp(plane, 1, 8), 8, planes),
        recipe_in_Numba=each(lbp_by_rows, 32, planes),
    )
    yield contest(
        "16 Gabor filters",
        lambda: [gabor_magnitudes(plane[None], Gabor()).shape for plane in planes],
        OpenCV=each(partial(gabor_by_opencv, kernels), 4, planes),
        recipe_of_cached_spectra=each(partial(gabor_by_cached_spectra, spectra), 8, planes),
    )
    yield contest(
        "50 Haar stumps at every pixel",
        lambda: run_stumps(planes, everywhere, stumps, 11),
        OpenCV=each(opencv_cascade(), 8, planes),
        recipe_in_Numba=each(lambda plane: stumps_by_rows(cv2.integral(plane), EDGES), 32, planes),
    )
    yield contest(
        "50 contour iterations",
        lambda: evolve_contour(cysts, start, everywhere, 50),
        scikit_image=each(lambda p, s: morphological_chan_vese(p, 50, s), 1, cysts, start),
        recipe_in_OpenCV=each(contour_by_opencv, 8, cysts, start),
    )
