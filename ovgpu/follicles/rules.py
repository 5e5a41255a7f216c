"""The rules for polycystic ovarian morphology (PCOM): one criterion of three, never a diagnosis."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ovgpu.follicles.settings import RuleName

_LARGE_OVARY_ML = 10
_DOMINANT_MM = 10


class Verdict(NamedTuple):
    pcom: Literal["yes", "no", "indeterminate"]
    reason: str


def is_antral(diameters_mm: ArrayLike) -> NDArray[np.bool_]:
    """Which follicles count: those of 2 to 9 mm."""
    diameters = np.asarray(diameters_mm, float)
    return (diameters >= 2) & (diameters <= 9)


@dataclass(frozen=True)
class Observations:
    """What a rule may look at. None is unknown."""

    whole_ovary: bool
    diameters_mm: ArrayLike | None
    volume_ml: float | None = None
    pco_count: int | None = None


@dataclass(frozen=True)
class Rule:
    whole_ovary: int | None
    section: int | None
    """The fewest follicles that make an ovary polycystic; None where the rule gives no number."""
    volume: Literal["at least", "over"] | None
    by_model: bool = False
    """Whether follicles count by a classifier's label instead of their size."""

    def judge(self, findings: Observations) -> Verdict:
        where = "a whole ovary" if findings.whole_ovary else "one section"
        least = self.whole_ovary if findings.whole_ovary else self.section
        if least is None:
            return Verdict("indeterminate", f"the rule has no threshold for {where}")
        if self.by_model:
            if findings.pco_count is None:
                return Verdict("indeterminate", "the rule needs a model")
            count, what = findings.pco_count, "labelled PCO"
        elif findings.diameters_mm is None:
            return Verdict("indeterminate", "no scale: give spacing_mm in a manifest")
        else:
            count, what = int(is_antral(findings.diameters_mm).sum()), "of 2 to 9 mm"

        counted = f"{count} follicle{'s' * (count != 1)} {what} in {where}"
        if count >= least:
            return Verdict("yes", f"{counted}: at least {least}")
        counted += f": under {least}"
        if not findings.whole_ovary:
            return Verdict("no", counted)
        if findings.volume_ml is None:
            return Verdict("no", f"{counted}; ovarian volume unknown")
        if np.any(np.asarray(findings.diameters_mm) > _DOMINANT_MM):
            return Verdict("no", f"{counted}; a follicle over 10 mm voids the volume criterion")
        excess = findings.volume_ml - _LARGE_OVARY_ML
        large = excess > 0 or (excess == 0 and self.volume == "at least")
        short = "under" if self.volume == "at least" else "not over"
        volume = f"ovary of {findings.volume_ml:.2f} mL: {self.volume if large else short} 10 mL"
        return Verdict("yes" if large else "no", f"{counted}; {volume}")


RULES: dict[RuleName, Rule] = {
    "international-2023": Rule(whole_ovary=20, section=10, volume="at least"),
    "rotterdam-2003": Rule(whole_ovary=12, section=None, volume="over"),
    "purnama-2015": Rule(whole_ovary=None, section=10, volume=None, by_model=True),
}
