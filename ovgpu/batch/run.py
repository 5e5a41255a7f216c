"""A command's whole run: compute what the store lacks, then write the output folder."""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from ovgpu.backend import Device
from ovgpu.batch.options import BatchOptions
from ovgpu.batch.store.keys import case_inputs, case_key, case_weight, job_key
from ovgpu.batch.store.packs import Store
from ovgpu.batch.store.plan import Plan
from ovgpu.batch.versions import library_versions
from ovgpu.batch.workers.chunks import assign_shards
from ovgpu.batch.workers.runner import Runner
from ovgpu.case import BASE_COLUMNS, Case, Cell, Record
from ovgpu.io.output.folder import OutputFolder, explain_full_disk
from ovgpu.io.output.names import file_names
from ovgpu.io.output.owner import claim, command_of, require_owner
from ovgpu.io.output.results import (
    CASE_TABLES,
    REPORT,
    Table,
    case_table,
    write_new_masks,
    write_outputs,
)

RESERVED_NAMES = (*CASE_TABLES, "run.json")


class Job(Protocol):
    """Work whose results are stored.

    A result must not depend on a case's ``id``, ``patient`` or ``extra``: it is reused when only
    these change.
    """

    @property
    def key(self) -> str:
        """A digest of everything but the case that a result depends on."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __call__(self, cases: Sequence[Case], device: Device) -> list[Record]: ...


@dataclass
class Run:
    """What became of a command's cases; of its own share, for a shard."""

    folder: OutputFolder
    """Write further files through this, so that none of the user's is replaced."""
    cases: Sequence[Case]
    table: Table
    """The columns of ``cases.csv``."""
    details: dict[str, Any]
    """The content of ``run.json``."""
    result: Callable[[int], Record]
    """The whole result of the case at an index, read from the store."""
    shard: tuple[int, int] | None = None
    columns: Sequence[str] = ()
    """Those that every case has from ovgpu, as opposed to the manifest."""

    @property
    def out(self) -> Path:
        return self.folder.path

    @property
    def failed(self) -> int:
        return self.table["status"].count("failed")

    @cached_property
    def rows(self) -> list[dict[str, Cell]]:
        rows = zip(*self.table.values(), strict=True)
        return [dict(zip(self.table, row, strict=True)) for row in rows]


def run_to_folder(
    job: Job,
    cases: Sequence[Case],
    out: str | os.PathLike[str],
    options: BatchOptions | None = None,
    *,
    details: Mapping[str, Any],
    finish: Callable[[Run], object] | None = None,
) -> Run:
    """Resume or start a run. ``finish`` is called once the tables are written, for the report."""
    started, clock = datetime.now(UTC), time.monotonic()
    options = options or BatchOptions()
    folder = OutputFolder(out, (path for case in cases for path in case_inputs(case)))
    require_owner(folder, command_of(details))
    folder.require_free([*RESERVED_NAMES, *([REPORT] if finish else [])])
    keys = [case_key(case) for case in cases]
    plan = Plan(job_key(job.key), [case.id for case in cases], keys)
    if options.shard:
        index, count = options.shard
        shards = assign_shards([case_weight(case) for case in cases], keys, count)
        ours = [i for i, shard in enumerate(shards) if shard == index]
        cases, keys = [cases[i] for i in ours], [keys[i] for i in ours]

    with Runner(options) as runner, explain_full_disk(folder.path):
        folder.create()
        claim(folder, command_of(details))
        plan.save(folder.state)
        store = Store(folder.state, plan.job)
        wanted = dict(zip(keys, cases, strict=True))
        stems = {} if options.shard else dict(zip(keys, file_names(plan.ids), strict=True))
        reused, stages_s = _fill(store, runner, job, wanted, folder, stems)
        runner.release()
        computing_s = time.monotonic() - clock

        def result(index: int) -> Record:
            return store.result(keys[index])

        summary = {
            "versions": library_versions(),
            "started": started.isoformat(timespec="seconds"),
            "workers": runner.most_workers,
            **_tally(store, keys, reused, runner),
            **details,
        }
        summary["timings"]["stages_s"] = stages_s
        if options.shard:
            table = case_table(cases, job.columns, result)
            return Run(folder, cases, table, summary, result, options.shard)
        with folder.locked():
            table = write_outputs(folder, cases, job.columns, result)
            total_s = time.monotonic() - clock
            summary["timings"] |= {"computing_s": computing_s, "total_s": total_s}
            folder.write("run.json", json.dumps(summary, indent=2, default=str).encode() + b"\n")
            run = Run(folder, cases, table, summary, result, columns=(*BASE_COLUMNS, *job.columns))
            if finish:
                finish(run)
            plan.mark_written(folder.state, run.failed)
        return run


def _fill(
    store: Store,
    runner: Runner,
    job: Job,
    wanted: dict[str, Case],
    folder: OutputFolder,
    mask_stems: dict[str, str],
) -> tuple[set[str], dict[str, float]]:
    """Compute the cases that are not finished.

    Gives the keys of those that were, and the seconds that the workers spent in each stage.
    """
    finished = {key for key in wanted if store.is_finished(key)}
    keys = [key for key in wanted if key not in finished]
    tables: set[str] = set()
    stages: defaultdict[str, float] = defaultdict(float)
    chunks = runner.stream(job, [wanted[key] for key in keys], "Cases", done=len(finished))
    with closing(chunks):
        for chunk in chunks:
            its_keys = [keys[index] for index in chunk.indices]
            store.add(its_keys, chunk.results, chunk.device, chunk.seconds)
            # Better to hear of a file in the way now than after the last case.
            new = {name for result in chunk.results for name in result.tables} - tables
            folder.require_free(new)
            tables |= new
            if mask_stems:
                stems = (mask_stems[key] for key in its_keys)
                write_new_masks(folder, zip(stems, chunk.results, strict=True))
            for result in chunk.results:
                for stage, seconds in result.seconds.items():
                    stages[stage] += seconds
    return finished, dict(stages)


def _tally(store: Store, keys: list[str], reused: set[str], runner: Runner) -> dict[str, Any]:
    entries = [entry for key in keys if (entry := store.entry(key))]
    devices = Counter(entry.device for entry in entries if entry.device)
    return {
        # The device that computed the cases: a run that only merges shards may have another.
        "device": "+".join(sorted(devices)) or runner.device,
        "cases": {
            "total": len(keys),
            "reused": sum(key in reused for key in keys),
            **Counter(entry.status for entry in entries),
        },
        "timings": {"worker_s": sum(entry.seconds for entry in entries)},
    }
