"""An output folder belongs to one command: no other may replace or contradict its results."""

import json
from collections.abc import Mapping
from contextlib import suppress

from ovgpu.errors import OvgpuError
from ovgpu.io.files import write_atomic
from ovgpu.io.output.folder import OutputFolder

_MARK = "command"
_WRITERS = {
    "metrics.json": "evaluate",
    "check.json": "check",
    "bench.json": "bench",
    "follicles.csv": "follicles",
}
"""Files that only one command writes. Release 0.1.0 could leave them among another's results."""
MODEL_EVALUATION = "evaluate --model"
"""Unlike a cross-validation it writes masks and a store, so the two do not share a folder."""


def require_owner(folder: OutputFolder, command: str) -> None:
    """Raise if the folder holds results of another command, finished or not."""
    owner = _owner(folder)
    if owner and owner != command:
        raise OvgpuError(
            f"{folder.path} holds the results of `ovgpu {owner}`, which `ovgpu {command}` would "
            "replace or contradict: choose a new folder for --out"
        )
    for name, writer in _WRITERS.items():
        in_the_way = writer != command.partition(" ")[0] and (folder.path / name).exists()
        if in_the_way and name in folder.written_names():
            raise OvgpuError(
                f"{folder.path / name} is a result of `ovgpu {writer}`, and would pass for one of "
                f"`ovgpu {command}`: move it, or choose a new folder for --out"
            )


def claim(folder: OutputFolder, command: str) -> None:
    """Mark the folder when a run starts, since ``run.json`` is written only at its end."""
    require_owner(folder, command)
    write_atomic(folder.state / _MARK, command.encode())


def command_of(details: Mapping[str, object]) -> str:
    """The command whose ``run.json`` has these details; empty if they name none."""
    if details.get("mode") == "saved model":
        return MODEL_EVALUATION
    return str(details.get("command", ""))


def _owner(folder: OutputFolder) -> str | None:
    with suppress(FileNotFoundError):
        return (folder.state / _MARK).read_text(encoding="utf-8", errors="replace")
    if folder.state.is_dir():
        with suppress(OSError, ValueError, AttributeError):
            return command_of(json.loads((folder.path / "run.json").read_bytes()))
    return None
