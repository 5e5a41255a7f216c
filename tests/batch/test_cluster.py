import json
import os
import subprocess
import sys
import threading
import types
from contextlib import contextmanager
from dataclasses import replace

import pytest
from distributed import LocalCluster, Security, WorkerPlugin

from ovgpu.backend.devices import DeviceChoice
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.workers.runner import Runner
from ovgpu.errors import OvgpuError
from tests.batch.jobs import Doubler, chunks, is_alive, listening, make_cases, started, wait_until


@contextmanager
def dask_program(name, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{name}", *map(str, arguments)]
    command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": ""}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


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
            worker=lambda: dask_program("worker", address, "--no-nanny", "--nthreads", 1, *tls),
            options=BatchOptions(
                scheduler=address, tls_ca_file=cert, tls_cert=cert, tls_key=key, progress=False
            ),
        )


def test_a_joined_cluster_survives_bad_cases_and_a_lost_worker(
    tmp_path, users_cluster, monkeypatch
):
    # The client has a GPU; the workers have none.
    monkeypatch.setattr(
        "ovgpu.batch.workers.runner.choose_device", lambda _: DeviceChoice("gpu", 1, "")
    )
    cases = make_cases(tmp_path, [*range(100, 120), "crash"])
    with users_cluster.worker() as first, Runner(users_cluster.options) as runner:
        stream = runner.stream(Doubler(pause_s=0.05), cases, "")
        finished = [next(stream)]
        first.kill()
        with users_cluster.worker() as second:
            finished += stream
            assert runner.device == "cpu"
            runner.release()
            wait_until(lambda: not any(is_alive(pid) for pid, _ in chunks(tmp_path)))
            assert second.poll() is None
    results = {
        i: r for chunk in finished for i, r in zip(chunk.indices, chunk.results, strict=True)
    }
    assert [results[i].row["double"] for i in range(20)] == list(range(200, 240, 2))
    assert "died twice" in results[20].message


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


def test_losing_the_scheduler_is_one_clear_error(tmp_path, users_cluster):
    def kill_scheduler():
        wait_until(lambda: started(tmp_path))
        users_cluster.scheduler.kill()

    killer = threading.Thread(target=kill_scheduler)
    killer.start()
    with (
        users_cluster.worker(),
        pytest.raises(OvgpuError, match="run the same command again"),
        Runner(users_cluster.options) as runner,
    ):
        runner.run(Doubler(), make_cases(tmp_path, ["hang"]), "")
    killer.join()


def test_a_tls_scheduler_without_keys_says_which_options_are_missing(users_cluster):
    options = BatchOptions(scheduler=users_cluster.options.scheduler, progress=False)
    with pytest.raises(OvgpuError, match="--tls-cert"), Runner(options) as runner:
        runner.map(abs, [1], "")


class CPUAffinity(WorkerPlugin):
    def __init__(self, cores):
        self.cores = cores

    def setup(self, worker):
        os.sched_setaffinity(0, self.cores)  # Fails for cores that are not ours.


class LocalCUDACluster(LocalCluster):
    """dask-cuda's cluster without its calls to the driver: one nanny a visible GPU."""

    def __init__(self, n_workers, **options):
        super().__init__(n_workers=0, threads_per_worker=1, processes=True, **options)
        self.scale(n_workers)
        self.sync(self._correct_state)
        LocalCUDACluster.latest = self

    def new_worker_spec(self):
        visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        name = min(set(visible) - set(self.worker_spec))
        own = {"env": {"CUDA_VISIBLE_DEVICES": name}, "plugins": {CPUAffinity([10**4])}}
        options = self.new_spec["options"] | own
        return {name: self.new_spec | {"options": options}}


def test_each_allotted_gpu_gets_a_worker_on_loopback_that_admits_only_us(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask_cuda", sys.modules[__name__])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(
        "ovgpu.batch.workers.runner.choose_device", lambda _: DeviceChoice("gpu", 2, "")
    )
    ports_before = listening(os.getpid())

    def visible(_):
        import time

        time.sleep(0.2)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with Runner(BatchOptions(workers=8, progress=False)) as runner:
        assert set(runner.map(visible, range(8), "")) == {"3", "5"}
        ports = listening(os.getpid()) - ports_before
        assert {port.ip for port in ports} == {"127.0.0.1"}
        cluster = LocalCUDACluster.latest
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        assert all(a.startswith("tls://") for a in cluster.scheduler.workers)
        context = cluster.security.get_listen_args("scheduler")["ssl_context"]
        assert context.verify_mode.name == "CERT_REQUIRED"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3,5"
