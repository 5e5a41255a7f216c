"""A workflow: validated settings for every stage, read from TOML."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, model_validator

from ovgpu.errors import OvgpuError
from ovgpu.features.settings import FeatureSettings
from ovgpu.follicles.settings import FollicleSettings
from ovgpu.learn.settings import LearnSettings
from ovgpu.segment.settings import SegmenterSettings
from ovgpu.settings import Settings

_PACKAGE = Path(__file__).parent
# A wheel holds the workflows inside the package, a checkout beside it.
_SHIPPED = next(f for f in (_PACKAGE / "workflows", _PACKAGE.parent / "workflows") if f.is_dir())
_MOST_BYTES = 2**20


class Workflow(Settings):
    """Everything that decides a result, other than the scans."""

    name: str = Field(description="By default, the file's name.")
    description: str = Field("", description="A sentence on what it is for.")
    seed: int = Field(0, ge=0, lt=2**31, description="Of every random choice in training.")
    normalise: bool = Field(
        False,
        description="A model sees each scan with its gain evened out, and mirrored so that its "
        "brighter side comes first. `ovgpu features` always describes the scan's own values.",
    )
    segmenter: SegmenterSettings | None = None
    crossfit: int = Field(
        2,
        ge=0,
        le=10,
        description="The classifier for automatic masks learns from masks made by segmenters that "
        "have not seen the patient, in this many folds. 0 or 1 takes the model's own segmenter.",
    )
    features: FeatureSettings | None = None
    follicles: FollicleSettings | None = None
    learn: LearnSettings = Field(default_factory=LearnSettings)

    @model_validator(mode="after")
    def _has_one_subject(self) -> "Workflow":
        if bool(self.features) == bool(self.follicles) or (self.follicles and self.segmenter):
            raise ValueError("a workflow has [features] for lesions, or [follicles], and not both")
        return self


WorkflowLike = Workflow | str | os.PathLike[str]


def shipped_workflows() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_workflow(source: WorkflowLike = "default") -> Workflow:
    """A shipped workflow by name, or a TOML file.

    ``extends = "NAME"`` in a file starts from that shipped workflow. Tables are merged key by key,
    a table of another ``kind`` replaces the old one, and ``false`` removes a table or a limit.
    A segmenter's ``path`` is relative to the file.
    """
    if isinstance(source, Workflow):
        return source
    try:
        return Workflow.model_validate(_read(source))
    except ValidationError as error:
        faults = "; ".join(map(_explain, error.errors()))
        raise OvgpuError(f"{source}: {faults}. See docs/workflows.md.") from None


def _read(source: str | os.PathLike[str]) -> dict[str, Any]:
    names = shipped_workflows()
    path = _SHIPPED / f"{source}.toml" if source in names else Path(source)
    if not path.is_file():
        raise OvgpuError(
            f"{source}: no such workflow. Give a TOML file or one of {', '.join(names)}."
        )
    if path.stat().st_size > _MOST_BYTES:
        raise OvgpuError(f"{path}: over 1 MB, so this is no workflow. Give a TOML file.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise OvgpuError(f"{path}: not TOML in UTF-8 ({error}). Mend it and save again.") from None
    match table:
        case {"segmenter": {"path": str(network)}}:
            table["segmenter"]["path"] = path.parent.absolute() / network
    base = table.pop("extends", None)
    if base is not None and base not in names:
        raise OvgpuError(f"{path}: extends must be one of {', '.join(names)}, not {base!r}.")
    return _merged(_read(base) if base else {}, {"name": path.stem, "description": "", **table})


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base) if changes.get("kind") in (None, base.get("kind")) else {}
    for key, value in changes.items():
        old = merged.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            merged[key] = _merged(old, value)
        elif value is False and key in merged and not isinstance(old, bool):
            del merged[key]
        else:
            merged[key] = value
    return merged


def _explain(fault: Mapping[str, Any]) -> str:
    place = ".".join(map(str, fault["loc"]))
    cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    return (f"{place}: " if place else "") + cause.removeprefix("Value error, ")
