"""Stands in for `cupy.RawModule`: builds the unchanged CUDA source for the host, and runs it."""

import hashlib
import io
import math
import os
import re
import shutil
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from tests.support.needs import missing
from tests.support.strict_array import StrictArray, traffic

HEADER = Path(__file__).with_name("cuda_on_host.h")
BUILDS = Path(__file__).parents[2] / "build" / "host-kernels"
KERNEL = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)')
DYNAMIC_SHARED = re.compile(r"extern __shared__ ([\w ]+?) (\w+)\[\];")


class KernelFault(AssertionError):
    pass


@cache
def build(code, sanitizer):
    if not shutil.which("g++") or sys.platform != "linux":
        missing("running CUDA source on the host needs g++ on Linux")
    assert not re.search(r"(?<!extern )(?<!static )__shared__", code), "write `static __shared__`"
    program = "\n".join(
        [
            HEADER.read_text(),
            *(f'extern {t} {n}[] asm("host_shared");' for t, n in DYNAMIC_SHARED.findall(code)),
            '#line 1 "kernel.cu"',
            code,
            "int main(int, char** argv) {",
            *(f'if (!strcmp(argv[1], "{n}")) return host::run({n});' for n in KERNEL.findall(code)),
            'host::fail("no such kernel", -1); }',
        ]
    )
    flags = ["-std=c++17", "-O1", "-g1", "-pthread", "-ffp-contract=off", "-fno-strict-aliasing"]
    flags += [f"-fsanitize={sanitizer}"] if sanitizer else []
    executable = BUILDS / hashlib.sha256(repr((program, flags)).encode()).hexdigest()[:20]
    if not executable.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        partial = executable.with_suffix(f".{os.getpid()}")
        command = ["g++", *flags, "-x", "c++", "-", "-o", partial]
        built = subprocess.run(command, input=program, text=True, capture_output=True)
        assert built.returncode == 0, built.stderr
        partial.replace(executable)
    return executable


def encode(argument):
    if argument is None:
        return struct.pack("4q", 2, 0, 0, 0)
    is_array = isinstance(argument, StrictArray)
    assert is_array or isinstance(argument, np.generic), f"{type(argument)} passed to a kernel"
    values = argument.host if is_array else np.asarray(argument)
    assert values.flags.c_contiguous, "a kernel sees only the pointer: pass contiguous arrays"
    head = struct.pack("4q", is_array, values.itemsize, values.dtype.kind == "f", values.nbytes)
    return head + values.tobytes()


class HostModule:
    def __init__(self, sanitizer, *, code, options=()):
        self.executable = build(code, sanitizer)

    def get_function(self, name):
        def kernel(grid, block, arguments, *, shared_mem=0):
            grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
            assert 0 < math.prod(block) <= 1024, f"no device runs a block of {block}"
            assert min(grid) > 0, f"no device runs a grid of {grid}"
            assert max(grid[1:]) < 2**16, f"no device runs a grid of {grid}"
            assert shared_mem <= 48 * 1024, "more shared memory than a block gets"
            traffic["launches"] += 1
            head = struct.pack("8I", *grid, *block, shared_mem, len(arguments))
            ran = subprocess.run(
                # Old sanitizers crash under the address randomisation of new kernels.
                ["setarch", "-R", self.executable, name],
                input=head + b"".join(map(encode, arguments)),
                capture_output=True,
                timeout=300,
                env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},
            )
            if ran.returncode:
                raise KernelFault(f"{name}: {ran.stderr.decode()[:3000]}")
            output = io.BytesIO(ran.stdout)
            for array in (a.host for a in arguments if isinstance(a, StrictArray)):
                if content := output.read(*struct.unpack("Q", output.read(8))):
                    array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)

        return kernel
