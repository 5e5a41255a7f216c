"""The ``[follicles]`` table of a workflow."""

from typing import Literal

from pydantic import Field

from ovgpu.features.settings import Gabor
from ovgpu.settings import Settings

RuleName = Literal["international-2023", "rotterdam-2003", "purnama-2015"]
DEFAULT_RULE: RuleName = "international-2023"
PCO, OTHER = "pco", "other"
"""The classes of follicles: values 1 and 2 of a ``follicle_mask``."""


class Threshold(Settings):
    """The follicle finder of Purnama et al."""

    sigma: float = Field(1.1, gt=0, le=5, description="Of the 5x5 Gaussian, in pixels.")
    level: int = Field(
        170, ge=1, le=254, description="Follicles lie above this in the equalised, inverted image."
    )
    darkness: float = Field(
        0.45, gt=0, le=1, description="And below this share of the region's upper-quartile grey."
    )
    radius: int = Field(3, ge=0, le=10, description="Of the erosion and dilation, in pixels.")


class FollicleSettings(Settings):
    """How follicles are found and described for a classifier."""

    threshold: Threshold | None = Field(
        None, description="If given, the rule `purnama-2015` counts what this finder finds."
    )
    gabor: Gabor = Field(
        default_factory=Gabor.model_construct, description="The filters applied to each follicle."
    )
    feature_set: Literal["A", "B"] = Field(
        "B",
        description="A: each filter's mean. B: also its entropy, kurtosis, skewness and variance.",
    )
