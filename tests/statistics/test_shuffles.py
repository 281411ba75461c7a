from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from seqmine.statistics.intervals import odds_ratios, wilson
from seqmine.statistics.mantel_haenszel import best_z_scores, log_normal_tail, sum_over_strata
from seqmine.statistics.ranks import chi_square_p
from seqmine.statistics.shuffles import adjust_by_shuffles, best_fisher, draw_shuffles, strata_of
from seqmine.statistics.tables import log_fisher, margins_of
from tests.statistics import reference


def unpack(shuffles, size):
    return [
        {row for row in range(size) if words[row // 64] >> (row % 64) & 1}
        for words in shuffles.T.tolist()
    ]


def random_window(seed, groups):
    random = np.random.default_rng(seed)
    size = int(random.integers(20, 150))
    features = [set(np.flatnonzero(random.random(size) < q).tolist()) for q in random.random(40)]
    labels = random.random(size) < 0.4
    return size, features, labels, strata_of(labels, random.integers(groups, size=size))


def mantel_haenszel(rows, positive, strata):
    excess = variance = 0
    for members in strata:
        n, n1, x = len(members), len(members & positive), len(members & rows)
        excess += len(members & rows & positive) - x * n1 / n
        variance += x * (n - x) * n1 * (n - n1) / (n * n * (n - 1)) if n > 1 else 0
    return excess / variance**0.5 if variance else 0


def test_shuffles_are_seeded_uniform_and_within_strata():
    strata = strata_of(reference.as_labels(7, {0, 1, 2}), np.array([5, 9, 5, 9, 5, 9, 5]))
    shuffles = draw_shuffles(strata, 3600, seed=1)
    assert np.array_equal(shuffles, draw_shuffles(strata, 3600, seed=1))
    assert not np.array_equal(shuffles, draw_shuffles(strata, 3600, seed=2))
    seen = Counter(map(frozenset, unpack(shuffles, 7)))
    allowed = [rows for rows in reference.labellings(7, 3) if len(rows & {1, 3, 5}) == 1]
    assert set(seen) == set(map(frozenset, allowed))
    assert stats.chisquare(list(seen.values())).pvalue > 0.01


def test_shuffles_of_many_rows_all_differ_and_keep_the_count():
    labels = np.arange(100_001) % 7 == 0
    shuffles = draw_shuffles(strata_of(labels, np.arange(100_001) % 3), 5, seed=0)
    assert np.bitwise_count(shuffles).sum(axis=0).tolist() == [labels.sum()] * 5
    assert np.unique(shuffles, axis=1).shape[1] == 5


@pytest.mark.parametrize("seed", range(4))
def test_westfall_young_follows_its_definition(seed):
    size, features, labels, strata = random_window(seed, groups=1)
    real, shuffles = set(np.flatnonzero(labels).tolist()), draw_shuffles(strata, 30, seed)
    observed, *shuffled = (
        [reference.fisher(size, len(real), len(rows), len(rows & positive)) for rows in features]
        for positive in [real, *unpack(shuffles, size)]
    )
    expected = [(1 + sum(min(row) <= p for row in shuffled)) / 31 for p in observed]
    margins = margins_of(size, len(real))
    best = best_fisher(reference.as_covers(features), margins, shuffles)
    log_p = log_fisher(margins, *reference.counts(features, real))
    assert adjust_by_shuffles(log_p, best) == approx(expected)


@pytest.mark.parametrize(("seed", "groups"), [(0, 1), (1, 3), (2, 10), (3, 60)])
def test_stratified_scores_follow_their_definition(seed, groups):
    size, features, labels, strata = random_window(seed, groups)
    members = [set(np.flatnonzero(strata.of_row == s).tolist()) for s in range(len(strata.sizes))]
    shuffles = draw_shuffles(strata, 20, seed)
    observed, *shuffled = (
        [mantel_haenszel(rows, positive, members) for rows in features]
        for positive in [set(np.flatnonzero(labels).tolist()), *unpack(shuffles, size)]
    )
    covers = reference.as_covers(features)
    sums = sum_over_strata(covers, labels, strata)
    assert sums.z_scores() == approx(observed)
    assert best_z_scores(covers, sums, shuffles) == approx(-np.abs(shuffled).max(axis=1))
    signs = np.sign(np.log(sums.odds_ratios().ratios).round(9))
    assert signs == approx(np.sign(np.round(observed, 9)))


def test_the_common_odds_ratio_of_matched_pairs_is_that_of_the_discordant_ones():
    labels = np.arange(20) % 2 == 0
    strata = strata_of(labels, np.arange(20) // 2)
    covers = reference.as_covers([{0, 2, 4, 6, 8, 10, 13, 15, 16, 17}, {0, 2, 4}])
    odds = sum_over_strata(covers, labels, strata).odds_ratios()
    assert odds.ratios == approx([6 / 2, 3.5 / 0.5])
    assert odds.log_variances == approx([1 / 6 + 1 / 2, 1 / 3.5 + 1 / 0.5])


def test_in_one_stratum_the_common_odds_ratio_has_woolfs_interval():
    size, features, labels, strata = random_window(0, groups=1)
    covers = reference.as_covers([rows for rows in features if 0.3 < len(rows) / size < 0.7])
    plain = odds_ratios(size, labels.sum(), covers.supports, covers.hits(labels))
    common = sum_over_strata(covers, labels, strata).odds_ratios()
    assert np.array(common.interval()) == approx(np.array(plain.interval()))
    # 20 of 100 against 10 of 100: 2.25, times and divided by exp(1.96 * 0.4167).
    interval = odds_ratios(200, 30, np.array([100]), np.array([20])).interval()
    assert np.ravel(interval) == approx([0.9943, 5.0916], abs=1e-4)


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (53, 68), (9, 9)])
def test_wilsons_interval(hits, total):
    expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson(np.array(hits), np.array(total)) == approx(tuple(expected))


def test_the_chi_square_test_follows_the_exact_curve():
    bins, labels = np.arange(600) % 10, np.random.default_rng(0).random(600) < 0.3
    labels[:80:10] = True
    expected = stats.chi2_contingency(stats.contingency.crosstab(bins, labels).count).pvalue
    assert chi_square_p(bins, labels) == approx(expected, rel=0.03)


def test_normal_p_values_never_underflow():
    z_scores = np.array([0, -1.96, 5, 36.7, 36.8, -300])
    assert log_normal_tail(abs(z_scores)) == approx(stats.norm.logsf(abs(z_scores)), rel=1e-9)
