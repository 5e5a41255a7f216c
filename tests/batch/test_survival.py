"""Real signals to a real script, which has no ``__main__`` guard."""

import os
import signal
from collections import Counter

import psutil
import pytest

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import run_to_folder
from ovgpu.batch.store.packs import Store
from ovgpu.batch.store.plan import Plan
from tests.batch.jobs import (
    Doubler,
    chunks,
    demands_a_certificate,
    is_alive,
    listening,
    make_cases,
    start_script,
    started,
    wait_until,
)

INLINE = BatchOptions(device="cpu", workers=0, progress=False)
STAY = "lambda _: signal.pause()"


def outputs(out):
    files = [out / "cases.csv", out / "cases.parquet", out / "planes.parquet"]
    return {p.name: p.read_bytes() for p in [*files, *(out / "masks").iterdir()]}


def undisturbed(tmp_path, cases):
    run_to_folder(Doubler(), cases, tmp_path / "plain", INLINE, details={})
    return outputs(tmp_path / "plain")


def stored(tmp_path):
    state = tmp_path / "out/.ovgpu"
    if not (plan := Plan.load(state)):
        return set()
    store = Store(state, plan.job)
    return {case for case, key in zip(plan.ids, plan.keys, strict=True) if store.is_finished(key)}


def assert_resumes(tmp_path, cases):
    wait_until(lambda: not any(is_alive(pid) for pid, _ in chunks(tmp_path)), seconds=20)
    kept, before = stored(tmp_path), len(started(tmp_path))
    run_to_folder(Doubler(), cases, tmp_path / "out", INLINE, details={})
    assert sorted(started(tmp_path)[before:]) == [c.id for c in cases if c.id not in kept]
    assert outputs(tmp_path / "out") == undisturbed(tmp_path, cases)
    return kept


def test_a_killed_worker_costs_no_case_and_every_port_needs_the_key(tmp_path):
    cases = make_cases(tmp_path, range(40))
    script = start_script(tmp_path, workers=2, pause_s=0.2)
    wait_until(lambda: len({pid for pid, _ in chunks(tmp_path)}) == 2)
    ports = listening(script.pid)
    assert len(ports) == 5  # The scheduler, two nannies and two workers: no HTTP port.
    assert {port.ip for port in ports} == {"127.0.0.1"}
    assert all(demands_a_certificate(port) for port in ports)
    for process in psutil.Process(script.pid).children(recursive=True):
        assert "PRIVATE KEY" not in str([process.cmdline(), process.environ()])
    os.kill(chunks(tmp_path)[-1][0], signal.SIGKILL)
    printed, errors = script.communicate()
    assert (script.returncode, printed) == (0, "script ran\n")
    assert "distributed" not in errors
    assert len({pid for pid, _ in chunks(tmp_path)}) == 3
    assert len(assert_resumes(tmp_path, cases)) == 40


@pytest.mark.parametrize(
    ("workers", "moment"),
    [
        (1, ".ovgpu/plan-*"),
        (1, ".ovgpu/store-*/*/*.pack"),
        (2, ".ovgpu/store-*/*/*.pack"),
        (1, "masks/*"),
        (1, "planes.parquet"),
    ],
)
def test_a_run_killed_at_any_moment_resumes_to_the_same_files(tmp_path, workers, moment):
    cases = make_cases(tmp_path, range(150))
    script = start_script(tmp_path, workers=workers, pause_s=0.003, finish=STAY)
    wait_until(lambda: any((tmp_path / "out").glob(moment)))
    script.kill()
    script.communicate()
    assert script.returncode == -signal.SIGKILL
    assert assert_resumes(tmp_path, cases) or "plan" in moment


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_even_hung_workers_and_keeps_what_is_done(tmp_path, workers, stop):
    make_cases(tmp_path, [100000, 200000, "hang", "hang"])
    script = start_script(tmp_path, workers=workers, pause_s=0)
    wait_until(lambda: "c002" in started(tmp_path) and stored(tmp_path))
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if stop == signal.SIGINT else os.kill)(script.pid, stop)
    _, errors = script.communicate(timeout=30)
    assert script.returncode in (-stop, 128 + stop)
    assert "distributed" not in errors.replace("/distributed/", "")
    wait_until(lambda: not any(is_alive(pid) for pid, _ in chunks(tmp_path)), seconds=20)
    assert stored(tmp_path)


def test_two_jobs_share_one_output_folder(tmp_path):
    cases = make_cases(tmp_path, range(150))
    scripts = [start_script(tmp_path, workers=1, pause_s=0.003) for _ in range(2)]
    assert [(script.communicate(), script.returncode)[1] for script in scripts] == [0, 0]
    assert max(Counter(started(tmp_path)).values()) <= 2
    assert len(assert_resumes(tmp_path, cases)) == 150


def test_small_work_imports_no_dask(tmp_path):
    make_cases(tmp_path, range(2))
    imported = "lambda _: print({'dask', 'distributed'} & set(__import__('sys').modules))"
    script = start_script(tmp_path, workers=None, pause_s=0, finish=imported)
    assert script.communicate()[0] == "script ran\nset()\n"
