"""Array in, matching libraries out. The only importer of CuPy, cuCIM and cuML."""

from ovgpu.backend.arrays import CPU, GPU, Array, Backend, Device, backend_of, get_backend, to_host

__all__ = ["CPU", "GPU", "Array", "Backend", "Device", "backend_of", "get_backend", "to_host"]
