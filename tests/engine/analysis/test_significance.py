import random
from math import comb

import pytest
from scipy import stats

from engine.analysis.statistics import Estimate, holm, mcnemar, paired_interval


def test_mcnemar_is_the_exact_binomial_test():
    assert mcnemar(0, 0) == 1
    for a, b in [(0, 1), (5, 5), (6, 0), (3, 14), (700, 790)]:
        assert mcnemar(a, b) == pytest.approx(stats.binomtest(a, a + b).pvalue)


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_runs_that_vary_get_welchs_test():
    a, b = [21, 50, 35, 41], [10, 22, 30, 18]
    gap = Estimate.over_runs([(n, 50) for n in a]) - Estimate.over_runs([(n, 50) for n in b])
    peer = stats.ttest_ind([n / 50 for n in a], [n / 50 for n in b], equal_var=False)
    assert gap.p_value == pytest.approx(peer.pvalue)
    assert gap.interval(-1) == pytest.approx(tuple(peer.confidence_interval()))


def test_runs_that_agree_exactly_give_no_certainty():
    perfect, nearly = Estimate.over_runs([(50, 50)] * 3), Estimate.over_runs([(49, 50)] * 3)
    assert perfect.interval(0)[0] < 0.96
    assert (perfect - nearly).p_value > 0.2
    assert (perfect - perfect).p_value == 1


def test_the_paired_interval_covers_the_truth_when_few_pairs_disagree():
    rng, n = random.Random(0), 30
    for _ in range(40):
        p, q = rng.uniform(0, 0.1), rng.uniform(0, 0.1)
        covered = sum(
            comb(n, a) * comb(n - a, b) * p**a * q**b * (1 - p - q) ** (n - a - b)
            for a in range(n + 1)
            for b in range(n + 1 - a)
            if paired_interval(a, b, n)[0] <= p - q <= paired_interval(a, b, n)[1]
        )
        assert covered > 0.94
