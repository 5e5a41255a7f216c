from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mutual_info_score

from ovgpu.learn.selection import anova, mrmr, mutual_information, prepare
from ovgpu.learn.settings import Selection
from tests.learn.cohorts import cohort

seeds = st.integers(0, 999)


@given(seeds)
def test_the_test_is_students_for_two_classes_and_anova_for_more(seed):
    values = np.random.default_rng(seed).normal(size=(23, 3))
    two, three = np.arange(23) % 2, np.arange(23) % 3
    expected = stats.ttest_ind(values[two == 0], values[two == 1]).pvalue
    np.testing.assert_allclose(anova(values, two)[1], expected)
    expected = stats.f_oneway(*(values[three == code] for code in range(3))).pvalue
    np.testing.assert_allclose(anova(values, three)[1], expected)


@given(seeds)
def test_mutual_information_equals_scikit_learns(seed):
    random = np.random.default_rng(seed)
    states, codes = random.integers(3, size=(50, 4)), random.integers(5, size=50)
    expected = [mutual_info_score(column, codes) for column in states.T]
    np.testing.assert_allclose(mutual_information(states, codes), expected)


def test_mrmr_prefers_a_weaker_feature_to_a_copy():
    codes = np.arange(600) % 2
    noise = np.random.default_rng(0).normal(size=(600, 3))
    strong, weak = noise[:, 0] + 2 * codes, noise[:, 1] + codes
    values = stats.zscore(np.column_stack([noise[:, 2], strong, strong, weak]))
    assert mrmr(values, codes, 2).tolist() == [1, 3]


def test_a_patients_many_planes_do_not_make_noise_significant():
    samples = cohort(20, planes=50, features=200, gap=0)
    assert prepare(samples, Selection(p_value=0.05)).selected < 22


def test_only_the_variant_that_separates_best_is_kept():
    names = ("a@20", "a@10", "b@10", "plain", "b@20", "a@30")
    columns = prepare(replace(cohort(), names=names), Selection()).columns
    assert {names[column] for column in columns} == {"a@20", "b@20", "plain"}
