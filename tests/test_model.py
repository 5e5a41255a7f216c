import numpy as np
import pytest

import ovgpu
from ovgpu.io.modelfile import read_model_file, write_model_file
from ovgpu.phantom.lesion import lesion_phantom
from tests.support.cohorts import SHAPE

LESION = lesion_phantom(89, shape=SHAPE)


def test_a_scan_is_outlined_measured_and_classified(model_file):
    result = ovgpu.load_model(model_file).score(LESION.scan)
    assert (result.status, result.region) == ("ok", "automatic")
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert result.prediction in ("benign", "malignant", "uncertain")
    assert 2 * (result.mask & LESION.mask).sum() > 0.7 * (result.mask.sum() + LESION.mask.sum())
    voxel_ml = np.prod(LESION.scan.spacing_mm) / 1000
    assert result.measurements["volume_ml"] == pytest.approx(result.mask.sum() * voxel_ml)


def test_a_blank_scan_gets_no_probability(model_file):
    result = ovgpu.load_model(model_file).score(ovgpu.Scan(np.zeros(SHAPE, np.uint8), "volume"))
    assert (result.status, result.probabilities, result.prediction) == ("no_lesion", {}, None)
    assert not result.mask.any()


def test_a_scan_unlike_the_training_scans_is_flagged(model_file):
    noise = np.random.default_rng(0).integers(0, 256, SHAPE, dtype=np.uint8)
    scan = ovgpu.Scan(noise, "volume", LESION.scan.spacing_mm)
    result = ovgpu.load_model(model_file).score(scan, LESION.mask)
    assert result.novelty > 1
    assert "unlike the model's training scans" in result.message


def test_a_model_of_volumes_scores_an_image_and_says_what_it_lacks(model_file):
    image = lesion_phantom(1, shape=(1, *SHAPE[1:]))
    result = ovgpu.load_model(model_file).score(image.scan, image.mask[0])
    assert (result.status, result.region) == ("ok", "given")
    assert "3D features are missing" in result.message


def test_either_device_gives_the_probability(model_file, gpu):
    model = ovgpu.load_model(model_file)
    on_cpu, on_gpu = (model.score(LESION.scan, LESION.mask, device=d) for d in ("cpu", "gpu"))
    assert on_gpu.probabilities == pytest.approx(on_cpu.probabilities, abs=1e-4)


def test_saving_a_loaded_model_gives_the_same_file(model_file, tmp_path):
    ovgpu.load_model(model_file).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_a_model_that_lacks_any_part_is_refused(model_file, tmp_path):
    document, arrays, _ = read_model_file(model_file)
    damaged = [({k: v for k, v in document.items() if k != key}, arrays) for key in document]
    damaged += [(document, {k: v for k, v in arrays.items() if k != key}) for key in arrays]
    for parts in damaged:
        write_model_file(tmp_path / "damaged", *parts)
        with pytest.raises(ovgpu.OvgpuError, match="damaged"):
            ovgpu.load_model(tmp_path / "damaged")


def test_a_mask_whose_true_is_stored_as_255_is_the_same_mask(model_file):
    model, phantom = ovgpu.load_model(model_file), lesion_phantom(5, shape=SHAPE)
    from_pillow = (phantom.mask * np.uint8(255)).view(bool)
    assert (model.score(phantom.scan, from_pillow).mask == phantom.mask).all()
