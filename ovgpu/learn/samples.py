"""The table that classifiers learn from: one row per plane, one label per case."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.planes import evenly

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Samples:
    """Features of planes, and the cases that they belong to. A case may have no rows."""

    names: tuple[str, ...]
    """Names that end in ``@variant`` are alternatives, of which fitting keeps one variant."""
    values: Floats
    """(rows, features); NaN where undefined."""
    case: Indices
    """(rows,) index into ``labels``."""
    weight: NDArray[Any]
    """(rows,) pixels of the plane's region."""
    labels: NDArray[np.str_]
    """(cases,)"""
    groups: NDArray[Any]
    """(cases,) the patient; a group is never split between training and testing."""
    finding: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """(rows,) which of its case's lesions a row shows, from 0 for the largest; by default 0."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        for name, dtype in (
            ("values", float),
            ("case", np.intp),
            ("weight", float),
            ("labels", str),
            ("groups", None),
        ):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
        if not len(self.finding):
            object.__setattr__(self, "finding", np.zeros(len(self.case), np.intp))
        if self.values.shape != (len(self.case), len(self.names)):
            raise ValueError("values must have a row a plane and a column a name")
        if len(self.weight) != len(self.case) or len(self.groups) != len(self.labels):
            raise ValueError("there must be a weight a row and a group a case")

    @property
    def planes(self) -> Indices:
        """How many rows each case has."""
        return np.bincount(self.case, minlength=len(self.labels))

    def take_rows(self, rows: NDArray[Any]) -> "Samples":
        """The same cases with only these rows."""
        return replace(
            self,
            values=self.values[rows],
            case=self.case[rows],
            weight=self.weight[rows],
            finding=self.finding[rows],
        )

    def take_cases(self, cases: NDArray[Any]) -> "Samples":
        """Only these cases (distinct indices, or a mask), numbered afresh."""
        labels = self.labels[cases]
        number = np.full(len(self.labels), -1)
        number[cases] = np.arange(len(labels))
        rows = self.take_rows(number[self.case] >= 0)
        return replace(rows, case=number[rows.case], labels=labels, groups=self.groups[cases])

    def rows_by_case(self) -> list[Indices]:
        return np.split(np.argsort(self.case, kind="stable"), np.cumsum(self.planes)[:-1])

    def thinned(self, planes_per_case: int) -> "Samples":
        """At most so many rows of each case, evenly spread over its planes."""
        kept = [evenly(rows, planes_per_case) for rows in self.rows_by_case()]
        return self.take_rows(np.concatenate(kept))

    def within(self, budget: int) -> "Samples":
        """About ``budget`` rows at most: fewer planes a case first, then fewer cases."""
        if len(self.case) <= budget:
            return self
        thin = self.thinned(-(-budget // len(self.labels)))
        labels = thin.labels[thin.case]
        share = budget / len(labels)
        by_class = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        # Keep at least 20 rows of each class, so that a rare one survives.
        kept = [evenly(rows, max(20, round(share * len(rows)))) for rows in by_class]
        thin = thin.take_rows(np.sort(np.concatenate(kept)))
        return thin.take_cases(thin.planes > 0)


def pool(values: Floats, weight: NDArray[Any], case: Indices) -> Floats:
    """The weighted mean of each case's rows. Every case up to the last must have one."""
    totals = np.bincount(case, weight)
    sums = np.zeros((len(totals), values.shape[1]))
    np.add.at(sums, case, values * weight[:, None])
    return sums / totals[:, None]
