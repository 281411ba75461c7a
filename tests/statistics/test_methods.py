import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from seqmine.statistics import methods
from seqmine.statistics.intervals import odds_ratios
from seqmine.statistics.methods import adjust_counts, tarone_tests
from seqmine.statistics.ranks import mann_whitney_p, quantile_bins
from seqmine.statistics.tables import SMALLEST_P, log_fisher, margins_of
from seqmine.stream.options import Schedule
from tests.statistics import reference

METHODS = ["exact", "fsspds", "tarone", "strict"]
ALPHAS = st.sampled_from([Fraction(1, 100), Fraction(1, 20), Fraction(1, 5), Fraction(1, 2)])


@st.composite
def windows(draw, most_rows):
    n = draw(st.integers(2, most_rows))
    n1 = draw(st.integers(0, n))
    supports = draw(st.lists(st.integers(1, n), min_size=1, max_size=8))
    hits = [draw(st.sampled_from(reference.possible_hits(n, n1, x))) for x in supports]
    return n, n1, np.array(supports), np.array(hits)


@st.composite
def tiny_windows(draw):
    n = draw(st.integers(3, 8))
    features = draw(st.lists(st.sets(st.integers(0, n - 1), min_size=1), min_size=1, max_size=5))
    return n, draw(st.integers(1, n - 1)), features


@given(windows(3000))
def test_fisher_agrees_with_scipy(window):
    n, n1, supports, hits = window
    expected = [
        stats.fisher_exact([[a, n1 - a], [x - a, n - n1 - x + a]]).pvalue
        for x, a in zip(supports, hits, strict=True)
    ]
    found = np.exp(log_fisher(margins_of(n, n1), supports, hits))
    assert found == approx(expected, rel=1e-8, abs=1e-250)


@given(windows(40), ALPHAS)
def test_methods_follow_their_definitions(window, alpha):
    n, n1, supports, hits = window
    margins, tables = margins_of(n, n1), list(zip(supports.tolist(), hits.tolist(), strict=True))
    tests = reference.tarone(n, n1, supports.tolist(), alpha)
    assert tarone_tests(margins, supports, float(alpha)) == tests
    for method, expected in {
        "exact": reference.pooled(reference.fisher, n, n1, tables),
        "fsspds": reference.pooled(reference.bound, n, n1, tables),
        "tarone": [min(1, tests * reference.fisher(n, n1, *table)) for table in tables],
        "strict": [min(1, 30 * reference.fisher(n, n1, *table)) for table in tables],
    }.items():
        _, adjusted = adjust_counts(method, margins, supports, hits, float(alpha), math.log(30))
        assert adjusted == approx(list(map(float, expected)), rel=1e-9, abs=0)
        assert list(adjusted <= float(alpha)) == [p <= alpha for p in expected]


@settings(max_examples=25)
@given(tiny_windows(), ALPHAS, st.sampled_from(METHODS))
def test_at_most_alpha_of_all_labellings_report_anything(window, alpha, method):
    n, n1, features = window
    reports = [
        adjust_counts(
            method, margins_of(n, n1), *reference.counts(features, positive), float(alpha), 1.7
        )[1].min()
        <= float(alpha)
        for positive in reference.labellings(n, n1)
    ]
    assert Fraction(int(sum(reports)), len(reports)) <= alpha


@settings(max_examples=40)
@given(tiny_windows())
def test_pooling_counts_the_extreme_features_of_every_labelling(window):
    n, n1, features = window
    everything = reference.labellings(n, n1)
    p_values = [
        [reference.fisher(n, n1, len(rows), len(rows & positive)) for rows in features]
        for positive in everything
    ]
    pool = [p for row in p_values for p in row]
    expected = [min(1, sum(p <= own for p in pool) / len(everything)) for own in p_values[0]]
    counts = reference.counts(features, everything[0])
    assert adjust_counts("exact", margins_of(n, n1), *counts, 0.05)[1] == approx(expected)


@settings(max_examples=300)
@given(windows(30), ALPHAS, st.sampled_from(METHODS))
def test_pruning_untestable_supports_changes_no_report(window, alpha, method):
    n, n1, supports, hits = window
    margins, alpha = margins_of(n, n1), float(alpha)
    kept = supports >= methods.testable_support(margins, alpha)
    _, whole = adjust_counts(method, margins, supports, hits, alpha, 2.0)
    _, pruned = adjust_counts(method, margins, supports[kept], hits[kept], alpha, 2.0)
    assert pruned[pruned <= alpha] == approx(whole[whole <= alpha], rel=1e-12, abs=0)


@pytest.mark.parametrize("method", ["exact", "fsspds"])
def test_large_windows_stay_exact_far_into_the_tails(method):
    n, n1 = 20_000, 8_000
    supports = np.array([10_000, 10_000, 6_000, 15_000, 40, 9_000])
    hits = np.array([4_010, 4_500, 1_500, 7_000, 40, 3_700])
    logs = [stats.hypergeom.logpmf(np.arange(n1 + 1), n, n1, x) for x in supports]
    if method == "fsspds":
        ranks = [h + stats.binom.logpmf(x, n, x / n) for h, x in zip(logs, supports, strict=True)]
    else:
        ranks = [
            np.logaddexp.accumulate(np.sort(h))[np.searchsorted(np.sort(h), h + 1e-7, "right") - 1]
            for h in logs
        ]
    expected = [
        min(1, np.exp(np.array(logs)[np.array(ranks) <= own[a] + 1e-7]).sum())
        for own, a in zip(ranks, hits, strict=True)
    ]
    assert 0 < min(expected) < 1e-200
    _, adjusted = adjust_counts(method, margins_of(n, n1), supports, hits, 0.05)
    assert adjusted == approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_p_value_below_every_float_keeps_its_logarithm(method):
    half = np.array([4000])
    log_p, adjusted = adjust_counts(method, margins_of(8000, 4000), half, half, 0.05, 10.0)
    assert log_p == approx([math.log(2) - math.log(math.comb(8000, 4000))])
    assert adjusted.tolist() == [SMALLEST_P]


def test_odds_ratios_stay_finite():
    ratios = odds_ratios(20, 10, np.array([10, 7]), np.array([9, 7])).ratios
    assert ratios == approx([81, 7.5 * 10.5 / (0.5 * 3.5)])


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1, max_size=60))
def test_mann_whitney_agrees_with_scipy(rows):
    values, labels = map(np.array, zip(*rows, strict=True))
    expected = 1.0
    if len(set(labels)) == 2 and len(set(values)) > 1:
        expected = stats.mannwhitneyu(values[labels], values[~labels], method="asymptotic").pvalue
    assert mann_whitney_p(values, labels) == approx(expected)


def test_quantile_bins():
    assert quantile_bins(np.arange(100)[::-1], 10).tolist() == [9 - i // 10 for i in range(100)]
    assert quantile_bins(np.array([2] + [3] * 98 + [9]), 10).tolist() == [0] + [1] * 98 + [2]
    mostly_equal = quantile_bins(np.array([*range(6), *[50] * 188, *range(60, 66)]), 10)
    assert np.unique(mostly_equal, return_counts=True)[1].tolist() == [6, 188, 6]


def test_schedules():
    assert [Schedule(0.06).level(test) for test in (1, 2, 3)] == [0.03, 0.01, 0.005]
    assert sum(map(Schedule(0.05).level, range(1, 2000))) < 0.05
    assert Schedule(0.05, horizon=50).level(7) == 1 / 1000
    assert Schedule(0.05, whole_stream=False, horizon=50).level(7) == 0.05
