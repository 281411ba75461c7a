"""The corrections that need only each feature's two counts."""

import math

import numpy as np

from seqmine.core.compiled import Array, kernel, signed
from seqmine.core.sorting import first_from
from seqmine.statistics.tables import (
    LOG_SCALE,
    SCALE,
    SMALLEST_P,
    TIE,
    Margins,
    NullTables,
    as_probability,
    list_tables,
    log_chance,
    log_fisher,
    room_for_tables,
)


def adjust_counts(
    method: str,
    margins: Margins,
    supports: Array,
    hits: Array,
    alpha: float,
    log_possible: float = math.inf,
    design_effects: Array | float = 1.0,
) -> tuple[Array, Array]:
    """The logarithms of Fisher's p-values, and the adjusted p-values.

    `log_possible` counts the features that could have been tested, for the method "strict".
    Each log p-value is divided by the feature's design effect, for rows that come in clusters.
    """
    independent_log_p = log_fisher(margins, supports, hits)
    log_p = independent_log_p / design_effects
    if method == "exact":
        adjusted = _pooled(margins, supports, log_p, by_peak=False)
    elif method == "fsspds":
        log_statistics = log_peaks(margins, supports, hits) + (log_p - independent_log_p)
        adjusted = _pooled(margins, supports, log_statistics, by_peak=True)
    elif method == "tarone":
        adjusted = as_probability(log_p + math.log(tarone_tests(margins, supports, alpha)))
    else:
        adjusted = as_probability(log_p + log_possible)
    # A value on the threshold is in, whichever way it was rounded.
    on_threshold = (adjusted > alpha) & (adjusted <= alpha * (1 + TIE))
    return log_p, np.where(on_threshold, alpha, adjusted)


def tarone_tests(margins: Margins, supports: Array, alpha: float) -> int:
    """The smallest K such that at most K features could reach a p-value of alpha / K."""
    lowest = np.minimum(*(log_fisher(margins, supports, one) for one in _ends(margins, supports)))
    # K will do when the (K + 1)th lowest attainable p-value is out of reach.
    following = np.append(np.sort(lowest)[1:], np.inf)
    tests = np.arange(1, len(following) + 1)
    return int(tests[following > math.log(alpha) - np.log(tests) + margins.tie][0])


def log_peaks(margins: Margins, supports: Array, hits: Array) -> Array:
    """The greatest chance of each table, over every frequency that the feature could have.

    FSSPDS's bound on Barnard's p-value is this times the number of tables, so the two rank alike.
    """
    return np.asarray(log_chance(margins, supports, hits) + _log_support_chances(margins, supports))


def testable_support(margins: Margins, alpha: float) -> int:
    """The smallest support whose peak can reach `alpha`, or `size + 1` if none can.

    A peak is at most its table's chance, which is at most the p-value. So a rarer feature cannot
    be reported, and adds nothing to the correction of one that is.
    """
    supports = np.arange(1, margins.size + 1)
    lowest = np.minimum(*(log_peaks(margins, supports, one) for one in _ends(margins, supports)))
    testable = supports[lowest <= math.log(alpha) + margins.tie]
    return int(testable[0]) if len(testable) else margins.size + 1


def _ends(margins: Margins, supports: Array) -> tuple[Array, Array]:
    """The fewest and the most hits that each support allows."""
    negatives = margins.size - margins.positives
    return np.maximum(supports - negatives, 0), np.minimum(supports, margins.positives)


def _log_support_chances(margins: Margins, supports: Array) -> Array:
    """The binomial chance of each support, at the frequency that makes it likeliest."""
    logs, size = margins.log_factorials, margins.size
    present, absent = (
        rows * np.log(np.maximum(rows, 1) / size) - logs[rows]
        for rows in (supports, size - supports)
    )
    return np.asarray(logs[size] + present + absent)


def _pooled(margins: Margins, supports: Array, log_statistics: Array, by_peak: bool) -> Array:
    """How many features would be as extreme under shuffled labels, by p-value or by peak.

    That expected count bounds the chance that any is. It is worked out from the hypergeometric
    distribution of each distinct support, with no shuffling.
    """
    observed, rank = np.unique(log_statistics, return_inverse=True)
    thresholds = np.append(np.exp(observed + margins.tie + LOG_SCALE), np.inf)
    distinct, features = np.unique(supports.astype(np.int64), return_counts=True)
    peak_factors = np.exp(_log_support_chances(margins, distinct)) if by_peak else np.empty(0)
    expected = np.zeros(len(thresholds))
    tables = room_for_tables(margins)
    _add_chances(margins, distinct, features, peak_factors, thresholds, tables, expected)
    return np.asarray(np.clip(np.cumsum(expected) / SCALE, SMALLEST_P, 1.0)[rank])


@kernel
def _add_chances(
    margins: Margins,
    supports: Array,
    features: Array,
    peak_factors: Array,
    thresholds: Array,
    tables: NullTables,
    expected: Array,
) -> None:
    """Add each possible table's chance to the first threshold that its statistic meets."""
    for group in range(len(supports)):
        first = signed(0)
        for rank in range(list_tables(margins, supports[group], tables)):
            chance = tables.chances[rank]
            statistic = chance * peak_factors[group] if len(peak_factors) else tables.p_values[rank]
            first = first_from(thresholds, first, len(thresholds), statistic)
            expected[first] += features[group] * chance
