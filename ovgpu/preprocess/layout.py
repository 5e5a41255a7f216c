"""How a scan lies in its file: where its pictures are, and which way the beam runs."""

from typing import NamedTuple

import numpy as np

from ovgpu.scan import Beam, Pane, Scan


class ScanLayout(NamedTuple):
    """Everything is in the file's own axes."""

    beam: Beam
    across: int
    """The axis along which the fan is widest."""
    panes: tuple[Pane, ...]
    """One for each picture of a split screen, else just ``whole``."""
    whole: Pane
    """The box round all pictures, with the scan's spacing."""


def find_layout(scan: Scan, beam: Beam | None = None) -> ScanLayout:
    """Find the field of view and the beam. A given ``beam`` is kept."""
    beam = beam or Beam(1, False)
    spans = []
    for axis, size in enumerate(scan.pixels.shape):
        lit = np.flatnonzero(scan.pixels.max(axis=tuple({0, 1, 2} - {axis})))
        keep = not len(lit) or (axis == 0 and scan.kind != "volume")
        spans.append(slice(0, size) if keep else slice(int(lit[0]), int(lit[-1]) + 1))
    whole = Pane((spans[0], spans[1], spans[2]), scan.spacing_mm)
    return ScanLayout(beam, 1 if beam.axis == 2 else 2, scan.regions or (whole,), whole)
