"""The scans that `train` and `evaluate` learn from, reduced by the workers to plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ovgpu.batch.workers.runner import Runner
from ovgpu.case import Case, Record, Status, patient_keys
from ovgpu.errors import OvgpuError
from ovgpu.features.extract import check_names
from ovgpu.features.fingerprint import duplicate_pairs
from ovgpu.learn.folds import stratified_group_folds
from ovgpu.learn.samples import Indices, Samples
from ovgpu.pipeline.analysis import Analysis
from ovgpu.pipeline.finding import Source
from ovgpu.pipeline.tasks.cohort import Sampling
from ovgpu.segment.build import make_segmenter, untrained_arrays
from ovgpu.segment.training import check_can_fit, fit_segmenter
from ovgpu.workflow import Workflow

Arrays = dict[str, NDArray[Any]]


def outcome(result: Record, source: Source) -> Record:
    """A case's status, message and Dice for regions of one source, as `score` would give them."""
    if result.status == "failed":
        return result
    if f"{source}/message" not in result.arrays:
        return Record("failed", "the case has no mask", result.row)
    message = str(result.arrays[f"{source}/message"])
    row = result.row | {"region": source}
    compared = {k: v for k, v in result.arrays.items() if k == "overlap" and source != "given"}
    if not compared:
        row.pop("dice", None)
    status: Status = "no_lesion" if result.arrays[f"{source}/empty"] else "ok"
    return Record(status, message, row, arrays=compared)


class Automatic(NamedTuple):
    """A fitted segmenter, and the features of outlines that were drawn on held-out scans."""

    arrays: Arrays
    samples: Samples
    """Over all cases; only training and test cases have rows."""
    results: dict[int, Record]
    """Of training and test cases, by index; see `outcome`."""


@dataclass(frozen=True)
class Cohort:
    cases: Sequence[Case]
    workflow: Workflow
    runner: Runner
    results: list[Record]
    has_segmenter: bool
    """Whether a case without a mask gets an ``automatic`` region, or its ``field_of_view``."""

    def __post_init__(self) -> None:
        if not self.readable.size:
            raise OvgpuError(f"no case could be read. The first: {self.results[0].message}")

    @classmethod
    def read(
        cls, cases: Sequence[Case], workflow: Workflow, runner: Runner, *, segment: bool
    ) -> "Cohort":
        """Describe the given masks. With ``segment``, also prepare for scans without a mask."""
        if workflow.features:
            check_names(workflow.features)
        settings = workflow.segmenter
        masks = any(case.mask for case in cases)
        has_segmenter = segment and settings is not None and (masks or not settings.trainable)
        if settings and has_segmenter:
            check_can_fit(settings)
        sources: tuple[Source, ...] = ("given",)
        if segment and not has_segmenter:
            sources += ("field_of_view",)
        examples = settings if has_segmenter and settings and settings.trainable else None
        job = Sampling(
            Analysis(features=workflow.features, normalise=workflow.normalise, examples=examples),
            sources,
        )
        return cls(cases, workflow, runner, runner.run(job, cases, "Reading"), has_segmenter)

    @classmethod
    def identify(cls, cases: Sequence[Case], workflow: Workflow, runner: Runner) -> "Cohort":
        """Read only enough to tell which cases show the same scan."""
        return cls(
            cases, workflow, runner, runner.run(Sampling(Analysis(), ()), cases, "Reading"), False
        )

    @cached_property
    def readable(self) -> Indices:
        return np.flatnonzero([result.status != "failed" for result in self.results])

    @cached_property
    def fingerprints(self) -> NDArray[np.uint8]:
        """Of the `readable` cases."""
        return np.array([self.results[i].arrays["fingerprint"] for i in self.readable], np.uint8)

    @cached_property
    def duplicates(self) -> Indices:
        """Pairs ``(n, 2)`` of cases that show the same scan."""
        return self.readable[duplicate_pairs(self.fingerprints)]

    @cached_property
    def groups(self) -> Indices:
        """Each case's group, which no split divides: patients joined by a like id or a copy."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        first: dict[str, int] = {}
        patient = [first.setdefault(key, i) for i, key in enumerate(patient_keys(self.cases))]
        links = np.concatenate([np.array([*enumerate(patient)]), self.duplicates])
        graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(patient),) * 2)
        return connected_components(graph, directed=False)[1].astype(np.intp)

    @cached_property
    def labels(self) -> NDArray[np.str_]:
        """Empty for a case with no label, which never has rows in `samples`."""
        return np.array([case.label or "" for case in self.cases])

    def samples(self, source: Source, results: Mapping[int, Record] | None = None) -> Samples:
        """Features of the ``given`` or ``field_of_view`` regions, over all cases."""
        results = dict(enumerate(self.results)) if results is None else results
        found = {i: r.arrays for i, r in sorted(results.items()) if f"{source}/names" in r.arrays}
        # Volumes have features that images lack.
        layouts: dict[bytes, list[int]] = {
            arrays[f"{source}/names"].item(): [] for arrays in found.values()
        }
        column: dict[str, int] = {}
        for layout, columns in layouts.items():
            columns += (column.setdefault(n, len(column)) for n in layout.decode().split("\n"))
        weights = [arrays[f"{source}/weights"] for arrays in found.values()]
        case = np.repeat(np.array([*found], np.intp), [len(weight) for weight in weights])
        values, start = np.full((len(case), len(column)), np.nan), 0
        for arrays, weight in zip(found.values(), weights, strict=True):
            rows = slice(start, start := start + len(weight))
            values[rows, layouts[arrays[f"{source}/names"].item()]] = arrays[f"{source}/values"]
        weight = np.concatenate([[], *weights])
        finding = np.concatenate([case[:0], *(a[f"{source}/findings"] for a in found.values())])
        return Samples(tuple(column), values, case, weight, self.labels, self.groups, finding)

    def automatic(self, train: Indices, test: Indices) -> Automatic:
        """Fit the segmenter to ``train``, and outline ``test`` with it.

        Cross-fitting: a segmenter outlines its own training scans unrealistically well, so labelled
        training cases are outlined by segmenters that were fitted without their patients.
        """
        train, test = (np.intersect1d(indices, self.readable) for indices in (train, test))
        labelled = train[self.labels[train] != ""]
        plans = [(train, np.concatenate([labelled, test]))]
        folds = self._crossfit_folds(train) if labelled.size else None
        if folds is not None:
            parts = [train[folds == fold] for fold in np.unique(folds)]
            plans = [(train, test)]
            plans += [(np.setdiff1d(train, p), np.intersect1d(p, labelled)) for p in parts]

        fitted = self._fit([indices for indices, _ in plans])
        results: dict[int, Record] = {}
        for arrays, (_, indices) in zip(fitted, plans, strict=True):
            if indices.size and self.workflow.segmenter:
                segmenter = make_segmenter(self.workflow.segmenter, arrays)
                job = Sampling(
                    Analysis(segmenter, self.workflow.features, normalise=self.workflow.normalise),
                    ("automatic",),
                )
                done = self.runner.run(job, [self.cases[i] for i in indices], "Outlining")
                results.update(zip(indices.tolist(), done, strict=True))
        return Automatic(fitted[0], self.samples("automatic", results), results)

    @cached_property
    def _examples(self) -> dict[int, NDArray[np.uint8]]:
        return {i: r.arrays["example"] for i, r in enumerate(self.results) if "example" in r.arrays}

    def _crossfit_folds(self, train: Indices) -> Indices | None:
        """None if the segmenter learns nothing, or too few patients have a mask to spare any."""
        masked = np.isin(train, [*self._examples])
        count = self.workflow.crossfit
        if count < 2 or len(np.unique(self.groups[train[masked]])) < 4 * count:
            return None
        strata = np.where(masked, np.strings.add("mask ", self.labels[train]), "")
        return stratified_group_folds(strata, self.groups[train], count, self.workflow.seed)

    def _fit(self, subsets: list[Indices]) -> list[Arrays]:
        settings = self.workflow.segmenter
        if settings is None or not settings.trainable:
            return [untrained_arrays(settings)] * len(subsets)
        examples = [[self._examples[i] for i in s if i in self._examples] for s in subsets]
        if not all(examples):
            raise OvgpuError("the segmenter has no readable mask to learn from: add masks")
        device = self.runner.options.device
        fit = partial(fit_segmenter, settings, seed=self.workflow.seed, device=device)
        return self.runner.map(fit, examples, "Fitting the segmenter")
