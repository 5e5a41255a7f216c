"""The versions that a result came from."""

import platform
from importlib.metadata import distributions

from ovgpu import __version__

_LIBRARIES = (
    "numpy scipy numba scikit-image scikit-learn pillow pydicom SimpleITK distributed dask-cuda "
    "cupy-cuda12x cupy-cuda13x cucim-cu12 cucim-cu13 cuml-cu12 cuml-cu13"
)


def library_versions() -> dict[str, str]:
    """Of ovgpu, Python and the libraries that are installed. Imports none of them."""
    found = {name: d.version for name in _LIBRARIES.split() for d in distributions(name=name)}
    return {"ovgpu": __version__, "python": platform.python_version(), **found}
