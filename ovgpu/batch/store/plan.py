"""What the latest run in a folder set out to do, so that its progress can be read from outside."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ovgpu.batch.store.keys import digest
from ovgpu.errors import OvgpuError
from ovgpu.io.files import write_atomic

_PLAN = "plan-1.json"
_WRITTEN = "tables-of"


@dataclass(frozen=True)
class Plan:
    job: str
    ids: list[str]
    keys: list[str]

    @classmethod
    def load(cls, state: Path) -> Self | None:
        path = state / _PLAN
        try:
            return cls(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            raise OvgpuError(f"{path} is damaged. Run the command again to renew it.") from None

    def save(self, state: Path) -> None:
        write_atomic(state / _PLAN, json.dumps(vars(self)).encode())

    def mark_written(self, state: Path, failed: int) -> None:
        write_atomic(state / _WRITTEN, digest(vars(self), failed).encode())

    def is_written(self, state: Path, failed: int) -> bool:
        """Whether the tables were last written for just these cases, with this many failures."""
        mark = state / _WRITTEN
        return mark.is_file() and mark.read_bytes() == digest(vars(self), failed).encode()


def forget_tables(state: Path) -> None:
    """A new submission has yet to write its tables, whatever an earlier run left."""
    (state / _WRITTEN).unlink(missing_ok=True)
