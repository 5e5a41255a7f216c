"""The files of an evaluation."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ovgpu.batch.run import REPORT, RESERVED_NAMES, Run
from ovgpu.batch.store.keys import case_inputs
from ovgpu.batch.versions import library_versions
from ovgpu.case import Case, Record
from ovgpu.commands.evaluate.findings import Findings
from ovgpu.io.files import PathLike
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.results import write_outputs
from ovgpu.io.output.tables import write_table
from ovgpu.report.evaluation import write_evaluation_report

_NAMES = ("metrics.json", "predictions.csv", "folds.csv", REPORT)


class Workers(NamedTuple):
    """Noted while the workers still run, since a cluster that we joined must be asked."""

    device: str
    most: int


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The content of ``metrics.json``."""
    run: Run
    """The table of cases; for cross-validation, in the first repeat."""


class Output:
    """The output folder, checked before the work so that none of it is lost to a name clash."""

    def __init__(self, out: PathLike, cases: Sequence[Case]) -> None:
        self._started = time.monotonic()
        self.folder = OutputFolder(out, (path for case in cases for path in case_inputs(case)))
        self.folder.require_free([*RESERVED_NAMES, *_NAMES])

    def write(
        self,
        found: Findings,
        settings: Mapping[str, Any],
        workers: Workers,
        detail: Mapping[str, Any],
    ) -> Evaluation:
        """Write ``cases.csv`` and ``run.json`` as `score` would, then `write_figures`."""
        cases = found.cohort.cases
        added = {"tested_in_fold": found.folds[0].tolist()}
        if found.unit == "case" and found.classes:
            added = found.headline[0].columns(found.classes) | added

        def result(index: int) -> Record:
            plain = found.results[0][index]
            return replace(plain, row=plain.row | {k: v[index] for k, v in added.items()})

        table = write_outputs(self.folder, cases, ["region", *added], result)
        details = {
            "command": "evaluate",
            "versions": library_versions(),
            "device": workers.device,
            "workers": workers.most,
            "cases": {"total": len(cases), "reused": 0},
            "timings": {"total_s": time.monotonic() - self._started},
            **settings,
            "workflow": found.cohort.workflow.model_dump(mode="json"),
        }
        self._write_json("run.json", details)
        run = Run(self.folder, cases, table, details, result)
        return self.write_figures(found, settings, run, detail)

    def write_figures(
        self, found: Findings, settings: Mapping[str, Any], run: Run, detail: Mapping[str, Any]
    ) -> Evaluation:
        for name, table in (("predictions.csv", _predictions(found)), ("folds.csv", _folds(found))):
            if table and (name != "folds.csv" or "folds" in settings):
                with self.folder.writing(name) as path:
                    write_table(path, table)
            else:
                self.folder.discard(name)
        workflow = found.cohort.workflow.model_dump(mode="json")
        metrics = {**found.metrics(), **detail, "settings": {**settings, "workflow": workflow}}
        self._write_json("metrics.json", metrics)
        write_evaluation_report(metrics, run)
        return Evaluation(metrics, run)

    def _write_json(self, name: str, document: Mapping[str, Any]) -> None:
        self.folder.write(name, json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")


def _folds(found: Findings) -> dict[str, list[Any]]:
    cases, repeats = found.cohort.cases, len(found.folds)
    return {
        "case": [case.id for case in cases] * repeats,
        "patient": [case.patient for case in cases] * repeats,
        "group": found.cohort.groups.tolist() * repeats,
        "repeat": np.repeat(range(repeats), len(cases)).tolist(),
        "fold": np.concatenate(found.folds).tolist(),
    }


def _predictions(found: Findings) -> dict[str, list[Any]]:
    """A row for each labelled unit that was tested, repeat and classifier."""
    units = found.tested[found.scans] & (found.labels != "")
    scans = found.scans[units]
    table: dict[str, list[Any]] = {}
    if not found.classes or not units.any():
        return table
    numbers = np.arange(len(found.scans)) - np.searchsorted(found.scans, found.scans) + 1
    follicles = {"follicle": numbers[units].tolist()} if found.unit == "follicle" else {}
    for title, repeats in [("headline", found.headline), *found.rivals.items()]:
        for repeat, predictions in enumerate(repeats):
            part = {
                "case": [found.cohort.cases[scan].id for scan in scans],
                **follicles,
                "classifier": [title] * len(scans),
                "repeat": [repeat] * len(scans),
                "fold": found.folds[repeat][scans].tolist(),
                "label": found.labels[units].tolist(),
                **predictions.take(units).columns(found.classes),
            }
            for name, values in part.items():
                table.setdefault(name, []).extend(values)
    return table
