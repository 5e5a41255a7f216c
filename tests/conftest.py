import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import missing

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
