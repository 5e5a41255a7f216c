import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu.planes import evenly, is_sparse


def test_even_picks_counted_by_hand():
    assert evenly(np.arange(10, 20), 2).tolist() == [12, 17]
    assert evenly(np.arange(3), 5).tolist() == [0, 1, 2]


@given(st.integers(1, 200), st.integers(1, 50))
def test_even_picks_are_distinct_and_evenly_apart(items, count):
    steps = np.diff(picks := evenly(np.arange(items), count))
    assert len(picks) == min(items, count)
    assert all(max(1, steps.max() - 1) <= step for step in steps)


@pytest.mark.parametrize(
    ("drawn", "sparse"),
    [("00100", True), ("1001001", True), ("1011010010", True), ("1", False), ("000", False),
     ("0110", False), ("011100111", False), ("0111101", False)],
)  # fmt: skip
def test_a_mask_is_sparse_if_most_of_its_planes_stand_alone(drawn, sparse):
    assert is_sparse(np.array([*map(int, drawn)])) is sparse
