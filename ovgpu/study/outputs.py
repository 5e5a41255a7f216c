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
from ovgpu.io.files import PathLike
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.owner import claim, require_owner
from ovgpu.io.output.results import write_outputs
from ovgpu.io.output.tables import write_table
from ovgpu.report.evaluation import write_evaluation_report
from ovgpu.study.held_out import HeldOut

_NAMES = ("metrics.json", "predictions.csv", "folds.csv", REPORT)


class Workers(NamedTuple):
    """For ``run.json``. Read before the runner closes, since a remote cluster has to be asked."""

    device: str
    most: int


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The content of ``metrics.json``."""
    run: Run
    """The table of cases; for cross-validation, in the first repeat."""


class Output:
    """The output folder. It is checked for name clashes before the evaluation starts."""

    def __init__(self, out: PathLike, cases: Sequence[Case], command: str) -> None:
        self._started, self._command = time.monotonic(), command
        self.folder = OutputFolder(out, (path for case in cases for path in case_inputs(case)))
        require_owner(self.folder, command)
        self.folder.require_free([*RESERVED_NAMES, *_NAMES])

    def write(
        self,
        held_out: HeldOut,
        settings: Mapping[str, Any],
        workers: Workers,
        detail: Mapping[str, Any],
    ) -> Evaluation:
        """Write ``cases.csv`` and ``run.json`` as `score` would, then `write_figures`."""
        claim(self.folder, self._command)
        cases = held_out.cohort.cases
        added = {"tested_in_fold": held_out.folds[0].tolist()}
        if held_out.unit == "case" and held_out.classes:
            added = held_out.headline[0].columns(held_out.classes) | added

        def result(index: int) -> Record:
            plain = held_out.results[0][index]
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
            "workflow": held_out.cohort.workflow.model_dump(mode="json"),
        }
        self._write_json("run.json", details)
        run = Run(self.folder, cases, table, details, result)
        return self.write_figures(held_out, settings, run, detail)

    def write_figures(
        self, held_out: HeldOut, settings: Mapping[str, Any], run: Run, detail: Mapping[str, Any]
    ) -> Evaluation:
        for name, table in (
            ("predictions.csv", _predictions(held_out)),
            ("folds.csv", _folds(held_out)),
        ):
            if table and (name != "folds.csv" or "folds" in settings):
                with self.folder.writing(name) as path:
                    write_table(path, table)
            else:
                self.folder.discard(name)
        workflow = held_out.cohort.workflow.model_dump(mode="json")
        metrics = {**held_out.metrics(), **detail, "settings": {**settings, "workflow": workflow}}
        self._write_json("metrics.json", metrics)
        write_evaluation_report(metrics, run)
        return Evaluation(metrics, run)

    def _write_json(self, name: str, document: Mapping[str, Any]) -> None:
        self.folder.write(name, json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")


def _folds(held_out: HeldOut) -> dict[str, list[Any]]:
    cases, repeats = held_out.cohort.cases, len(held_out.folds)
    return {
        "case": [case.id for case in cases] * repeats,
        "patient": [case.patient for case in cases] * repeats,
        "group": held_out.cohort.groups.tolist() * repeats,
        "repeat": np.repeat(range(repeats), len(cases)).tolist(),
        "fold": np.concatenate(held_out.folds).tolist(),
    }


def _predictions(held_out: HeldOut) -> dict[str, list[Any]]:
    """A row for each labelled unit that was tested, repeat and classifier."""
    units = held_out.tested[held_out.scans] & (held_out.labels != "")
    scans = held_out.scans[units]
    table: dict[str, list[Any]] = {}
    if not held_out.classes or not units.any():
        return table
    numbers = np.arange(len(held_out.scans)) - np.searchsorted(held_out.scans, held_out.scans) + 1
    follicles = {"follicle": numbers[units].tolist()} if held_out.unit == "follicle" else {}
    for title, repeats in [("headline", held_out.headline), *held_out.rivals.items()]:
        for repeat, predictions in enumerate(repeats):
            part = {
                "case": [held_out.cohort.cases[scan].id for scan in scans],
                **follicles,
                "classifier": [title] * len(scans),
                "repeat": [repeat] * len(scans),
                "fold": held_out.folds[repeat][scans].tolist(),
                "label": held_out.labels[units].tolist(),
                **predictions.take(units).columns(held_out.classes),
            }
            for name, values in part.items():
                table.setdefault(name, []).extend(values)
    return table
