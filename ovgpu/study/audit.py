"""Faults of a cohort as a whole, which would flatter a model trained or tested on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ovgpu.case import Case, Cell, patient_ids, patient_keys
from ovgpu.preprocess.overlays import OVERLAYS

_SIGNIFICANCE = 0.05
_FEWEST_PATIENTS = 5
"""The default number of folds."""

Table = Mapping[str, Sequence[Cell]]


def summarise(
    cases: Sequence[Case], table: Table, duplicates: Sequence[Sequence[int]]
) -> dict[str, Any]:
    """Counts and warnings, from `ovgpu check`'s table and the index pairs of duplicate scans."""
    patients, keys = patient_ids(cases), patient_keys(cases)
    members = defaultdict(list)
    for index, case in enumerate(cases):
        if case.label is not None:
            members[case.label].append(index)
    classes = {
        label: {"cases": len(indices), "patients": len({patients[i] for i in indices})}
        for label, indices in sorted(members.items())
    }
    pairs = [
        {
            "cases": [cases[a].id, cases[b].id],
            "same_patient": keys[a] == keys[b],
            "same_label": cases[a].label == cases[b].label,
        }
        for a, b in duplicates
    ]
    overlays = _overlays_by_class(members, keys, table)
    return {
        "cases": len(cases),
        "failed": table["status"].count("failed"),
        "patients": len(set(patients)),
        "kinds": dict(Counter(filter(None, table["kind"]))),
        "classes": classes,
        "duplicates": pairs,
        "overlays": overlays,
        "warnings": [
            *_count_warnings(cases, classes, table),
            *_duplicate_warnings(pairs),
            *(_overlay_warning(each) for each in overlays if each["commoner"]),
        ],
    }


def alike_id_warnings(cases: Sequence[Case]) -> Iterator[str]:
    """A warning if patient ids differ and yet share a key, and so a fold."""
    spellings = defaultdict(set)
    for name, key in zip(patient_ids(cases), patient_keys(cases), strict=True):
        spellings[key].add(name)
    if alike := [sorted(names) for names in spellings.values() if len(names) > 1]:
        yield (
            "some patient ids differ only in capitals, zeros or punctuation, such as "
            f"{alike[0][0]!r} and {alike[0][1]!r}: they stay in one fold, but are counted apart"
        )


def _overlays_by_class(
    members: Mapping[str, list[int]], patients: Sequence[object], table: Table
) -> list[dict[str, Any]]:
    """Fisher's exact test of each class against the rest, with Bonferroni's correction.

    One scan stands for each patient of a class, since a patient's scans are not independent.
    """
    if len(members) < 2:
        return []
    from scipy.stats import fisher_exact

    found = []
    for name in OVERLAYS:
        counts = {}
        for label, indices in sorted(members.items()):
            each = {patients[i]: table[name][i] for i in reversed(indices) if table[name][i]}
            counts[label] = [list(each.values()).count(answer) for answer in ("yes", "no")]
        totals = [sum(column) for column in zip(*counts.values(), strict=True)]
        for label, (yes, no) in counts.items():
            others = [totals[0] - yes, totals[1] - no]
            p = float(fisher_exact([[yes, no], others], alternative="greater").pvalue)
            found.append(
                {
                    "overlay": name,
                    "class": label,
                    "patients": {"with": yes, "of": yes + no},
                    "others": {"with": others[0], "of": sum(others)},
                    "p": p,
                    "commoner": p < _SIGNIFICANCE / (len(OVERLAYS) * len(members)),
                }
            )
    return found


def _overlay_warning(found: Mapping[str, Any]) -> str:
    here, others = ("{with} of {of}".format(**found[side]) for side in ("patients", "others"))
    return (
        f"a burned-in overlay, {OVERLAYS[found['overlay']]}, is commoner in {found['class']} "
        f"({here} patients) than in the rest ({others}): a model could learn that instead"
    )


def _duplicate_warnings(pairs: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    kinds = {
        "duplicate scans": pairs,
        "duplicates under different patients": [p for p in pairs if not p["same_patient"]],
        "duplicates with different labels": [p for p in pairs if not p["same_label"]],
    }
    for what, found in kinds.items():
        if found:
            example = " and ".join(found[0]["cases"])
            yield f"{len(found)} pair{'s' * (len(found) > 1)} of {what}, such as {example}"


def _count_warnings(
    cases: Sequence[Case], classes: Mapping[str, Mapping[str, int]], table: Table
) -> Iterator[str]:
    steps = zip(table["kind"], table["spacing_plane_mm"], table["spacing_row_mm"], strict=True)
    unscaled = sum(
        not row or (kind == "volume" and not plane) for kind, plane, row in steps if kind
    )
    if unscaled:
        yield f"{unscaled} of {len(cases)} cases have no full scale, and get no millimetres"
    for name in ("label", "patient", "mask"):
        lacking = sum(getattr(case, name) is None for case in cases)
        if 0 < lacking < len(cases):
            yield f"{lacking} of {len(cases)} cases have no {name}"
    yield from alike_id_warnings(cases)
    if classes and not any(case.patient for case in cases):
        yield "there is no patient column, so one patient's scans could fall into different folds"
    for label, counts in classes.items():
        if counts["patients"] < _FEWEST_PATIENTS:
            yield f"class {label} has fewer than {_FEWEST_PATIENTS} patients: too few, or misspelt"
