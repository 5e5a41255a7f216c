import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ovgpu.backend import GPU, cuda
from ovgpu.backend.devices import gpu_names
from tests.support import fake_cuml, fake_gpu, strict_array
from tests.support.cohorts import model_file, phantoms, quick_workflow  # noqa: F401
from tests.support.needs import missing
from tests.support.releases import first_release  # noqa: F401

# scripts/gpu-check sets the variable, so that it can never pass on the stand-in.
REAL_GPU = bool(os.environ.get("OVGPU_REAL_GPU") or gpu_names())

settings.register_profile(
    "ovgpu",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ovgpu")


@pytest.fixture(scope="session")
def data():
    """The folder of public scans."""
    folder = os.environ.get("OVGPU_DATA", "")
    if not folder or not Path(folder).is_dir():
        missing("OVGPU_DATA does not name the folder of public scans")
    return Path(folder).resolve()


@pytest.fixture
def gpu(request, monkeypatch):
    """The GPU backend: the real one where there is a GPU, else strict stand-ins on the host.

    Parametrise indirectly with "address" or "thread" to run the kernels under that sanitizer.
    """
    sanitizer = getattr(request, "param", None)
    if REAL_GPU:
        if sanitizer == "thread":
            pytest.skip("one run is enough on a real GPU")
        yield GPU
        return
    fake_gpu.install(monkeypatch, sanitizer)
    fake_cuml.install(monkeypatch)
    cuda._module.cache_clear()
    yield GPU
    cuda._module.cache_clear()


@pytest.fixture
def traffic(gpu):
    """Counts of the stand-in's launches, uploads, downloads and waits."""
    if REAL_GPU:
        pytest.skip("only the stand-in counts its traffic")
    return strict_array.traffic


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
