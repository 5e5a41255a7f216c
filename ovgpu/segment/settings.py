"""The workflow's ``[segmenter]`` table."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ovgpu.settings import Settings


class _WaveletSettings(Settings):
    grid: int = Field(
        128, ge=16, le=512, description="Rows and columns of the resized Haar LL band."
    )
    wiener: Literal[1, 3, 5, 7, 9, 11] = Field(
        5, description="Side of the Wiener filter's window; 1 turns it off."
    )


class OtsuSettings(_WaveletSettings):
    """The largest dark object under Otsu's threshold. Needs no training."""

    trainable: ClassVar[bool] = False
    kind: Literal["otsu"] = Field("otsu", description="Names this segmenter.")
    contour_iterations: int = Field(
        0, ge=0, le=1000, description="Steps of the active contour; 0 turns it off."
    )


class ViolaJonesSettings(_WaveletSettings):
    """An AdaBoost cascade of Haar stumps at every pixel, then an active contour."""

    trainable: ClassVar[bool] = True
    kind: Literal["viola-jones"] = Field("viola-jones", description="Names this segmenter.")
    window: Literal[5, 7, 9, 11] = Field(11, description="Side of the window around a pixel.")
    stumps: tuple[Annotated[int, Field(ge=1, le=500)], ...] = Field(
        (10, 20, 40, 60, 70), min_length=1, max_length=30, description="Stumps in each stage."
    )
    stage_sensitivity: float = Field(
        0.9, gt=0, le=1, description="Share of the lesion's remaining pixels that a stage passes."
    )
    contour_iterations: int = Field(
        50, ge=0, le=1000, description="Steps of the active contour; 0 turns it off."
    )


class CascadeSettings(Settings):
    """Stages of boosted shallow trees, each reading the probability map of the one before."""

    trainable: ClassVar[bool] = True
    kind: Literal["cascade"] = Field("cascade", description="Names this segmenter.")
    coarse_stages: int = Field(4, ge=1, le=12, description="Stages on the 32 x 32 grid.")
    fine_stages: int = Field(2, ge=1, le=12, description="Stages on the 64 x 64 grid.")
    coarse_trees: int = Field(120, ge=1, le=2000, description="Trees in a coarse stage.")
    fine_trees: int = Field(60, ge=1, le=2000, description="Trees in a fine stage.")
    presence: float = Field(
        0.5, gt=0, lt=1, description="Probability that a lesion's core must reach to be outlined."
    )


SegmenterSettings = Annotated[
    OtsuSettings | ViolaJonesSettings | CascadeSettings, Field(discriminator="kind")
]
