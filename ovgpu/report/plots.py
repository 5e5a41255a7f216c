"""The look that all plots share."""

import io
from collections.abc import Callable

from matplotlib import rc_context
from matplotlib.figure import Figure


def svg(size: tuple[float, float], draw: Callable[[Figure], None]) -> str:
    """The figure that ``draw`` fills, ``size`` inches large. It holds no date or random id."""
    # A class's name is text, even between dollar signs; the browser finds its letters.
    with rc_context(
        {
            "text.parse_math": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "ovgpu",
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    ):
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
