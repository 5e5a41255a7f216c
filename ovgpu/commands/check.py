"""`ovgpu check`: what each input is and what is wrong with it, before any long run."""

import json
from collections.abc import Sequence

import numpy as np

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run, run_to_folder
from ovgpu.batch.store.keys import digest
from ovgpu.features.fingerprint import FINGERPRINT_BYTES, duplicate_pairs
from ovgpu.io.files import PathLike
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.io.output.results import CASE_TABLES
from ovgpu.io.output.tables import write_table
from ovgpu.pipeline.tasks.check import Checking
from ovgpu.study.audit import summarise

SUMMARY = "check.json"


def check_inputs(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    label: str = "label",
    options: BatchOptions | None = None,
) -> Run:
    """Read every scan and mask, and write what was found into the folder ``out``.

    What concerns the cohort as a whole is in ``check.json``, and in the run's ``details["check"]``.
    """
    cases = collect_cases(inputs, label_column=label, exclude=out)
    details = {"command": "check"}
    return run_to_folder(
        Checking(digest("check", FINGERPRINT_BYTES)),
        cases,
        out,
        options,
        details=details,
        finish=_compare_cases,
    )


def _compare_cases(run: Run) -> None:
    """What no single case can show: duplicates, counts, and overlays that give the class away."""
    prints = {i: run.result(i).arrays.get("fingerprint") for i in range(len(run.cases))}
    read = np.array([index for index, found in prints.items() if found is not None], int)
    pairs = read[duplicate_pairs(np.array([prints[index] for index in read]))]
    for first, second in pairs[::-1]:
        run.table["duplicate_of"][second] = run.cases[first].id
    if len(pairs):
        for name in CASE_TABLES:
            with run.folder.writing(name) as path:
                write_table(path, run.table)
    run.details["check"] = summarise(run.cases, run.table, pairs.tolist())
    run.folder.write(SUMMARY, json.dumps(run.details["check"], indent=2).encode() + b"\n")
