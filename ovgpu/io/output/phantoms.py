"""The folder that `ovgpu phantom` fills. It replaces its own files, unless one has been edited."""

import tempfile
from pathlib import Path

from ovgpu.errors import OvgpuError
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.owner import require_owner
from ovgpu.io.output.results import Table
from ovgpu.io.output.tables import write_table

MANIFEST = "manifest.csv"
FOLLICLES = "true_follicles.csv"
_MARKER = "SYNTHETIC.txt"
_NOTICE = b"These scans are synthetic. `ovgpu phantom` made them; they show no patient.\n"


class PhantomFolder:
    """The manifest, scans and masks belong together, so one file in the way protects them all.

    Making the very same phantoms again then still succeeds, since it changes nothing. That
    matters for folders of release 0.1.0, which kept no record of what it wrote.
    """

    def __init__(self, path: Path) -> None:
        self._folder = folder = OutputFolder(path)
        require_owner(folder, "phantom")
        written = folder.written_names()
        foreign = [name for name in ("scans", "masks") if (path / name).exists() and not written]
        edited = (n for n in [MANIFEST, FOLLICLES, *sorted(written)] if not folder.is_free(n))
        self._obstacle = next(edited, foreign[0] if foreign else None)
        self.write(_MARKER, _NOTICE)

    def write(self, name: str, content: bytes) -> None:
        if self._folder.holds(name, content):
            return
        if self._obstacle:
            raise OvgpuError(
                f"{self._folder.path / self._obstacle} is your own, or may have been edited, and "
                "these phantoms would replace it or no longer match it: choose a new folder"
            )
        self._folder.write(name, content)

    def write_table(self, name: str, table: Table) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            write_table(Path(scratch, name), table)
            self.write(name, Path(scratch, name).read_bytes())

    def discard(self, name: str) -> None:
        self._folder.discard(name)
