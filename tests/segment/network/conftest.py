import pytest

from tests.support.networks import need_networks


@pytest.fixture(autouse=True, scope="session")
def _extras():
    need_networks()
