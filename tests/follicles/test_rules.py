import pytest

from ovgpu.follicles.rules import RULES, Observations, is_antral

NEW, OLD, PAPER = "international-2023", "rotterdam-2003", "purnama-2015"
WHOLE, SECTION = True, False


def test_follicles_count_from_2_to_9_mm_inclusive():
    assert is_antral([1.99, 2, 9, 9.01]).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("rule", "findings", "pcom", "reason"),
    [
        (NEW, Observations(WHOLE, [5] * 20), "yes", "at least 20"),
        (NEW, Observations(WHOLE, [5] * 19 + [1.5, 9.5]), "no", "volume unknown"),
        (NEW, Observations(WHOLE, [5] * 20 + [18]), "yes", "at least 20"),
        (NEW, Observations(WHOLE, [], 10.0), "yes", "at least 10 mL"),
        (NEW, Observations(WHOLE, [5], 9.9), "no", "under 10 mL"),
        (NEW, Observations(WHOLE, [10.0], 12), "yes", "12.00 mL"),
        (NEW, Observations(WHOLE, [10.1], 12), "no", "voids"),
        (NEW, Observations(SECTION, [5] * 10), "yes", "one section"),
        (NEW, Observations(SECTION, [5] * 9, 15), "no", "under 10"),
        (NEW, Observations(SECTION, None, pco_count=30), "indeterminate", "no scale"),
        (OLD, Observations(WHOLE, [5] * 12), "yes", "at least 12"),
        (OLD, Observations(WHOLE, [5] * 11, 10.0), "no", "not over 10 mL"),
        (OLD, Observations(WHOLE, [5] * 11, 10.1), "yes", "over 10 mL"),
        (OLD, Observations(SECTION, [5] * 30), "indeterminate", "one section"),
        (OLD, Observations(WHOLE, None), "indeterminate", "no scale"),
        (PAPER, Observations(SECTION, None, pco_count=10), "yes", "labelled PCO"),
        (PAPER, Observations(SECTION, [5] * 15, pco_count=9), "no", "under 10"),
        (PAPER, Observations(SECTION, [5] * 15), "indeterminate", "model"),
        (PAPER, Observations(WHOLE, [5] * 30, 15, pco_count=30), "indeterminate", "whole ovary"),
    ],
)
def test_each_rule_draws_its_line_where_it_was_published(rule, findings, pcom, reason):
    verdict = RULES[rule].judge(findings)
    assert verdict.pcom == pcom
    assert reason in verdict.reason
