"""The held-out predictions and outlines of an evaluation, and the figures computed from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Record, patient_ids, patient_keys
from ovgpu.learn.decision import choose_positive
from ovgpu.learn.folds import Split
from ovgpu.learn.samples import Indices
from ovgpu.study.audit import alike_id_warnings
from ovgpu.study.cohort import Cohort
from ovgpu.study.metrics import ClassificationMetrics, outline_figures
from ovgpu.study.predictions import Predictions


class HeldOut:
    """Filled in fold by fold. ``results``, ``folds`` and ``headline`` have one entry per repeat.

    A unit is what gets a label: a case or, in a follicle workflow, a follicle.
    """

    def __init__(
        self,
        cohort: Cohort,
        repeats: int,
        positive: str | None,
        labels: NDArray[np.str_] | None = None,
        scans: Indices | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        count = len(cohort.cases)
        self.cohort = cohort
        self.unit = "case" if scans is None else "follicle"
        self.labels = cohort.labels if labels is None else labels
        self.scans = np.arange(count) if scans is None else scans
        """Each unit's case."""
        self.classes = sorted(set(self.labels.tolist()) - {""}) if classes is None else classes
        self.positive = choose_positive(self.classes, positive) if self.classes else None
        plain = [Record(r.status, r.message, r.row) for r in cohort.results]
        self.results = [list(plain) for _ in range(repeats)]
        self.folds = [np.full(count, None) for _ in range(repeats)]
        """The fold that tested each case; None if none did."""
        self.headline = self._blank()
        self.rivals: dict[str, list[Predictions]] = {}
        self.notes: list[str] = []

    @property
    def scan_labels(self) -> NDArray[np.str_]:
        """The commonest label among each scan's units, by which folds are balanced."""
        names, codes = np.unique(self.labels, return_inverse=True)
        counts = np.zeros((len(self.cohort.cases), len(names)), int)
        np.add.at(counts, (self.scans, codes), 1)
        return names[counts.argmax(axis=1)]

    def units(self, split: Split) -> Split:
        return Split(*(np.flatnonzero(np.isin(self.scans, cases)) for cases in split))

    def add(
        self, repeat: int, units: Indices, headline: Predictions, rivals: Mapping[str, Predictions]
    ) -> None:
        self.headline[repeat].put(units, headline)
        for title, part in rivals.items():
            if title not in self.rivals:
                self.rivals[title] = self._blank()
            self.rivals[title][repeat].put(units, part)
        if self.unit == "case":
            for case in units[(headline.codes < 0) & (self.labels[units] != "")]:
                result = self.results[repeat][case]
                if result.status == "ok":
                    message = "; ".join(filter(None, ["too little to classify", result.message]))
                    self.results[repeat][case] = Record(
                        "failed", message, result.row, arrays=result.arrays
                    )

    @property
    def tested(self) -> NDArray[np.bool_]:
        return np.array([fold is not None for fold in self.folds[0]])

    def metrics(self) -> dict[str, Any]:
        """The figures, of which only those that apply are present, and the flow of cases."""
        counted = self.tested[self.scans] & (self.labels != "") & bool(self.classes)
        return {
            **(self._classification(counted) if counted.any() else {}),
            **self._outlines(),
            "unit": self.unit,
            "classes": list(self.classes),
            "positive": self.positive,
            "flow": self._flow(counted),
            "notes": [*dict.fromkeys([*self._caveats(), *self.notes])],
        }

    def _blank(self) -> list[Predictions]:
        return [Predictions.blank(len(self.labels), len(self.classes)) for _ in self.results]

    def _classification(self, counted: NDArray[np.bool_]) -> dict[str, Any]:
        groups, seed = self.cohort.groups[self.scans[counted]], self.cohort.workflow.seed
        metrics = ClassificationMetrics(
            self.labels[counted], groups, self.classes, self.positive, seed
        )
        table = [
            {"name": title, **metrics.figures([p.take(counted) for p in repeats])}
            for title, repeats in self.rivals.items()
        ]
        return metrics.report([p.take(counted) for p in self.headline]) | {"classifiers": table}

    def _outlines(self) -> dict[str, Any]:
        if not any("dice" in result.row for results in self.results for result in results):
            return {}
        cases = np.flatnonzero(self.tested & [case.mask is not None for case in self.cohort.cases])
        dice = [[results[i].row.get("dice") or 0 for i in cases] for results in self.results]
        overlaps = [[r[i].arrays.get("overlap", np.zeros(3)) for i in cases] for r in self.results]
        groups, seed = self.cohort.groups[cases], self.cohort.workflow.seed
        return outline_figures(np.array(dice, float), np.array(overlaps, float), groups, seed)

    def _flow(self, counted: NDArray[np.bool_]) -> dict[str, Any]:
        """Counts in the first repeat."""
        cohort = self.cohort
        tested = [self.results[0][case] for case in np.flatnonzero(self.tested)]
        statuses = Counter(result.status for result in tested)
        return {
            "cases": len(cohort.cases),
            "patients": len(set(patient_ids(cohort.cases))),
            "groups": len(np.unique(cohort.groups)),
            "tested": len(tested),
            **{status: statuses[status] for status in ("ok", "no_lesion", "failed")},
            "regions": Counter(r.row["region"] for r in tested if r.row.get("region")),
            "labelled": Counter(self.labels[counted].tolist()),
            "unlabelled": int((self.labels == "").sum()),
            "novel": int((self.headline[0].novelty > 1).sum()),
            "duplicates": [[cohort.cases[i].id for i in pair] for pair in self._shared_scans()],
        }

    def _shared_scans(self) -> list[tuple[int, int]]:
        """Pairs of cases that show one scan under different patients."""
        patients = patient_keys(self.cohort.cases)
        return [(a, b) for a, b in self.cohort.duplicates.tolist() if patients[a] != patients[b]]

    def _caveats(self) -> list[str]:
        notes = list(alike_id_warnings(self.cohort.cases))
        if unnamed := sum(not case.patient for case in self.cohort.cases):
            notes.append(
                f"{unnamed} cases have no `patient`, so each counts as a patient of its own; "
                "if some show one woman, the figures are too high"
            )
        if shared := self._shared_scans():
            first = " and ".join(self.cohort.cases[index].id for index in shared[0])
            notes.append(
                f"{len(shared)} pairs of cases show one scan under different patients, "
                f"who stay in one fold (the first: {first})"
            )
        return notes
