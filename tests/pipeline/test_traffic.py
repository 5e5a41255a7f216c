"""What a wave asks of a GPU, counted on the stand-in from files to records."""

import numpy as np
import pytest

import ovgpu
from ovgpu import budget
from ovgpu.case import Case
from ovgpu.features.patches import PLANE_CELLS, VOLUME_CELLS
from ovgpu.io.scans import write_scan
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import waves_of
from tests.support.cohorts import SHAPE
from tests.support.strict_array import uploaded


def varied_cases(folder, count, kind, masks):
    """Scans of several sizes, as a real cohort has."""
    cases = []
    for index in range(min(count, 4)):
        phantom = lesion_phantom(89, shape=SHAPE)
        planes = slice(index % 2, None) if kind == "volume" else slice(4, 5)
        box = planes, slice(None, SHAPE[1] - index), slice(index, None)
        paths = [folder / f"{kind}-{index}{end}.nii" for end in ("", "-mask")]
        for path, values in zip(paths, (phantom.scan.pixels, phantom.mask), strict=True):
            write_scan(path, ovgpu.Scan(values[box].astype(np.uint8), kind, (0.9, 0.5, 0.5)))
        cases.append(Case(str(index), paths[0], mask=paths[1] if masks else None))
    return (cases * count)[:count]


@pytest.mark.parametrize(
    ("kind", "count", "masks"), [("volume", 32, False), ("image", 512, False), ("volume", 32, True)]
)
def test_a_full_wave_costs_no_more_than_a_wave_of_one(
    tmp_path, model_file, traffic, kind, count, masks
):
    task = ovgpu.load_model(model_file).scoring()

    def counted(cases):
        traffic.clear()
        uploaded.clear()
        assert {record.status for record in task(cases, "gpu")} == {"ok"}
        return traffic.copy(), set(uploaded)

    cases = varied_cases(tmp_path, count, kind, masks)
    counted(cases[1:2])  # This puts the model and the constants on the device.
    (one, sent_for_one), (full, sent_for_all) = counted(cases[:1]), counted(cases)

    assert full["waits"] <= 12
    assert full["downloads"] <= 3  # the candidate lesions, the regions' areas, and all results
    assert full["launches"] <= 1.2 * one["launches"]
    assert full["uploads"] <= 30  # the stacks, and small tables of planes and boxes
    # A constant would go up with the same bytes for both waves.
    assert not sent_for_one & sent_for_all


def test_the_budgets_take_32_full_size_volumes_or_512_images_at_once(model_file, gpu):
    volume = ovgpu.Scan(np.broadcast_to(np.uint8(0), (130, 256, 256)), "volume")
    image = ovgpu.Scan(np.broadcast_to(np.uint8(0), (1, 600, 800)), "image")
    for scan, count in ((volume, 32), (image, 512)):
        (wave,) = waves_of([Subject(scan)] * count, gpu)
        assert wave.layers.fits
    segmenter = ovgpu.load_model(model_file).segmenter
    assert 32 * 130 * segmenter.bytes_a_plane <= budget.SEGMENTER_BYTES["gpu"]
    assert max(512 * PLANE_CELLS**2, 32 * VOLUME_CELLS**3) <= budget.PATCH_CELLS["gpu"]
