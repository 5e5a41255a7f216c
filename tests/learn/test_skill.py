import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from sklearn.metrics import roc_auc_score

from ovgpu.learn.skill import measure_skill


def two(risks):
    return np.c_[1 - risks, risks]


@given(st.integers(0, 999))
def test_one_classifier_gets_mann_and_whitneys_test(seed):
    codes = np.arange(24) % 2
    risks = (np.random.default_rng(seed).random(24) + 0.2 * codes) / 1.2
    found = measure_skill(two(risks), [], codes, np.arange(24), seed)
    exact = mannwhitneyu(risks[codes == 1], risks[codes == 0], alternative="greater")
    assert found["auc"] == pytest.approx(roc_auc_score(codes, risks))
    # 1,000 permutations have a standard error of 0.016 at most.
    assert found["p_value"] == pytest.approx(exact.pvalue, abs=0.055)


def test_more_classes_agree_with_scikit_learn():
    codes, shares = np.arange(40) % 3, np.random.default_rng(0).dirichlet([1, 1, 1], 40)
    found = measure_skill(shares, [], codes, np.arange(40), 0)
    assert found["auc"] == pytest.approx(roc_auc_score(codes, shares, multi_class="ovr"))


def test_the_luckiest_of_many_useless_classifiers_seldom_passes():
    random, codes, passed = np.random.default_rng(0), np.arange(30) % 2, 0
    for seed in range(60):
        tried = [two(risks) for risks in random.random((30, 30))]
        best = max(tried, key=lambda each: mannwhitneyu(each[1::2, 1], each[::2, 1]).statistic)
        passed += measure_skill(best, tried, codes, np.arange(30), seed)["better_than_chance"]
    # 1.5 are expected; without the correction it would be 32.
    assert passed <= 5


def test_many_scans_of_four_patients_prove_nothing():
    codes = np.repeat([0, 0, 1, 1], 50)
    found = measure_skill(two(0.1 + 0.8 * codes), [], codes, np.arange(200) // 50, 0)
    assert (found["auc"], found["p_value"]) == pytest.approx((1, 1 / 6), abs=0.04)
