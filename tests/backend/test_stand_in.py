"""The stand-in GPU catches the faults that it is there to catch."""

import numpy as np
import pytest

from ovgpu.backend import to_host
from ovgpu.backend.cuda import launch
from tests.support.host_kernels import KernelFault

pytestmark = pytest.mark.usefixtures("traffic")

REVERSE = """
extern __shared__ int staged[];
extern "C" __global__ void reverse(int* values) {
  staged[threadIdx.x] = values[threadIdx.x];
  BARRIER
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
"""


def reverse(gpu, folder, values, *, barrier="__syncthreads();", shared_bytes=32):
    source = folder / "reverse.cu"
    source.write_text(REVERSE.replace("BARRIER", barrier))
    values = gpu.xp.asarray(values)
    launch(source, "reverse", (1,), (8,), values, shared_bytes=shared_bytes)
    return to_host(values).tolist()


@pytest.mark.parametrize("gpu", ["address", "thread"], indirect=True)
def test_a_sound_kernel_runs(gpu, tmp_path):
    assert reverse(gpu, tmp_path, np.arange(8, dtype=np.int32)) == [7, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("gpu", ["thread"], indirect=True)
def test_a_missing_barrier_is_caught(gpu, tmp_path):
    with pytest.raises(KernelFault, match="data race"):
        reverse(gpu, tmp_path, np.arange(8, dtype=np.int32), barrier="")


@pytest.mark.parametrize("gpu", ["address"], indirect=True)
def test_overruns_and_wrong_dtypes_are_caught(gpu, tmp_path):
    with pytest.raises(KernelFault, match="heap-buffer-overflow"):
        reverse(gpu, tmp_path, np.arange(7, dtype=np.int32))
    with pytest.raises(KernelFault, match="use-after-poison"):
        reverse(gpu, tmp_path, np.arange(8, dtype=np.int32), shared_bytes=24)
    with pytest.raises(KernelFault, match="dtype"):
        reverse(gpu, tmp_path, np.arange(8, dtype=np.float32))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda gpu, a: np.asarray(a),
        lambda gpu, a: a + np.ones(3),
        lambda gpu, a: np.ones(3) * a,
        lambda gpu, a: gpu.xp.concatenate([a, np.ones(3)]),
        lambda gpu, a: a.max(initial=0),
        lambda gpu, a: gpu.xp.divide(a, a, where=a > 0),
        lambda gpu, a: gpu.xp.errstate,
        lambda gpu, a: gpu.ndimage.convolve(a, np.ones(3)),
        lambda gpu, a: gpu.skimage("filters").gaussian(a, sigmas=1),
        lambda gpu, a: gpu.skimage("feature").graycomatrix,
    ],
)
def test_what_cupy_and_cucim_refuse_is_refused(gpu, misuse):
    with pytest.raises((TypeError, AttributeError)):
        misuse(gpu, gpu.xp.ones(3))
