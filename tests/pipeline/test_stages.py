import threading
from dataclasses import dataclass, field

import numpy as np
import pytest

import ovgpu
from ovgpu import budget
from ovgpu.backend import CPU
from ovgpu.case import Case, Record
from ovgpu.io.scans import write_scan
from ovgpu.pipeline.stages import Task
from ovgpu.pipeline.subject import Subject
from ovgpu.pipeline.wave import waves_of
from ovgpu.scan import Scan

UNREADABLE, UNFINISHED = 3, 5


@dataclass
class Echo(Task):
    """Gives back each image's one grey value."""

    on_read: object = None
    on_compute: object = None
    on_finish: object = None
    waves: list = field(default_factory=list)

    def read(self, case, scan):
        if scan.pixels.max() == UNREADABLE:
            raise ovgpu.OvgpuError("unreadable")
        self.on_read and self.on_read(scan.pixels.max())
        return Subject(scan)

    def compute(self, wave):
        self.waves.append([int(subject.scan.pixels.max()) for subject in wave.subjects])
        self.on_compute and self.on_compute(self.waves[-1])
        return self.waves[-1]

    def finish(self, subject, computed):
        if computed == UNFINISHED:
            raise ovgpu.OvgpuError("unfinished")
        self.on_finish and self.on_finish(computed)
        return Record("ok", row={"value": computed})


@pytest.fixture
def cases(tmp_path, monkeypatch):
    for device in ("cpu", "gpu"):
        monkeypatch.setitem(budget.WAVE_CASES, device, 4)
    for value in range(14):
        write_scan(
            tmp_path / f"{value}.png", ovgpu.Scan(np.full((1, 3, 4), value, np.uint8), "image")
        )
    return [Case(str(value), tmp_path / f"{value}.png") for value in range(14)]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_records_keep_their_order_and_a_bad_case_fails_alone(cases, gpu, device):
    task = Echo()
    records = task(cases, device)
    assert task.waves == [[0, 1, 2, 4], [5, 6, 7, 8], [9, 10, 11, 12], [13]]
    assert [r.row.get("value") or r.message for r in records[1:7]] == [
        1, 2, "unreadable", 4, "unfinished", 6
    ]  # fmt: skip
    assert [record.status for record in records].count("ok") == 12
    assert {record.row["columns"] for record in records} == {4}
    assert records[0].seconds.keys() == {"read", "compute", "finish"}


def test_for_a_gpu_three_waves_are_read_computed_and_finished_at_once(cases, gpu):
    meeting, met = threading.Barrier(3, timeout=60), []

    def meet_at(wanted):
        def meet(value):
            if value == wanted:
                meeting.wait()
                met.append(threading.current_thread())

        return meet

    Echo(meet_at(13), meet_at([5, 6, 7, 8]), meet_at(0))(cases, "gpu")
    assert len(set(met)) == 3
    assert threading.main_thread() in met


@pytest.mark.parametrize("stage", ["on_read", "on_compute", "on_finish"])
def test_running_out_of_memory_ends_the_chunk_and_its_threads(cases, gpu, stage):
    def greedy(_):
        raise MemoryError

    threads = threading.active_count()
    with pytest.raises(MemoryError):
        Echo(**{stage: greedy})(cases, "gpu")
    assert threading.active_count() == threads


def test_a_wave_counts_the_black_screen_that_it_holds_in_memory(monkeypatch):
    screen = np.zeros((1, 400, 500), np.uint8)
    screen[:, 100:164, 100:164] = np.random.default_rng(0).integers(40, 200, (64, 64))
    monkeypatch.setitem(budget.WAVE_HOST_BYTES, "cpu", 3 * screen.size)
    subjects = [Subject(Scan(screen, "image", (None, None, None))) for _ in range(7)]
    assert [len(wave) for wave in waves_of(subjects, CPU)] == [3, 3, 1]
