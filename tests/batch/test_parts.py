"""Shards, chunks, records, keys and the allotment, each alone."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from ovgpu.batch.store import records
from ovgpu.batch.store.keys import case_key, digest
from ovgpu.batch.workers import allotment
from ovgpu.batch.workers.chunks import CHUNK_SIZES, ChunkQueue, ChunkSizes, assign_shards
from ovgpu.case import Case, Record
from ovgpu.io.output.blocks import ColumnBlocks
from ovgpu.scan import Beam

WEIGHTS = st.lists(st.integers(1, 10**9), max_size=60)


@given(WEIGHTS, st.integers(1, 9), st.randoms())
def test_shards_differ_by_at_most_one_case_of_work_in_any_order(weights, count, random):
    names = [str(index) for index in range(len(weights))]
    shards = assign_shards(weights, names, count)
    loads = np.bincount(np.array(shards, int), weights, minlength=count)
    assert len(loads) == count
    assert np.ptp(loads) <= max(weights, default=0)
    order = random.sample(range(len(weights)), len(weights))
    shuffled = assign_shards([weights[i] for i in order], [names[i] for i in order], count)
    assert shuffled == [shards[i] for i in order]


@given(WEIGHTS, st.integers(1, 5), st.floats(0, 10))
def test_chunks_hand_out_every_case_once(weights, slots, seconds):
    queue, taken = ChunkQueue(weights, ChunkSizes(8, seconds=2)), []
    while queue:
        taken += (chunk := queue.take(slots))
        assert 1 <= len(chunk) <= 8
        queue.finished(chunk, seconds)
    assert sorted(taken) == list(range(len(weights)))


@pytest.mark.parametrize(("seconds_a_case", "size"), [(5, 1), (0.125, 16), (0.001, 64)])
def test_chunks_settle_at_the_size_that_fills_their_time(seconds_a_case, size):
    queue = ChunkQueue([10] * 1000, ChunkSizes(64, seconds=2))
    for _ in range(6):
        chunk = queue.take(1)
        queue.finished(chunk, len(chunk) * seconds_a_case)
    assert len(chunk) == size


def simulate_gpu(weights, slots, *, seconds_a_case):
    """The size of each chunk, and when each worker ends. A chunk costs 8 cases' time extra."""
    queue, sizes, ends = ChunkQueue(weights, CHUNK_SIZES["gpu"]), [], [0.0] * slots
    while queue:
        chunk = queue.take(slots)
        seconds = (len(chunk) + 8) * seconds_a_case
        ends[ends.index(min(ends))] += seconds
        queue.finished(chunk, seconds)
        sizes.append(len(chunk))
    return sizes, ends


@pytest.mark.parametrize("file_mib", [4, 8])
def test_500_volumes_on_a_gpu_start_in_whole_waves_and_end_together(file_mib):
    sizes, ends = simulate_gpu([file_mib * 2**20] * 500, 4, seconds_a_case=0.02)
    assert min(sizes[:4]) >= 32
    assert len(sizes) <= 16
    assert min(ends) >= 0.75 * max(ends)


def test_a_long_run_on_a_gpu_has_several_waves_in_its_first_chunk():
    assert simulate_gpu([2**23] * 10**4, 4, seconds_a_case=0.02)[0][:2] == [128, 512]
    assert simulate_gpu([80_000] * 10**5, 4, seconds_a_case=1e-4)[0][0] == 6 * 1024


def test_a_record_of_format_1_still_decodes():
    head = (
        '{"status":"ok","message":"","row":{"n":1},"tables":{"t.csv":{"a":{"type":"<i2",'
        '"shape":[2],"at":0},"o":["x",null]}},"arrays":{},"mask":[".png",4,5],"picture":[5,6]}'
    )
    got = records.decode(head.encode() + b"\n\x01\x00\x02\x00MP")
    assert {name: v.tolist() for name, v in got.tables["t.csv"].items()} == {
        "a": [1, 2],
        "o": ["x", None],
    }
    assert (got.row, got.mask, got.picture) == ({"n": 1}, (".png", b"M"), b"P")


def test_neighbouring_columns_of_one_type_share_a_block_and_keep_their_order():
    columns = {"i": [1, 2], "x": [0.5, 1.5], "y": [2.5, 3.5], "j": [3, 4]}
    table = ColumnBlocks.of({name: np.array(values) for name, values in columns.items()})
    assert [names for names, _ in table.blocks] == [("i",), ("x", "y"), ("j",)]
    assert [(name, values.tolist()) for name, values in table.items()] == list(columns.items())


@given(
    hnp.arrays(hnp.scalar_dtypes() | hnp.unicode_string_dtypes(), hnp.array_shapes(min_side=0)),
    st.dictionaries(st.text(), st.none() | st.text() | st.integers() | st.floats(allow_nan=False)),
    st.binary(min_size=1),
)
def test_a_result_comes_back_from_its_record_unchanged(array, row, content):
    tables = {"t.csv": {"a": array.T, "o": np.array(["x", None], dtype=object)}}
    sent = Record("ok", "two\nlines", row, tables, {"a": array}, (".png", content), content)
    got = records.decode(records.encode(sent))
    assert (got.message, got.row, got.mask) == (sent.message, row, sent.mask)
    assert got.picture == content
    assert got.arrays["a"].dtype == array.dtype
    np.testing.assert_array_equal(got.arrays["a"], array)
    np.testing.assert_array_equal(got.tables["t.csv"]["a"], array.T)
    assert got.tables["t.csv"]["o"].tolist() == ["x", None]


def test_a_forged_record_cannot_hold_objects():
    record = records.encode(Record("ok", arrays={"a": np.zeros(1, "<i8")}))
    with pytest.raises(ValueError, match="OBJECT"):
        records.decode(record.replace(json.dumps("<i8").encode(), b'"O"'))


@pytest.mark.parametrize(
    ("named", "header", "data"),
    [
        ("scan.mhd", "NDims = 3\r\nElementDataFile = the pixels.raw\r\n", "the pixels.raw"),
        ("scan.nhdr", "NRRD0004\ndata file: ./other.raw.gz\n", "other.raw.gz"),
        ("series", None, "series/2.dcm"),
    ],
)
def test_a_change_to_any_file_of_a_scan_changes_its_key(tmp_path, named, header, data):
    if header is None:
        (tmp_path / named).mkdir()
    else:
        (tmp_path / named).write_text(header)
    (tmp_path / data).write_text("old")
    before = case_key(Case("a", tmp_path / named))
    assert case_key(Case("b", tmp_path / named)) == before
    (tmp_path / data).write_text("newer")
    assert case_key(Case("a", tmp_path / named)) != before


@pytest.mark.parametrize(
    ("slurm", "workers"),
    [
        ({}, 64),
        ({"CPUS_PER_TASK": "4", "CPUS_ON_NODE": "16"}, 4),
        ({"CPUS_ON_NODE": "16"}, 16),
        ({"CPUS_ON_NODE": "128"}, 64),
        ({"CPUS_PER_TASK": "16", "MEM_PER_NODE": "3072"}, 3),
        ({"CPUS_PER_TASK": "8", "MEM_PER_CPU": "512"}, 4),
        ({"CPUS_PER_TASK": "8", "MEM_PER_NODE": "0"}, 8),
    ],
)
def test_workers_stay_within_slurms_allotment(monkeypatch, slurm, workers):
    monkeypatch.setattr("dask.system.cpu_count", lambda: 64)
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 512 * 2**30)
    monkeypatch.setattr("os.environ", {f"SLURM_{name}": value for name, value in slurm.items()})
    assert allotment.cpu_workers() == workers


def test_a_beam_enters_the_key_only_when_it_is_given(tmp_path):
    path = tmp_path / "missing.png"
    beams = [None, Beam(1, False), Beam(1, True), Beam(2, False)]
    keys = [case_key(Case("a", path, beam=beam)) for beam in beams]
    assert len(set(keys)) == len(beams)
    assert keys[0] == digest([], (path, None, None), None, None, None, None)
