"""Finished cases, kept in the output folder.

Each chunk becomes one file, a pack: a line of JSON that lists its records, then the records.
A pack gets a name of its own and appears by a rename, and none is ever changed. So any number of
jobs can fill one store without locks, also over NFS, and a kill leaves nothing half-written.
"""

import json
import time
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ovgpu.batch.store import records
from ovgpu.case import Record, Status
from ovgpu.io.files import write_atomic

FORMAT = 2
"""Part of the store's folder name. Earlier formats are read too; a later one is left alone."""


@dataclass(frozen=True, slots=True)
class Entry:
    """Where a case's record lies, and what can be known without reading it."""

    pack: Path
    start: int
    length: int
    checksum: int
    status: Status
    message: str
    """Only of failed cases."""
    device: str | None
    seconds: float
    time: float

    @property
    def rank(self) -> tuple[bool, float]:
        return self.status != "failed", self.time


class Store:
    """Results by key. Of several with one key, a finished one wins, and then the latest."""

    def __init__(self, state: Path, job: str) -> None:
        self._folder = state / f"store-{FORMAT}" / job
        self._entries: dict[str, list[Entry]] = {}
        folders = [state / f"store-{number}" / job for number in range(1, FORMAT + 1)]
        for pack in (pack for folder in folders for pack in folder.glob("[!.]*.pack")):
            try:
                with pack.open("rb") as file:
                    self._index(pack, file.readline())
            except (ValueError, KeyError, TypeError):
                continue  # A damaged pack: its cases are computed again.

    def entry(self, key: str) -> Entry | None:
        return max(self._entries.get(key, ()), key=lambda entry: entry.rank, default=None)

    def is_finished(self, key: str) -> bool:
        """Whether an undamaged result is here. A failure does not count, so it is tried again."""
        while (entry := self.entry(key)) is not None:
            if entry.status != "failed" and zlib.crc32(self._read(entry)) == entry.checksum:
                return True
            self._entries[key].remove(entry)
        return False

    def result(self, key: str) -> Record:
        entry = self.entry(key)
        if entry is None:
            raise KeyError(key)
        return records.decode(self._read(entry))

    def add(
        self, keys: Sequence[str], results: Sequence[Record], device: str | None, seconds: float
    ) -> None:
        bodies = [records.encode(result) for result in results]
        listed = [
            (key, len(body), zlib.crc32(body), r.status, r.message * (r.status == "failed"))
            for key, body, r in zip(keys, bodies, results, strict=True)
        ]
        head = {"device": device, "seconds": seconds, "time": time.time(), "records": listed}
        line = json.dumps(head).encode() + b"\n"
        pack = self._folder / f"{uuid.uuid4().hex}.pack"
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomic(pack, b"".join([line, *bodies]))
        self._index(pack, line)

    def _index(self, pack: Path, line: bytes) -> None:
        head, start = json.loads(line), len(line)
        device, when = head["device"], float(head["time"])
        for key, length, checksum, status, message in head["records"]:
            seconds = head["seconds"] / len(head["records"])
            entry = Entry(pack, start, length, checksum, status, message, device, seconds, when)
            self._entries.setdefault(key, []).append(entry)
            start += length

    @staticmethod
    def _read(entry: Entry) -> bytes:
        with entry.pack.open("rb") as file:
            file.seek(entry.start)
            return file.read(entry.length)
