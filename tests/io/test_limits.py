import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
from numpy.lib import format as npy

from tests.io.samples import dicom, kretz, picture, speckle

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")
SMALL = speckle((2, 8, 8))


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_giants(folder):
    header = nibabel.Nifti1Header()
    header.set_data_shape((20_000,) * 3)
    (folder / "a.nii").write_bytes(header.binaryblock + bytes(100))
    sizes = "20000 20000 20000"
    (folder / "a.nrrd").write_text(
        f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: gzip\n\nxx"
    )
    (folder / "a.mha").write_text(
        f"NDims = 3\nDimSize = {sizes}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\nxx"
    )
    (folder / "a.vtk").write_text(
        f"# vtk DataFile Version 3.0\nx\nBINARY\nDATASET STRUCTURED_POINTS\nDIMENSIONS {sizes}\n"
        "SPACING 1 1 1\nORIGIN 0 0 0\nPOINT_DATA 8\nSCALARS s unsigned_char 1\nLOOKUP_TABLE d\nxx"
    )
    with (folder / "a.npy").open("wb") as file:
        shape = (20_000, 8000, 8000)
        npy.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": shape})
    dicom(folder / "a.dcm", SMALL, NumberOfFrames=2**31 - 1, Rows=4000, Columns=4000)
    (folder / "a.vol").write_bytes(kretz(SMALL, 1, {(0xC000, n): b"\0\x70" for n in (1, 2, 3)}))
    png = bytearray(picture(folder / "a.png", SMALL[0]).read_bytes())
    png[16:24] = struct.pack(">II", 2_000_000, 2_000_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "a.png").write_bytes(png)


def test_terabytes_are_refused_under_a_memory_cap_and_the_batch_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Each of its threads reserves address space.
    write_giants(tmp_path)
    picture(tmp_path / "good.png", speckle()[0])
    code = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 1024**3,) * 2)
import ovgpu
options = ovgpu.BatchOptions(device="cpu", workers=0)
for row in ovgpu.check_inputs(sys.argv[1], sys.argv[1] + "/out", options=options).rows:
    print(row["status"], "limit of" in row["message"])
"""
    assert python(code, tmp_path).splitlines() == ["failed True"] * 8 + ["ok False"]


def test_a_cine_of_5000_frames_is_read_in_bounded_memory(tmp_path):
    frames = np.broadcast_to(speckle((1, 256, 320)), (5000, 256, 320))
    path = dicom(
        tmp_path / "cine.dcm", frames[:2], NumberOfFrames=5000, FrameTime=20, PixelData=b""
    )
    with path.open("r+b") as file:
        file.seek(-4, 2)
        file.write(struct.pack("<I", frames.size))
        file.writelines(frame.tobytes() for frame in frames)
    code = """
import re, sys, pathlib, ovgpu
scan = ovgpu.read_scan(sys.argv[1])
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(scan.kind, len(scan.pixels), scan.pixels[-1].sum(), peak)
"""
    kind, count, total, peak_kb = python(code, path).split()
    path.unlink()
    assert (kind, int(count), int(total)) == ("cine", 5000, frames[0].sum())
    assert int(peak_kb) * 1024 < 0.6 * frames.size
