"""A job whose cases are text files that say how to behave, and ways to watch it."""

import csv
import ctypes
import os
import socket
import ssl
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from ovgpu.case import Case, Record
from ovgpu.errors import OvgpuError

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Doubler:
    """Doubles the number in each file, and logs each case it starts beside that file."""

    key: str = "doubler"
    columns: tuple = ("double", "mask")
    fits: int = 10**6
    pause_s: float = 0.0

    def __call__(self, cases, device):
        with (cases[0].path.parent / "chunks.log").open("a") as log:
            log.write(f"{os.getpid()} {len(cases)}\n")
        if len(cases) > self.fits:
            raise MemoryError
        return [self.one(case) for case in cases]

    def one(self, case):
        with (case.path.parent / "started.log").open("a") as log:
            log.write(f"{case.path.stem}\n")
        time.sleep(self.pause_s)
        text = case.path.read_text()
        if text == "crash":
            ctypes.string_at(0)
        if text == "hang":
            ctypes.PyDLL(None).sleep(600)  # With the GIL held, as a stuck decoder has it.
        if text == "greedy":
            raise MemoryError
        if text == "refused":
            raise OvgpuError(f"{case.path}: refused")
        if text == "flaky":
            if not case.path.with_suffix(".mended").exists():
                return Record("failed", "not yet")
            text = "1"
        if text == "none":
            return Record("no_lesion")
        number = int(text)
        return Record(
            "ok",
            row={"double": 2 * number},
            tables={"planes.parquet": {"plane": np.arange(2), "value": np.full(2, number / 2)}},
            mask=(".png", f"mask of {number}".encode()),
        )


def make_cases(folder, contents):
    folder = folder / "in"
    folder.mkdir(exist_ok=True)
    for index, content in enumerate(contents):
        (folder / f"c{index:03}.txt").write_text(str(content))
    return listed_cases(folder)


def listed_cases(folder):
    return [Case(path.stem, path) for path in sorted(Path(folder).glob("*.txt"))]


def _log(folder, name):
    path = folder / "in" / name
    return path.read_text().splitlines() if path.exists() else []


def started(folder):
    return _log(folder, "started.log")


def chunks(folder):
    """(process id, number of cases) of each call."""
    return [tuple(map(int, line.split())) for line in _log(folder, "chunks.log")]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def start_script(folder, *, workers, pause_s, finish="None"):
    """Run the Doubler over ``folder`` from a script that has no ``__main__`` guard."""
    script = folder / f"script{len(list(folder.glob('*.py')))}.py"
    script.write_text(f"""
import os, signal
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import run_to_folder
from tests.batch.jobs import Doubler, listed_cases
print("script ran", flush=True)
cases = listed_cases({str(folder / "in")!r})
options = BatchOptions(device="cpu", workers={workers})
job = Doubler(pause_s={pause_s})
run_to_folder(job, cases, {str(folder / "out")!r}, options, details={{}}, finish={finish})
""")
    return subprocess.Popen(
        [sys.executable, script],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listening(*pids):
    """The address of each port that these processes or their children listen on."""
    processes = [psutil.Process(pid) for pid in pids]
    processes += [child for process in processes for child in process.children(recursive=True)]
    sockets = [one for p in processes if is_alive(p.pid) for one in p.net_connections()]
    return {one.laddr for one in sockets if one.status == psutil.CONN_LISTEN}


def demands_a_certificate(port):
    """Whether this is a TLS port that hangs up on a client that has none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(tuple(port), timeout=30)) as connection:
        try:
            return connection.recv(1) == b""  # Dask greets a client that it admits.
        except (ssl.SSLError, ConnectionError):
            return True
