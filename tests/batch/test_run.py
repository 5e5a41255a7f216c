import errno
import json
import os
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from ovgpu.batch.options import BatchOptions
from ovgpu.batch.run import run_to_folder
from ovgpu.case import BASE_COLUMNS, Record
from ovgpu.cli import main
from ovgpu.cli.options import finish
from ovgpu.errors import OvgpuError
from tests.batch.jobs import Doubler, make_cases, read_csv, started

JOB = Doubler()


def run(tmp_path, cases, job=JOB, *, out="out", finish=None, **options):
    options = BatchOptions(device="cpu", workers=0, progress=False, **options)
    details = {"command": "double"}
    return run_to_folder(job, cases, tmp_path / out, options, details=details, finish=finish)


def recomputed(tmp_path, cases, job=JOB):
    before = len(started(tmp_path))
    run(tmp_path, cases, job)
    return sorted(started(tmp_path)[before:])


def test_a_run_writes_its_tables_masks_and_details(tmp_path, capsys):
    result = run(tmp_path, make_cases(tmp_path, [4, "none", "refused", 7]))
    out = tmp_path / "out"
    rows = read_csv(out / "cases.csv")
    assert list(rows[0]) == [*BASE_COLUMNS, "double", "mask"]
    assert [(row["case"], row["status"], row["double"]) for row in rows] == [
        ("c000", "ok", "8"),
        ("c001", "no_lesion", ""),
        ("c002", "failed", ""),
        ("c003", "ok", "14"),
    ]
    assert (out / rows[3]["mask"]).read_text() == "mask of 7"
    assert pq.read_table(out / "cases.parquet").to_pylist() == result.rows
    assert pq.read_table(out / "planes.parquet").to_pydict() == {
        "case": ["c000", "c000", "c003", "c003"],
        "plane": [0, 1, 0, 1],
        "value": [2.0, 2.0, 3.5, 3.5],
    }
    details = json.loads((out / "run.json").read_text())
    assert details == result.details
    assert (details["command"], details["device"]) == ("double", "cpu")
    assert details["versions"]["numpy"] == np.__version__
    assert result.result(3).mask == (".png", b"mask of 7")
    assert finish(result) == result.failed == 1
    printed = capsys.readouterr()
    assert "4 cases: 2 ok, 1 no_lesion, 1 failed" in printed.out
    assert "c002" in printed.err


def test_the_columns_are_there_when_every_case_fails(tmp_path):
    run(tmp_path, make_cases(tmp_path, ["refused"]))
    assert list(read_csv(tmp_path / "out/cases.csv")[0])[-2:] == ["double", "mask"]


def test_manifest_columns_pass_through_and_never_hide_ours(tmp_path):
    (case,) = make_cases(tmp_path, [1])
    case = replace(case, patient="p", label="benign", extra={"age": "41", "double": "theirs"})
    (row,) = run(tmp_path, [case]).rows
    assert (row["patient"], row["label"], row["age"]) == ("p", "benign", "41")
    assert (row["double"], row["manifest_double"]) == (2, "theirs")


def test_an_id_that_is_not_utf8_is_written_alike_in_every_table(tmp_path):
    (case,) = make_cases(tmp_path, [1])
    run(tmp_path, [replace(case, id=os.fsdecode(b"caf\xe9"))])
    (row,) = read_csv(tmp_path / "out/cases.csv")
    assert pq.read_table(tmp_path / "out/planes.parquet")["case"].to_pylist() == [row["case"]] * 2


@dataclass
class Uneven:
    key = "uneven"
    columns = ()

    def __call__(self, cases, device):
        parts = {
            "1": {"n": np.array([1]), "kind": np.array(["pco"])},
            "2": {"n": np.array([2.5, np.nan])},
            "3": {"n": np.array([], dtype=int)},
        }
        tables = [parts[case.path.read_text()] for case in cases]
        return [Record("ok", tables={"more.csv": t, "more.parquet": t}) for t in tables]


def test_further_tables_join_cases_with_unlike_columns(tmp_path):
    run(tmp_path, make_cases(tmp_path, [1, 2, 3]), Uneven())
    assert pq.read_table(tmp_path / "out/more.parquet").to_pydict() == {
        "case": ["c000", "c001", "c001"],
        "n": [1.0, 2.5, None],
        "kind": ["pco", None, None],
    }
    lines = (tmp_path / "out/more.csv").read_text().splitlines()
    assert lines == ["case,n,kind", "c000,1.0,pco", "c001,2.5,", "c001,,"]


def test_a_reordered_and_renamed_list_is_not_computed_again(tmp_path):
    cases = make_cases(tmp_path, [1, 2, 3])
    run(tmp_path, cases)
    swapped = [replace(new, id=old.id) for old, new in zip(cases, cases[::-1], strict=True)]
    assert recomputed(tmp_path, swapped) == []
    rows = read_csv(tmp_path / "out/cases.csv")
    assert [row["double"] for row in rows] == ["6", "4", "2"]
    assert (tmp_path / "out" / rows[0]["mask"]).read_text() == "mask of 3"


def test_a_changed_file_is_redone_even_with_its_old_size_and_date(tmp_path):
    cases = make_cases(tmp_path, [1, 2, 3])
    run(tmp_path, cases)
    old = cases[1].path.stat()
    while cases[1].path.stat().st_ctime_ns == old.st_ctime_ns:
        cases[1].path.write_text("9")
    os.utime(cases[1].path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert recomputed(tmp_path, cases) == ["c001"]
    assert read_csv(tmp_path / "out/cases.csv")[1]["double"] == "18"


def test_another_mask_spacing_job_or_version_is_redone(tmp_path, monkeypatch):
    (case,) = make_cases(tmp_path, [1])
    mask = tmp_path / "mask.png"
    mask.write_text("one")
    run(tmp_path, [case])
    assert recomputed(tmp_path, [replace(case, spacing_mm=(None, 0.2, 0.2))]) == ["c000"]
    assert recomputed(tmp_path, [replace(case, mask=mask)]) == ["c000"]
    mask.write_text("another")
    assert recomputed(tmp_path, [replace(case, mask=mask)]) == ["c000"]
    assert recomputed(tmp_path, [case], Doubler(key="other model")) == ["c000"]
    assert recomputed(tmp_path, [case]) == []
    monkeypatch.setattr("ovgpu.batch.store.keys.__version__", "99")
    assert recomputed(tmp_path, [case]) == ["c000"]


def test_a_store_of_format_1_is_reused_and_left_as_it_is(tmp_path):
    cases, state = make_cases(tmp_path, [1, 2]), tmp_path / "out/.ovgpu"
    run(tmp_path, cases[:1])
    (state / "store-2").rename(state / "store-1")
    assert recomputed(tmp_path, cases) == ["c001"]
    assert sorted(pack.parts[-3] for pack in state.rglob("*.pack")) == ["store-1", "store-2"]


def test_a_failed_case_is_tried_again(tmp_path):
    cases = make_cases(tmp_path, [5, "flaky"])
    assert run(tmp_path, cases).failed == 1
    cases[1].path.with_suffix(".mended").touch()
    assert recomputed(tmp_path, cases) == ["c001"]
    assert [row["status"] for row in read_csv(tmp_path / "out/cases.csv")] == ["ok", "ok"]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:40], lambda b: b[:-1], lambda b: b[:-1] + b"8"]
)
def test_a_damaged_record_is_computed_again(tmp_path, damage):
    cases = make_cases(tmp_path, [1])
    first = run(tmp_path, cases).rows
    (pack,) = (tmp_path / "out").rglob("*.pack")
    pack.write_bytes(damage(pack.read_bytes()))
    assert recomputed(tmp_path, cases) == ["c000"]
    assert run(tmp_path, cases).rows == first
    assert (tmp_path / "out/masks/c000.png").read_text() == "mask of 1"


def test_shards_fill_the_store_and_the_merge_does_the_rest(tmp_path, capsys):
    cases = make_cases(tmp_path, ["refused", *range(8)])
    shares = [run(tmp_path, cases, shard=(0, 3)), run(tmp_path, cases[::-1], shard=(2, 3))]
    assert [len(share.cases) for share in shares] == [3, 3]
    assert len(set(started(tmp_path))) == 6
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".ovgpu"]

    assert main(["status", str(tmp_path / "out")]) == 1
    printed = capsys.readouterr().out
    assert "6 of 9 done (66%): 5 ok, 0 no_lesion, 1 failed, 3 waiting" in printed
    assert "not written yet" in printed
    assert "Failed: c000:" in printed

    assert len(recomputed(tmp_path, cases)) == 4
    assert run(tmp_path, cases, out="plain").rows == run(tmp_path, cases).rows
    main(["status", str(tmp_path / "out")])
    assert "cases.csv" in capsys.readouterr().out


def test_a_shard_may_be_empty(tmp_path):
    assert finish(run(tmp_path, make_cases(tmp_path, [1]), shard=(4, 5))) == 0


def test_status_of_a_folder_without_a_run_says_so(tmp_path, capsys):
    assert main(["status", str(tmp_path)]) == 2
    assert "holds no run" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["cases.csv", "run.json", "report.html", "planes.parquet"])
def test_the_users_file_under_one_of_our_names_stops_the_run_early(tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(OvgpuError, match=f"{name} is not ovgpu's to replace"):
        run(tmp_path, make_cases(tmp_path, range(9)), finish=print)
    assert (tmp_path / "out" / name).read_text() == "mine"
    assert len(started(tmp_path)) <= 1


def test_our_table_becomes_the_users_once_edited(tmp_path):
    cases = make_cases(tmp_path, [1])

    def report(done):
        done.folder.write("report.html", str(done.details).encode())

    run(tmp_path, cases, finish=report)
    run(tmp_path, cases, finish=report)
    table = tmp_path / "out/cases.csv"
    table.write_text(edited := table.read_text() + "my note")
    with pytest.raises(OvgpuError, match="edited"):
        run(tmp_path, cases)
    assert table.read_text() == edited


def test_a_run_that_stops_early_keeps_the_masks_of_the_earlier_table(tmp_path, monkeypatch):
    run(tmp_path, make_cases(tmp_path, [1]))
    monkeypatch.setattr("ovgpu.batch.run.write_outputs", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(tmp_path, make_cases(tmp_path, [22, 3]))
    masks = {path.name: path.read_text() for path in (tmp_path / "out/masks").iterdir()}
    assert masks == {"c000.png": "mask of 1", "c001.png": "mask of 3"}


def test_a_corrected_mask_stays_and_ours_goes_beside_it(tmp_path):
    cases = make_cases(tmp_path, [1])
    run(tmp_path, cases)
    (tmp_path / "out/masks/c000.png").write_text("corrected")
    (row,) = run(tmp_path, cases).rows
    assert (tmp_path / "out/masks/c000.png").read_text() == "corrected"
    assert (tmp_path / "out" / row["mask"]).read_text() == "mask of 1"
    assert run(tmp_path, cases).rows == [row]


def test_our_mask_is_not_replaced_while_it_is_an_input(tmp_path):
    run(tmp_path, make_cases(tmp_path, [1]))
    mask = tmp_path / "out/masks/c000.png"
    run(tmp_path, [replace(make_cases(tmp_path, [22])[0], mask=mask)])
    assert mask.read_text() == "mask of 1"


def test_a_case_that_loses_its_outline_loses_its_mask_file(tmp_path):
    run(tmp_path, make_cases(tmp_path, [1, 2]))
    (tmp_path / "out/masks/notes.txt").write_text("mine")
    run(tmp_path, make_cases(tmp_path, ["none", 2]))
    assert sorted(p.name for p in (tmp_path / "out/masks").iterdir()) == ["c001.png", "notes.txt"]


def test_tables_of_an_earlier_command_do_not_pass_for_this_ones(tmp_path):
    cases = make_cases(tmp_path, [1])
    run(tmp_path, cases, finish=lambda done: done.folder.write("report.html", b"old"))
    run(tmp_path, cases, Uneven())
    assert not (tmp_path / "out/planes.parquet").exists()
    assert not (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize(
    "writer", ["batch.store.packs.write_atomic", "io.output.results.write_table"]
)
def test_a_full_disk_is_one_clear_error_and_loses_nothing(tmp_path, monkeypatch, writer):
    cases = make_cases(tmp_path, range(3))
    run(tmp_path, cases[:2])
    table = (tmp_path / "out/cases.csv").read_bytes()

    def no_room(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(f"ovgpu.{writer}", no_room)
        with pytest.raises(OvgpuError, match="disk is full"):
            run(tmp_path, cases)
    assert (tmp_path / "out/cases.csv").read_bytes() == table
    assert recomputed(tmp_path, cases) == (["c002"] if "store" in writer else [])
    assert [row["double"] for row in read_csv(tmp_path / "out/cases.csv")] == ["0", "2", "4"]
