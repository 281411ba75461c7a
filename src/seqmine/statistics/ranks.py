"""Statistics on ranks."""

import math

import numpy as np

from seqmine.core.compiled import Array


def mann_whitney_p(values: Array, labels: Array) -> float:
    """Do the values differ by label? The normal approximation, corrected for ties."""
    size, positives = len(labels), int(labels.sum())
    pairs = positives * (size - positives)
    group, ties, ranks = _tied_ranks(values)
    if pairs == 0 or len(ties) == 1:
        return 1.0
    excess = ranks[group[labels]].sum() - positives * (size + 1) / 2
    variance = pairs / 12 * (size + 1 - (ties**3.0 - ties).sum() / (size * (size - 1)))
    return math.erfc(max(abs(excess) - 0.5, 0) / math.sqrt(2 * variance))


def chi_square_p(bins: Array, labels: Array) -> float:
    """Does the share of positives differ by bin? By Wilson and Hilferty's approximation."""
    sizes, share = np.bincount(bins), labels.sum() / max(len(labels), 1)
    positives, sizes = np.bincount(bins, labels)[sizes > 0], sizes[sizes > 0]
    if len(sizes) < 2 or not 0 < share < 1:
        return 1.0
    statistic = ((positives - share * sizes) ** 2 / sizes).sum() / (share * (1 - share))
    variance = 2 / (9 * (len(sizes) - 1))
    excess = (statistic / (len(sizes) - 1)) ** (1 / 3) - 1 + variance
    return math.erfc(excess / math.sqrt(2 * variance)) / 2


def quantile_bins(values: Array, most: int) -> Array:
    """A bin from 0 to `most - 1` for each value. Equal values share a bin."""
    group, ties, ranks = _tied_ranks(values)
    if len(ties) <= most:
        return group
    return np.asarray(((ranks - 0.5) * most // len(values)).astype(np.int64)[group])


def _tied_ranks(values: Array) -> tuple[Array, Array, Array]:
    """Each value's group of equals, and each group's size and mean rank."""
    _, group, ties = np.unique(values, return_inverse=True, return_counts=True)
    return group, ties, np.cumsum(ties) - (ties - 1) / 2
