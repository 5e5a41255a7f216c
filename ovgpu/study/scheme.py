"""Which cases are tested in which fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Case
from ovgpu.errors import OvgpuError
from ovgpu.io.values import class_name, column_key
from ovgpu.learn.folds import Split, leave_one_out, splits_of, stratified_group_folds
from ovgpu.learn.samples import Indices

_MOST_REPEATS = 100


class Fold(NamedTuple):
    repeat: int
    name: str
    split: Split


@dataclass(frozen=True)
class Scheme:
    """How the user asked for the cohort to be split."""

    folds: int | str
    """A number, ``patient`` or a column."""
    repeats: int
    holdout: str | None

    @classmethod
    def parse(cls, folds: int | str | None, repeats: int, holdout: str | None) -> "Scheme":
        text = str(5 if folds is None else folds).strip()
        folds = int(text) if text.removeprefix("-").isdecimal() else column_key(text)
        if isinstance(folds, int) and folds < 2:
            raise OvgpuError(f"--folds {folds}: cross-validation needs 2 folds or more")
        if not 1 <= repeats <= _MOST_REPEATS:
            raise OvgpuError(f"--repeats {repeats}: give a number from 1 to {_MOST_REPEATS}")
        if holdout is not None and (isinstance(folds, int) or folds == "patient"):
            raise OvgpuError("--holdout names a value of a column: name that column with --folds")
        return cls(folds, repeats, None if holdout is None else class_name(holdout))

    def column(self, cases: Sequence[Case]) -> list[str] | None:
        """Each case's value, if folds go by a column. Checked before any scan is read."""
        if isinstance(self.folds, int) or self.folds == "patient":
            return None
        headers = {column_key(header): header for case in cases for header in case.extra}
        if self.folds not in headers:
            choices = ", ".join(["patient", *headers.values()])
            raise OvgpuError(
                f"--folds {self.folds}: the manifest has no such column. "
                f"Give a number or one of: {choices}."
            )
        header = headers[self.folds]
        values = [class_name(case.extra.get(header) or "") for case in cases]
        if "" in values:
            raise OvgpuError(
                f"--folds {header}: the column is empty for case {cases[values.index('')].id} "
                f"({values.count('')} in all). Fill it in, or remove those rows."
            )
        if len(set(values)) < 2:
            raise OvgpuError(f"--folds {header}: the column needs two different values or more")
        if self.holdout is not None and self.holdout not in values:
            listed = ", ".join(sorted(set(values))[:12])
            raise OvgpuError(f"--holdout {self.holdout}: the values of {header} are {listed}")
        return values

    def plan(
        self, labels: NDArray[np.str_], groups: Indices, column: Sequence[str] | None, seed: int
    ) -> tuple[list[Fold], list[str]]:
        """The folds of every repeat, and notes for the user."""
        patients = len(np.unique(groups))
        if isinstance(self.folds, int) and self.folds > patients:
            raise OvgpuError(f"--folds {self.folds}: there are only {patients} patients to split")
        notes = []
        if column is not None:
            assigned = _together(column, groups)
            if moved := int((assigned != np.array(column)).sum()):
                notes.append(
                    f"{moved} cases were moved to another value of {self.folds}, so that one "
                    "patient, or one scan, is never on both sides of a split"
                )
        folds = []
        for repeat in range(self.repeats):
            if column is not None:
                names, splits = np.unique(assigned).tolist(), splits_of(assigned)
            else:
                if isinstance(self.folds, int):
                    splits = splits_of(
                        stratified_group_folds(labels, groups, self.folds, seed + repeat)
                    )
                else:
                    splits = list(leave_one_out(labels, groups, seed + repeat))
                names = [str(number) for number in range(len(splits))]
            named = zip(names, splits, strict=True)
            folds += [Fold(repeat, n, split) for n, split in named if self.holdout in (None, n)]
        if not folds or not all(fold.split.train.size for fold in folds):
            raise OvgpuError(
                f"--folds {self.folds}: once each patient's scans are kept together, one side of "
                "the split is empty. Use another column, or a number."
            )
        return folds, notes


def _together(column: Sequence[str], groups: Indices) -> NDArray[np.str_]:
    """Each case gets the value that most of its patient's cases have."""
    winner: dict[int, str] = {}
    votes = Counter(sorted(zip(groups.tolist(), column, strict=True)))
    for (group, value), _ in votes.most_common():
        winner.setdefault(group, value)
    return np.array([winner[group] for group in groups.tolist()])
