import re
from pathlib import Path

import pytest

import ovgpu.kernels
from ovgpu.backend.cuda import COMPILE_OPTIONS
from tests.support.reference import real_module

SOURCES = sorted(Path(ovgpu.kernels.__file__).parent.glob("*.cu"))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_nvrtc_compiles_the_kernel_without_spills(source, architecture):
    nvrtc = real_module("cuda.bindings.nvrtc")
    options = [*COMPILE_OPTIONS, f"--gpu-architecture={architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), 0, [], [])

    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])

    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert set(re.findall(rb"(\d+) bytes spill", log)) == {b"0"}, log.decode()
    assert b"warning" not in log, log.decode()
