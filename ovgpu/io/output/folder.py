"""An output folder in which nothing of the user's is ever replaced.

A ledger holds the digest of each file we wrote. Any other file is the user's, and so is one of
ours that has since been edited or that this run reads.
"""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from ovgpu.errors import OvgpuError
from ovgpu.io.files import STATE

_ABANDONED_S = 24 * 3600


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open(
        "rb", buffering=0
    ) as file:  # `file_digest` is slow for thousands of small files.
        while piece := file.read(2**16):
            digest.update(piece)
    return digest.hexdigest()


@contextmanager
def explain_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, OvgpuError) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        if getattr(cause, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OvgpuError(
            f"{folder}: the disk is full or the quota is used up. Finished cases are kept: "
            "make room and run the same command again."
        ) from error


class OutputFolder:
    """Files are named relative to the folder, and each appears whole or not at all."""

    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
        self.path = Path(path)
        self.state = self.path / STATE
        self._inputs = list(inputs)
        self._scratch = self.state / "scratch"
        self._ledger = self.state / "written" / f"{uuid.uuid4().hex}.jsonl"
        self._written: set[tuple[str, ...]] = set()
        self._read_sizes: dict[Path, int] = {}
        if self.path.exists() and not self.path.is_dir():
            raise OvgpuError(f"{self.path} is a file: --out must name a folder")

    def create(self) -> None:
        self._scratch.mkdir(parents=True, exist_ok=True)
        self._ledger.parent.mkdir(exist_ok=True)
        for leftover in self._scratch.iterdir():
            with suppress(OSError):  # Another job may be tidying too.
                if time.time() - leftover.stat().st_mtime > _ABANDONED_S:
                    leftover.unlink()

    def is_free(self, name: str) -> bool:
        """Whether writing this file would lose nothing of the user's."""
        target = self.path / name
        if not os.path.lexists(target):
            return True
        if target.is_symlink() or not target.is_file() or target.resolve() in self._read_by_run:
            return False
        entry = name, _digest(target)
        if entry not in self._written:
            self._read_ledgers()  # Another job may have written it a moment ago.
        return entry in self._written

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if not self.is_free(name):
                raise OvgpuError(
                    f"{self.path / name} is not ovgpu's to replace: it is your own file, or was "
                    "edited after ovgpu wrote it. Move it, or choose another --out."
                )

    def holds(self, name: str, content: bytes) -> bool:
        target = self.path / name
        return target.is_file() and _digest(target) == hashlib.sha256(content).hexdigest()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A temporary path with the same suffix, which becomes ``name`` when the block ends."""
        if not self._ledger.exists():
            self.create()
        target = self.path / name
        temporary = self._scratch / f"{uuid.uuid4().hex}{target.suffix}"
        try:
            with explain_full_disk(self.path):
                yield temporary
                self.require_free([name])
                self._record([(name, _digest(temporary))])
                target.parent.mkdir(exist_ok=True)
                shutil.move(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as temporary:
            temporary.write_bytes(content)

    def write_new(self, files: Mapping[str, bytes]) -> None:
        """Write those of many small files whose names are not taken. Far cheaper than `write`."""
        new = {name: data for name, data in files.items() if not os.path.lexists(self.path / name)}
        if not new:
            return
        if not self._ledger.exists():
            self.create()
        temporary = self._scratch / uuid.uuid4().hex
        try:
            with explain_full_disk(self.path):
                self._record((name, hashlib.sha256(data).hexdigest()) for name, data in new.items())
                for parent in {name.rpartition("/")[0] for name in new}:
                    (self.path / parent).mkdir(exist_ok=True)
                for name, data in new.items():
                    temporary.write_bytes(data)
                    shutil.move(temporary, self.path / name)
        finally:
            temporary.unlink(missing_ok=True)

    def written_names(self) -> set[str]:
        """Every name that a run has written here."""
        self._read_ledgers()
        return {entry[0] for entry in self._written}

    def discard(self, name: str) -> None:
        """Remove an outdated file if it is ours."""
        if self.is_free(name):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other jobs, so that the tables all come from one run. A kill unlocks."""
        with (self.state / "lock").open("a") as file:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @cached_property
    def _read_by_run(self) -> set[Path]:
        return {Path(os.path.realpath(path)) for path in self._inputs}

    def _record(self, entries: Iterable[tuple[str, str]]) -> None:
        """Note names and digests before their files appear, in case a kill comes between."""
        if new := [entry for entry in entries if entry not in self._written]:
            with self._ledger.open("a", encoding="ascii") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in new)
            self._written.update(new)

    def _read_ledgers(self) -> None:
        for ledger in self._ledger.parent.glob("*.jsonl"):
            if ledger != self._ledger and ledger.stat().st_size != self._read_sizes.get(ledger):
                content = ledger.read_bytes()
                self._read_sizes[ledger] = len(content)
                for line in content.splitlines():
                    with suppress(ValueError):  # A kill may have cut the last line short.
                        self._written.add(tuple(json.loads(line)))
