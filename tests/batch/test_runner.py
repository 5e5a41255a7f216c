import os
import signal
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Record
from ovgpu.errors import OvgpuError
from tests.batch.jobs import Doubler, chunks, is_alive, listening, make_cases, started


def runner(workers=1, **options):
    return Runner(BatchOptions(device="cpu", workers=workers, progress=False, **options))


@pytest.mark.parametrize("workers", [0, 1, 2])
def test_results_keep_the_order_of_the_cases_and_small_cases_share_chunks(tmp_path, workers):
    numbers = [7**power for power in range(60)]  # Files of rising size are computed in reverse.
    with runner(workers) as run:
        results = run.run(Doubler(), make_cases(tmp_path, numbers), "")
    assert [result.row["double"] for result in results] == [2 * n for n in numbers]
    assert len(started(tmp_path)) == 60
    assert len(chunks(tmp_path)) < 30
    pids = {pid for pid, _ in chunks(tmp_path)}
    assert len(pids) == max(1, workers)
    assert (os.getpid() in pids) == (workers == 0)
    assert not any(is_alive(pid) for pid in pids - {os.getpid()})


@pytest.mark.parametrize(("workers", "cluster_bytes"), [(1, 2**30), (1, 0), (2, 0)])
def test_cases_that_crash_hang_or_raise_fail_alone(tmp_path, monkeypatch, workers, cluster_bytes):
    monkeypatch.setattr("ovgpu.batch.workers.runner._CLUSTER_BYTES", cluster_bytes)
    bad = {3: "crash", 8: "hang", 9: "words", 12: "greedy", 15: "refused"}
    cases = make_cases(tmp_path, [bad.get(index, 10**9 + index) for index in range(24)])
    with runner(workers, case_timeout_s=1.5) as run:
        results = run.run(Doubler(), cases, "")
    messages = {i: result.message for i, result in enumerate(results) if result.status == "failed"}
    assert messages.keys() == bad.keys()
    assert all(str(cases[index].path) in message for index, message in messages.items())
    assert "Segmentation fault" in messages[3]
    assert "--case-timeout" in messages[8]
    assert "ValueError" in messages[9]
    assert "out of memory" in messages[12]
    assert messages[15] == f"{cases[15].path}: refused"
    assert results[23].row["double"] == 2 * (10**9 + 23)


def in_dask_worker(_):
    """Whether this runs as a task in the Dask worker's own process."""
    return "Dask" in threading.current_thread().name


def where(cases, device):
    return [Record("ok", row={"dask": in_dask_worker(case)}) for case in cases]


@pytest.mark.parametrize(("file_bytes", "by_dask"), [(1, False), (5 * 2**20, True)])
def test_dasks_own_worker_computes_unless_the_job_is_tiny(tmp_path, file_bytes, by_dask):
    with runner(1) as run:
        results = run.run(where, make_cases(tmp_path, ["1" * file_bytes] * 2), "")
    assert [result.row["dask"] for result in results] == [by_dask] * 2


def test_a_tiny_job_that_turns_out_slow_moves_to_a_cluster(monkeypatch):
    monkeypatch.setattr("ovgpu.batch.workers.runner._CLUSTER_AFTER_S", {"cpu": 0.1})
    monkeypatch.setattr("ovgpu.batch.workers.runner.place_workers", lambda *_: [None] * 2)
    with runner(None) as run:
        by_dask = run.map(lambda n: time.sleep(0.2) or in_dask_worker(n), range(3), "")
    assert by_dask == [False, True, True]


def test_no_more_workers_start_than_there_are_items():
    with runner(3) as run:
        run.map(abs, range(2), "")
        assert len(listening(os.getpid())) == 1 + 2 * 2  # A scheduler; each nanny and its worker.
        run.map(abs, range(9), "")
        assert run.most_workers == 3
    assert not listening(os.getpid())


def test_a_cluster_that_cannot_start_is_one_clear_error(monkeypatch, capfd):
    monkeypatch.setenv("DASK_DISTRIBUTED__NANNY__PRELOAD", "['no_such_module']")
    with runner(2) as run, pytest.raises(OvgpuError, match=r"did not start.*no_such_module"):
        run.map(abs, range(2), "")
    assert capfd.readouterr().err == ""


def test_a_cluster_starts_under_a_long_tmpdir_and_leaves_nothing_there(tmp_path, monkeypatch):
    (scratch := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with runner(2) as run:
        assert run.map(abs, [-1, -2], "") == [1, 2]
    assert not list(scratch.iterdir())


def test_running_out_of_memory_shrinks_the_chunks_for_good(tmp_path):
    with runner(0) as run:
        results = run.run(Doubler(fits=5), make_cases(tmp_path, range(200)), "")
    assert [result.row["double"] for result in results] == list(range(0, 400, 2))
    sizes = [size for _, size in chunks(tmp_path)]
    assert 1 <= sum(size > 5 for size in sizes) <= 4


@dataclass
class CountsItsArrivals:
    log: object
    key = ""
    columns = ()

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as log:
            log.write(f"{os.getpid()}\n")

    def __call__(self, cases, device):
        return [Record("ok") for _ in cases]


def test_a_job_travels_to_each_worker_once(tmp_path):
    with runner(2) as run:
        run.run(CountsItsArrivals(tmp_path / "log"), make_cases(tmp_path, range(100)), "")
    arrivals = (tmp_path / "log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


def test_map_keeps_order_passes_exceptions_on_and_carries_on_after_one():
    with runner(2) as run:
        assert run.map(lambda n: n * n, range(9), "") == [0, 1, 4, 9, 16, 25, 36, 49, 64]
        with pytest.raises(ZeroDivisionError):
            run.map(lambda n: 1 / n, [2, 0, 1], "")
        assert run.map(abs, [], "") == []
        assert run.map(abs, [-4], "") == [4]


def test_map_names_the_work_whose_worker_keeps_dying():
    with runner() as run, pytest.raises(OvgpuError, match=r"Folds: a worker died twice.*memory"):
        run.map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1], "Folds")


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_use_one_thread(monkeypatch, workers):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")

    def threads(_):
        from threadpoolctl import threadpool_info

        np.ones((2, 2)) @ np.ones((2, 2))
        return {library["num_threads"] for library in threadpool_info()}

    with runner(workers) as run:
        assert run.map(threads, range(2), "") == [{1}, {1}]


def test_progress_and_the_choice_of_device_go_to_standard_error(tmp_path, capsys):
    with Runner(BatchOptions(device="cpu", workers=0)) as run:
        run.run(Doubler(), make_cases(tmp_path, range(3)), "Scoring")
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Device: cpu" in printed.err
    assert "Scoring" in printed.err
    assert "3/3" in printed.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shard": (2, 2)}, "count from 0"),
        ({"shard": (-1, 2)}, "count from 0"),
        ({"workers": -1}, "negative"),
        ({"device": "tpu"}, "auto, cpu or gpu"),
        ({"case_timeout_s": float("nan")}, "positive"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "leave out --workers"),
        ({"tls_cert": "cert.pem"}, "together"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    with pytest.raises(OvgpuError, match=words):
        BatchOptions(**options)
