"""`ovgpu demo`: the main job from start to end, on synthetic volumes."""

import sys
from pathlib import Path

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import Run
from ovgpu.commands.phantom import write_phantoms
from ovgpu.commands.score import score
from ovgpu.commands.train import train
from ovgpu.io.files import PathLike

_SHAPE = (24, 96, 96)


def run_demo(out: PathLike = "ovgpu-demo", *, options: BatchOptions | None = None) -> Run:
    """Train the default workflow on phantoms, and score others without their masks."""
    out, options = Path(out), options or BatchOptions()

    def say(text: str) -> None:
        if options.progress:
            print(f"\n{text}", file=sys.stderr)

    say("Making synthetic volumes: 40 to train on, and 10 unseen ones")
    training = write_phantoms(out / "training", 40, shape=_SHAPE, seed=1, lesion_free=4)
    unseen = write_phantoms(out / "unseen", 10, shape=_SHAPE, seed=2, lesion_free=2)
    model = out / "synthetic.ovgpu"
    say(f"ovgpu train {training} --out {model}")
    train(training, model, options=options)
    say(f"ovgpu score {unseen} --model {model} --out {out} --ignore-masks")
    return score(unseen, model, out, ignore_masks=True, options=options)
