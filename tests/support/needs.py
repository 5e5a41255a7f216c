import os

import pytest


def missing(reason):
    """Skip for want of a tool or data. CI installs everything, so there it is a failure."""
    if os.environ.get("OVGPU_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)
