"""The workflow's ``[segmenter]`` table."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_serializer, field_validator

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


class BeliefSettings(Settings):
    """Of the segmenters that give each cell a probability of lesion."""

    presence: float = Field(
        0.4,
        gt=0,
        lt=1,
        description="Probability that a lesion's core must reach to be outlined. A volume or cine "
        "needs more, as far as the segmenter was surer than that of its training lesions.",
    )


class StageSettings(Settings):
    """One stage of the tree cascade."""

    finds: Literal["lesion", "edge"] = Field(
        description="What the stage gives the probability of: lying in the lesion, or on its edge."
    )
    grid: Literal[32, 64] = Field(description="Rows and columns of the stage's grid.")
    trees: int = Field(ge=1, le=2000, description="Trees in the stage, each six questions deep.")


_STAGES: tuple[tuple[Literal["lesion", "edge"], Literal[32, 64], int], ...] = (
    ("edge", 32, 300),
    ("lesion", 32, 200),
    ("edge", 32, 300),
    ("lesion", 32, 320),
    ("lesion", 32, 240),
    ("lesion", 64, 80),
)


class CascadeSettings(BeliefSettings):
    """Stages of boosted shallow trees, each reading the probability maps of those before."""

    trainable: ClassVar[bool] = True
    kind: Literal["cascade"] = Field("cascade", description="Names this segmenter.")
    stages: tuple[StageSettings, ...] = Field(
        default_factory=lambda: tuple(
            StageSettings(finds=finds, grid=grid, trees=trees) for finds, grid, trees in _STAGES
        ),
        min_length=1,
        max_length=20,
        description="The stages in order: coarse before fine, and last a lesion stage on 64.",
    )

    @field_validator("stages")
    @classmethod
    def _in_order(cls, stages: tuple[StageSettings, ...]) -> tuple[StageSettings, ...]:
        grids = [stage.grid for stage in stages]
        if grids != sorted(grids) or (stages[-1].finds, grids[-1]) != ("lesion", 64):
            raise ValueError(
                "put stages on 32 before those on 64, and end with a lesion stage on 64"
            )
        return stages


class UnetSettings(BeliefSettings):
    """A compact U-Net, trained with PyTorch and stored as ONNX."""

    trainable: ClassVar[bool] = True
    kind: Literal["unet"] = Field("unet", description="Names this segmenter.")
    steps: int = Field(
        5000, ge=1, le=10**6, description="Training steps of 32 planes; at most 20 for each case."
    )


class OnnxSettings(BeliefSettings):
    """A network trained elsewhere, under the contract in docs/unet.md."""

    trainable: ClassVar[bool] = False
    kind: Literal["onnx"] = Field("onnx", description="Names this segmenter.")
    path: Path = Field(description="The ONNX file, relative to the workflow file.")

    @field_serializer("path", when_used="json")
    def _name_only(self, path: Path) -> str:
        """Models and reports are passed on, and must not show the user's folders."""
        return path.name


SegmenterSettings = Annotated[
    OtsuSettings | ViolaJonesSettings | CascadeSettings | UnetSettings | OnnxSettings,
    Field(discriminator="kind"),
]
