"""Shards, chunks, records, keys and the allotment, each alone."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from ovgpu.batch.store import records
from ovgpu.batch.store.keys import case_key
from ovgpu.batch.workers import allotment
from ovgpu.batch.workers.chunks import ChunkQueue, assign_shards
from ovgpu.case import Case, Record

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
    queue, taken = ChunkQueue(weights, most=8, seconds=2), []
    while queue:
        taken += (chunk := queue.take(slots))
        assert 1 <= len(chunk) <= 8
        queue.finished(chunk, seconds)
    assert sorted(taken) == list(range(len(weights)))


@pytest.mark.parametrize(("seconds_a_case", "size"), [(5, 1), (0.125, 16), (0.001, 64)])
def test_chunks_settle_at_the_size_that_fills_their_time(seconds_a_case, size):
    queue = ChunkQueue([10] * 1000, most=64, seconds=2)
    for _ in range(6):
        chunk = queue.take(1)
        queue.finished(chunk, len(chunk) * seconds_a_case)
    assert len(chunk) == size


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
    monkeypatch.setattr(allotment, "cpu_count", lambda: 64)
    monkeypatch.setattr(allotment, "memory_limit", lambda: 512 * 2**30)
    monkeypatch.setattr("os.environ", {f"SLURM_{name}": value for name, value in slurm.items()})
    assert allotment.cpu_workers() == workers
