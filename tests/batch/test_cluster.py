import json
import os
import subprocess
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest
from distributed import Client, Security

from ovgpu.backend.devices import DeviceChoice
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers.runner import Runner
from ovgpu.errors import OvgpuError
from tests.batch.jobs import (
    Doubler,
    chunks,
    demands_a_certificate,
    is_alive,
    listening,
    make_cases,
    started,
    wait_until,
)

KINDS = {
    "nanny": ["--nthreads", 1],
    "no nanny": ["--nthreads", 1, "--no-nanny"],
    "threads": ["--nthreads", 2],
    "queue job": ["--cores", 1, "--interface", "lo"],
}


@contextmanager
def program(module, *arguments):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": ""}
    with psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            kill_with_children(process)


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def dask_program(name, *arguments):
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    return program(f"distributed.cli.dask_{name}", *arguments, *local)


def start_worker(kind, *arguments):
    if kind == "queue job":  # What --live and the compose file run.
        return program("ovgpu.batch.workers.node", *arguments, *KINDS[kind])
    return dask_program("worker", *arguments, *KINDS[kind])


@pytest.fixture
def users_cluster(tmp_path):
    """A scheduler that demands TLS, and a way to add a worker to it."""
    keys, cert, key = Security.temporary(), tmp_path / "cert.pem", tmp_path / "key.pem"
    cert.write_text(keys.tls_worker_cert)
    key.write_text(keys.tls_worker_key)
    tls, contact = (
        ("--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key),
        tmp_path / "s.json",
    )
    with dask_program("scheduler", "--port", 0, "--scheduler-file", contact, *tls) as scheduler:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        yield types.SimpleNamespace(
            scheduler=scheduler,
            worker=lambda kind="nanny": start_worker(kind, address, *tls),
            options=BatchOptions(
                scheduler=address, tls_ca_file=cert, tls_cert=cert, tls_key=key, progress=False
            ),
        )


def worker_pids(cluster):
    cert, key = str(cluster.options.tls_cert), str(cluster.options.tls_key)
    security = Security(tls_ca_file=cert, tls_client_cert=cert, tls_client_key=key)
    with Client(cluster.options.scheduler, security=security, set_as_default=False) as client:
        client.wait_for_workers(1)
        return set(client.run(os.getpid).values())


@pytest.mark.parametrize("kind", KINDS)
def test_bad_cases_fail_alone_on_any_kind_of_joined_worker(
    tmp_path, users_cluster, monkeypatch, kind
):
    # The client has a GPU; the workers have none.
    monkeypatch.setattr(
        "ovgpu.batch.workers.runner.choose_device", lambda _: DeviceChoice("gpu", 1, "")
    )
    cases = make_cases(tmp_path, ["crash", "hang", *range(4)])
    options = replace(users_cluster.options, case_timeout_s=1)
    with users_cluster.worker(kind), Runner(options) as runner:
        before = worker_pids(users_cluster)
        crash, hang, *others = runner.run(Doubler(), cases, "")
        assert runner.device == "cpu"
        assert runner.most_workers == KINDS[kind][1]
        runner.release()
        computed = {pid for pid, _ in chunks(tmp_path)}
        if kind in ("nanny", "queue job"):
            assert before < computed
        else:  # Such a worker is not ours to crash, and our processes leave with us.
            assert worker_pids(users_cluster) == before
            wait_until(lambda: not any(map(is_alive, computed)))
    assert "died twice (Segmentation fault)" in crash.message
    assert "--case-timeout" in hang.message
    assert [record.row["double"] for record in others] == [0, 2, 4, 6]
    assert [started(tmp_path).count(name) for name in ("c000", "c001")] == [2, 1]


def test_a_case_is_not_blamed_for_nodes_that_fail_under_it(tmp_path, users_cluster, monkeypatch):
    monkeypatch.setattr("ovgpu.batch.workers.cluster._ANSWER_S", 0.2)
    (case,) = make_cases(tmp_path, ["hang"])
    with Runner(users_cluster.options) as runner, ThreadPoolExecutor(1) as thread:
        running = thread.submit(runner.run, Doubler(), [case], "")
        for node in (1, 2):
            with users_cluster.worker():
                wait_until(lambda: len(started(tmp_path)) == node)  # noqa: B023
                time.sleep(0.1)
                case.path.write_text("hang" if node == 1 else "21")
        with users_cluster.worker():
            assert running.result()[0].row == {"double": 42}


def test_leaving_a_joined_cluster_stops_the_chunk_in_progress(tmp_path, users_cluster):
    cases = make_cases(tmp_path, [100000, "hang"])
    with users_cluster.worker() as nanny:
        with Runner(users_cluster.options) as runner:
            stream = runner.stream(Doubler(), cases, "")
            next(stream)
            wait_until(lambda: "c001" in started(tmp_path))
        wait_until(lambda: not is_alive(chunks(tmp_path)[-1][0]), seconds=30)
        assert nanny.poll() is None


def test_workers_without_the_device_or_with_another_version_stop_the_run(
    tmp_path, users_cluster, monkeypatch
):
    cases = make_cases(tmp_path, [1])
    with users_cluster.worker(), Runner(replace(users_cluster.options, device="gpu")) as runner:
        with pytest.raises(OvgpuError, match=r"a worker cannot .* --device gpu"):
            runner.run(Doubler(), cases, "")
        monkeypatch.setattr("ovgpu.batch.workers.runner.__version__", "99")
        with pytest.raises(OvgpuError, match="not 99"):
            runner.run(Doubler(), cases, "")
    assert not started(tmp_path)


def test_losing_the_scheduler_is_one_clear_error_and_ends_our_own_workers(tmp_path, users_cluster):
    def kill_scheduler():
        wait_until(lambda: started(tmp_path))
        users_cluster.scheduler.kill()

    killer = threading.Thread(target=kill_scheduler)
    killer.start()
    with users_cluster.worker("queue job") as node:
        worker_pids(users_cluster)
        ports = listening(node.pid)
        assert len(ports) == 2  # A nanny and its worker: no HTTP port.
        assert all(map(demands_a_certificate, ports))
        with (
            pytest.raises(OvgpuError, match="run the same command again"),
            Runner(users_cluster.options) as runner,
        ):
            runner.run(Doubler(), make_cases(tmp_path, ["hang"]), "")
        node.wait(30)
        assert not is_alive(chunks(tmp_path)[0][0])
    killer.join()


def test_a_tls_scheduler_without_keys_says_which_options_are_missing(users_cluster):
    options = BatchOptions(scheduler=users_cluster.options.scheduler, progress=False)
    with pytest.raises(OvgpuError, match="--tls-cert"), Runner(options) as runner:
        runner.map(abs, [1], "")
