import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ovgpu.learn.folds import inner_splits, leave_one_out, splits_of, stratified_group_folds

cases = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 11)), min_size=2, max_size=40)


@given(cases, st.integers(2, 6), st.integers(0, 99))
def test_no_split_ever_divides_a_patient(cases, folds, seed):
    labels, groups = map(np.array, zip(*cases, strict=True))
    inner = inner_splits(labels, groups, folds, seed)
    outer = (
        splits_of(stratified_group_folds(labels, groups, folds, seed)),
        list(leave_one_out(labels, groups, seed)),
    )
    for train, test in [*inner, *outer[0], *outer[1]]:
        assert not set(groups[train]) & set(groups[test])
    assert all(set(labels[train]) == set(labels) for train, _ in inner)
    for splits in outer:
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(cases)))


def test_a_rare_class_is_spread_over_the_folds():
    labels = np.array(["rare"] * 5 + ["common"] * 95)
    fold = stratified_group_folds(labels, np.arange(100), 5, seed=0)
    assert sorted(fold[:5]) == [0, 1, 2, 3, 4]
    assert np.bincount(fold).tolist() == [20] * 5


def test_leaving_one_out_trains_on_the_same_mix_of_classes_whoever_is_tested():
    labels = np.array(["a"] * 7 + ["b"] * 4)
    mixes = {"".join(labels[train]) for train, _ in leave_one_out(labels, np.arange(11), 0)}
    assert mixes == {"aaaaaabbb"}
