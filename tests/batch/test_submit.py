"""The scripts by themselves, and then through a real Slurm."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ovgpu.cli import main
from tests.batch.jobs import read_csv, wait_until
from tests.support.needs import missing

AWKWARD = 'it\'s 100% $(touch pwned) "a" #1'


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Six images and a broken file, in a working directory with an awkward name."""
    folder = tmp_path / AWKWARD
    (folder / "scans").mkdir(parents=True)
    for seed in range(6):
        pixels = np.random.default_rng(seed).integers(30, 200, (60 + 9 * seed, 80), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"scans/{seed}.png")
    (folder / "scans/broken.png").write_bytes(b"\x89PNG\r\n")
    monkeypatch.chdir(folder)
    return folder


def command(out="out"):
    return ["features", "scans", "--workflow", "gynescan", "--out", str(Path(out).absolute())]


def dry_run(capsys, *options, inner=()):
    assert main(["submit", "--dry-run", *options, "--", *command(), *inner]) == 0
    return capsys.readouterr().out


def test_a_dry_run_prints_both_scripts_and_writes_nothing(study, capsys):
    options = "--partition gpu --account lab --time 4:00:00 --gpus 2 --gpu-type a100 --shards 99"
    printed = dry_run(capsys, *options.split(), "--directive=--qos=long", "--setup", "module add x")
    array, merge = printed.split("#!/bin/bash")[1:]
    for line in ("--partition=gpu", "--account=lab", "--time=4:00:00", "--gres=gpu:a100:2"):
        assert f"#SBATCH {line}\n" in array
        assert f"#SBATCH {line}\n" in merge
    assert "#SBATCH --qos=long\n" in array
    assert "\nmodule add x\n" in array
    assert "#SBATCH --array=0-6\n" in array
    assert "--array" not in merge
    assert "--mem" not in printed
    assert [path.name for path in study.iterdir()] == ["scans"]


def test_a_command_for_the_cpu_asks_for_no_gpu(study, capsys):
    assert "--gres=gpu:1" in dry_run(capsys)
    assert "gres" not in dry_run(capsys, inner=["--device", "cpu"])


@pytest.mark.parametrize(
    ("options", "cores"), [("", 12), ("--gpus 2", 24), ("--gpus 0", 4), ("--gpus 2 --cpus 5", 5)]
)
def test_jobs_ask_for_the_cores_that_feed_their_gpus(study, capsys, options, cores):
    assert f"--cpus-per-task={cores}\n" in dry_run(capsys, *options.split())


def test_the_scripts_pass_shellcheck(study, capsys):
    if not shutil.which("shellcheck"):
        missing("shellcheck is not installed")
    for script in (dry_run(capsys), dry_run(capsys, "--live")):
        linted = ["shellcheck", "--severity=warning", "-"]
        assert subprocess.run(linted, input=script, text=True, check=False).returncode == 0


@pytest.mark.parametrize(
    ("system", "line"),
    [("slurm", "#SBATCH --gres=gpu:1"), ("pbs", ":ngpus=1"), ("lsf", "-gpu num=1"), ("sge", "#$")],
)
def test_live_workers_ask_for_a_gpu_and_its_cores_and_join_over_tls(
    study, capsys, tmp_path, system, line
):
    script = dry_run(capsys, "--live", "--system", system, inner=["--out", str(tmp_path / "o")])
    for words in (line, "workers.node tls://", "--tls-key", "--cores 12 --device auto"):
        assert words in script
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--partition", "a\nrm x", "--", *command()], "line break"),
        (["--directive", "qos long", "--", *command()], "give an option"),
        (["--shards", "0", "--", *command()], "at least one"),
        (["--", *command(), "--shard", "0/2"], "leave out --shard"),
        (["--gpus", "0", "--", *command(), "--device", "gpu"], "asks for none"),
        (["--", "status", "out"], "no batch command"),
        (["--", "train", "manifest.csv", "--out", "model"], "add --live"),
        (["--", "score", "scans", "--model", "absent.ovgpu", "--out", "out"], "absent.ovgpu"),
        (["--", "features", "elsewhere", "--out", "out"], "elsewhere"),
    ],
)
def test_a_mistake_is_caught_before_anything_is_queued(study, capsys, arguments, words):
    assert main(["submit", "--dry-run", *arguments]) == 2
    assert words in capsys.readouterr().err


class Slurm:
    """Runs programs beside a private Slurm, inside its network namespace."""

    def __init__(self, pid, configuration):
        self.enter = ["nsenter", "--net", "--uts", f"--target={pid}"]
        self.environment = os.environ | {"SLURM_CONF": configuration}

    def start(self, *arguments):
        return subprocess.Popen(
            [*self.enter, *arguments],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def output(self, *arguments):
        return self.start(*arguments).communicate(timeout=300)[0]

    def ovgpu(self, *arguments):
        return self.start(sys.executable, "-m", "ovgpu", *arguments)

    def queue(self, *filters):
        return self.output("squeue", "--noheader", "--array", "--format=%i", *filters).split()

    def ports(self):
        return {line.split()[3] for line in self.output("ss", "-Hltn").splitlines()}


@pytest.fixture(scope="module")
def slurm():
    starter = os.environ.get("OVGPU_WITH_SLURM")
    if not (starter and shutil.which("slurmctld") and os.geteuid() == 0):
        missing("a private Slurm needs root, its packages and OVGPU_WITH_SLURM")
    hold = [starter, "bash", "-c", 'echo $$ "$SLURM_CONF"; read -r']
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        yield Slurm(*holder.stdout.readline().split())


def assert_equals_a_local_run(study):
    assert main([*command("local"), "--device", "cpu", "--workers", "0", "--quiet"]) == 1
    assert [row["status"] for row in read_csv(study / "out/cases.csv")].count("ok") == 6
    for name in ("cases.csv", "planes.parquet"):
        assert (study / "out" / name).read_bytes() == (study / "local" / name).read_bytes()
    assert not list(study.parent.rglob("pwned"))


def test_an_array_with_a_cancelled_task_still_gives_the_local_table(study, slurm):
    stall = 'if [ "$SLURM_ARRAY_TASK_ID" = 1 ]; then sleep 600; fi'
    note = 'echo "GPUs: $CUDA_VISIBLE_DEVICES."'
    options = ["--shards", "2", "--cpus", "1", "--gpus", "1", "--setup", stall, "--setup", note]
    submit = slurm.ovgpu("submit", "--wait", *options, "--", *command(), "--device", "cpu")
    array = re.search(r"array (\d+)", submit.stdout.readline())[1]
    wait_until(lambda: slurm.queue(f"--jobs={array}") == [f"{array}_1"], seconds=300)
    status = slurm.ovgpu("status", "out").communicate()[0]
    done = int(re.search(r"(\d) of 7 done", status)[1])
    assert done in (3, 4)
    assert re.search(r"array \d+: 1 running\n.*merge \d+: 1 pending", status)

    slurm.output("scancel", f"{array}_1")
    printed = submit.communicate(timeout=300)[0]
    assert submit.returncode == 1
    assert "7 of 7 done" in printed
    assert "Failed: broken" in printed
    logs = study / "out/.ovgpu/logs"
    assert re.search(r"GPUs: [01]\.", (logs / f"shard-{array}_0.log").read_text())
    (merge,) = logs.glob("merge-*.log")
    assert f"({done - ('Failed' in status)} finished earlier)" in merge.read_text()
    assert_equals_a_local_run(study)


def test_a_task_near_its_time_limit_queues_again(study, slurm):
    hold = "touch begun; sleep 600 & wait"
    options = ["--shards", "1", "--cpus", "1", "--setup", hold]
    printed = slurm.ovgpu("submit", *options, "--", *command(), "--device", "cpu").communicate()[0]
    array, merge = re.search(r"array (\d+).*merge (\d+)", printed).groups()
    wait_until((study / "begun").exists)
    slurm.output("scancel", "--batch", "--signal=USR1", array)
    wait_until(lambda: "Restarts=1" in slurm.output("scontrol", "show", "job", array))
    assert slurm.queue("--states=PENDING", f"--jobs={merge}") == [merge]
    slurm.output("scancel", merge, array)
    wait_until(lambda: not slurm.queue())


def test_a_live_cluster_replaces_a_cancelled_worker_and_gives_the_local_table(study, slurm):
    ports_before = slurm.ports()
    stall = "mkdir first && sleep 600"
    options = ["--live", "--jobs", "1", "--cpus", "2", "--setup", stall]
    submit = slurm.ovgpu("submit", *options, "--", *command(), "--device", "cpu")
    wait_until((study / "first").exists)
    slurm.output("scancel", *slurm.queue())
    ports = set()
    wait_until(lambda: ports.update(slurm.ports()) or submit.poll() is not None, seconds=300)
    printed = submit.communicate()[0]
    assert submit.returncode == 1, printed
    assert "Traceback" not in printed
    assert {port.rpartition(":")[0] for port in ports - ports_before} == {"127.0.0.1"}
    wait_until(lambda: not slurm.queue())
    assert not list(study.rglob("*.pem"))
    assert_equals_a_local_run(study)


@pytest.mark.parametrize("kind", [[], ["--live"]])
def test_a_refusal_by_slurm_is_one_message(study, slurm, kind):
    submit = slurm.ovgpu("submit", *kind, "--partition", "absent", "--", *command())
    (line,) = submit.communicate(timeout=120)[0].splitlines()
    assert submit.returncode == 2
    assert "invalid partition" in line.lower()


def test_a_live_cluster_whose_jobs_never_connect_gives_up(study, slurm):
    hurried = (
        "import ovgpu.batch.queues.live as l, ovgpu.cli as c; l._TEND_MS = 300; exit(c.main())"
    )
    options = ["--live", "--jobs", "1", "--cpus", "1", "--setup", "exit 1"]
    submit = slurm.start(sys.executable, "-c", hurried, "submit", *options, "--", *command())
    printed = submit.communicate(timeout=120)[0]
    assert submit.returncode == 2
    assert "keep ending before they connect" in printed
    assert "Traceback" not in printed
