"""Check a manifest's labels before any scan is read."""

from collections.abc import Sequence

import numpy as np

from ovgpu.case import Case, patient_keys
from ovgpu.learn.decision import choose_positive
from ovgpu.learn.fit import check_labels


def check_case_labels(cases: Sequence[Case], positive: str | None) -> list[str]:
    """Raise unless the labelled cases can train a classifier. Returns notes on rare classes."""
    labelled = [case for case in cases if case.label]
    labels = np.array([case.label for case in labelled])
    notes = check_labels(labels, np.array(patient_keys(labelled)))
    choose_positive(labels, positive)
    return notes
