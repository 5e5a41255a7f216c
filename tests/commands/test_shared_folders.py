"""No command writes into a folder that holds another's results."""

from dataclasses import replace

import pytest

import ovgpu
from ovgpu.io.output.folder import OutputFolder
from tests.support.cohorts import INLINE, SHAPE, rows_of, write_rows

WRITERS = ["score", "features", "follicles", "check", "evaluate", "evaluate --model"]


@pytest.fixture(scope="module")
def commands(phantoms, model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    new = ovgpu.write_phantoms(folder, 2, shape=SHAPE, seed=77)
    masked = write_rows(folder / "masked.csv", rows_of(phantoms, "path", "mask")[:2])
    here = {"options": INLINE}
    return {
        "score": lambda out: ovgpu.score(new, model_file, out, **here),
        "features": lambda out: ovgpu.extract_features(new, out, **here),
        "follicles": lambda out: ovgpu.count_follicles(new, out, **here),
        "check": lambda out: ovgpu.check_inputs(new, out, **here),
        "evaluate": lambda out: ovgpu.evaluate(masked, out, workflow="otsu", folds=2, **here),
        "evaluate --model": lambda out: ovgpu.evaluate(new, out, model=model_file, **here),
        "phantom": lambda out: ovgpu.write_phantoms(out, 1, shape=(1, 16, 16)),
        "bench": ovgpu.run_bench,
    }


def assert_only_the_owner_may_write(commands, owner, out):
    def files():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    before = files()
    for name in commands.keys() - {owner}:
        with pytest.raises(ovgpu.OvgpuError, match=f"of `ovgpu {owner}`"):
            commands[name](out)
    assert files() == before


@pytest.mark.parametrize("marked", [True, False], ids=["now", "as 0.1.0 left it"])
@pytest.mark.parametrize("owner", WRITERS)
def test_results_are_safe_from_every_other_command(commands, owner, marked, tmp_path):
    commands[owner](tmp_path)
    if not marked:
        (tmp_path / ".ovgpu/command").unlink()
    assert_only_the_owner_may_write(commands, owner, tmp_path)
    commands[owner](tmp_path)


def test_a_folder_of_the_first_release_is_safe(commands, first_release):
    assert_only_the_owner_may_write(commands, "score", first_release / "scored")


def test_an_unfinished_run_is_safe(commands, phantoms, tmp_path):
    ovgpu.check_inputs(phantoms, tmp_path, options=replace(INLINE, shard=(1, 8)))
    assert_only_the_owner_may_write(commands, "check", tmp_path)


def test_nothing_is_queued_into_another_commands_folder(first_release):
    out = first_release / "scored"
    with pytest.raises(ovgpu.OvgpuError, match="results of `ovgpu score`"):
        ovgpu.submit(["follicles", "scans", "--out", str(out)], out, ovgpu.Resources(), 2)


@pytest.mark.parametrize("name", ["metrics.json", "bench.json"])
def test_stale_figures_among_old_scores_must_be_moved_first(commands, first_release, name):
    out = first_release / "scored"
    OutputFolder(out).write(name, b"{}")
    with pytest.raises(ovgpu.OvgpuError, match=name):
        commands["score"](out)
    (out / name).rename(out / "kept.json")
    assert not commands["score"](out).failed
