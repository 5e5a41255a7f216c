"""The workflow's ``[features]`` table. A family is computed if its table is present."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from ovgpu.settings import Settings


class Texture(Settings):
    """First-order, co-occurrence and run-length features."""

    levels: int = Field(32, ge=2, le=256, description="Equal grey-level bins over 0 to 255.")
    keep: tuple[str, ...] = Field(
        (), description="Names to keep, with `*` as wildcard. Empty keeps the 59 averaged features."
    )
    volume: bool = Field(False, description="Also over 13 directions, on a volume's own voxels.")


class Lbp(Settings):
    """Shares of the 3 x 3 local binary patterns."""

    codes: tuple[Literal["lbp", "quasi", "uniform"], ...] = Field(
        ("lbp",),
        min_length=1,
        description="`lbp` has 256 codes, `quasi` 16, and rotation-invariant `uniform` 10.",
    )
    halved: bool = Field(False, description="Also at half the resolution.")


class Gabor(Settings):
    """Magnitudes of a bank of Gabor filters."""

    frequencies: tuple[Annotated[float, Field(ge=0.01, le=0.5)], ...] = Field(
        (0.05, 0.1, 0.2, 0.4),
        min_length=1,
        max_length=16,
        description="In cycles a cell of the patch.",
    )
    orientations: int = Field(4, ge=1, le=16, description="Equal steps over half a turn.")


class Fourier(Settings):
    """The ellipse of the power spectrum's central blob."""

    size: Literal[64, 128, 256, 512] = Field(256, description="Side of the transform, in pixels.")
    thresholds_db: tuple[int, ...] = Field(
        (15, 20, 25, 30, 35, 40),
        min_length=1,
        max_length=32,
        description="Candidates, over white noise of variance 1; training keeps one.",
    )


class Shape(Settings):
    """The outline's form, in each plane and for a volume in 3D."""

    size_mm: bool = Field(False, description="Add the size. Cases without a scale then fail.")


class Margin(Settings):
    """Echoes in rings around the border and behind the lesion, in each plane and in 3D."""


class Structure(Settings):
    """Edges, ridges and blobs inside the lesion, on its border and around it."""


class Context(Settings):
    """The lesion's place and size in the field of view, and the brightness of that."""


class FeatureSettings(Settings):
    """Which planes are described, at what resolution, and by which families."""

    middle_planes: int | None = Field(None, ge=1, description="Use only this many middle planes.")
    most_planes: int | None = Field(
        None, ge=1, description="Use at most this many planes, spread evenly over the region."
    )
    least_share: float = Field(
        0.2, ge=0, le=1, description="A plane votes if its region is this share of the largest."
    )
    resize: int | None = Field(
        None, ge=16, le=2048, description="Resample the field of view to a square of this side."
    )
    spacing_mm: float | None = Field(
        None, ge=0.02, description="Resample planes to this spacing. Cases without a scale fail."
    )
    wiener: Literal[3, 5, 7, 9, 11] | None = Field(
        None, description="Wiener-filter first, with a window of this side."
    )
    texture: Texture | None = None
    lbp: Lbp | None = None
    gabor: Gabor | None = None
    fourier: Fourier | None = None
    shape: Shape | None = None
    margin: Margin | None = None
    structure: Structure | None = None
    context: Context | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> "FeatureSettings":
        if self.resize and self.spacing_mm:
            raise ValueError("give resize or spacing_mm, not both")
        if not any(isinstance(value, Settings) for _, value in self):
            raise ValueError("name at least one family, such as [features.texture]")
        return self

    @property
    def needs_scale(self) -> bool:
        return bool(self.spacing_mm or (self.shape and self.shape.size_mm))
