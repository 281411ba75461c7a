"""The far tail of a feature's hits, when the labels are shuffled within a few strata.

The hits are a sum of hypergeometric counts. In a small group its tail is many times the normal
curve's, and Skovgaard's double saddlepoint follows it closely at a cost that no count affects.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array
from seqmine.statistics.mantel_haenszel import log_normal_tail

_MOST_ROUNDS, _CLOSE_ENOUGH, _LONGEST_STEP = 60, 1e-6, 2.0


class StratifiedTables(NamedTuple):
    """Counts with a row for each feature, and a column for each stratum."""

    sizes: Array
    positives: Array
    supports: Array
    hits: Array


def log_upper_tails(tables: StratifiedTables, log_cutoffs: Array) -> Array:
    """The logarithm of each feature's chance of at least its hits.

    It is zero near the mean, and where the chance is plainly above the feature's cutoff.
    """
    size, positives, support, hits = tables
    varies = (np.minimum(positives, support) > 0) & (np.maximum(positives, support) < size)
    # A stratum whose hits cannot vary gets harmless margins, and then a weight of zero.
    margins = np.where(varies, [size, positives, support], np.array([2.0, 1, 1])[:, None, None])
    target = (hits * varies).sum(axis=1) - 0.5  # the half allows for the counts being whole
    mean, variance = _moments(_fitted(margins, np.zeros(len(target))), varies)
    z_scores = (target - mean) / np.sqrt(np.where(variance > 0, variance, np.inf))
    # Even a tail that is skewed towards the mean, such as a Poisson's lower one, is near exp(-z^2).
    rows = np.flatnonzero((z_scores > 0.5) & (z_scores**2 + 4 > -log_cutoffs))
    log_p = np.zeros(len(target))
    log_p[rows] = log_normal_tail(_corrected_scores(margins[:, rows], varies[rows], target[rows]))
    return log_p


def _corrected_scores(margins: Array, varies: Array, target: Array) -> Array:
    """Barndorff-Nielsen's r*, from the common odds ratio at which `target` hits are expected."""
    log_odds = np.zeros(len(target))
    counts = expected = _fitted(margins, log_odds)
    for _ in range(_MOST_ROUNDS):
        mean, variance = _moments(counts, varies)
        step = (target - mean) / variance
        # Each row stops by itself, so that its answer does not depend on the rows beside it.
        step[np.abs(step) < _CLOSE_ENOUGH] = 0
        if not step.any():
            break
        log_odds += np.clip(step, -log_odds / 2, _LONGEST_STEP)
        counts = _fitted(margins, log_odds)
    root = np.sqrt(2 * (counts * np.log(counts / expected) * varies).sum(axis=0).sum(axis=1))
    # The information on each stratum's own rate, against that with no effect.
    information = (np.log(_spread(counts) / _spread(expected)) * varies).sum(axis=1)
    log_wald = np.log(2 * np.sinh(log_odds / 2) * np.sqrt(variance)) + information / 2
    return np.asarray(root + (log_wald - np.log(root)) / root)


def _fitted(margins: Array, log_odds: Array) -> Array:
    """The four counts of each table with these margins and this odds ratio, hits first."""
    (size, positives, support), odds = margins, np.exp(log_odds)[:, None]
    neither = size - support - positives
    mixed = support * (size - support) + positives * (size - positives)
    root = np.sqrt(neither**2 + 2 * odds * mixed + (odds * (support - positives)) ** 2)
    hits = 2 * odds * support * positives / (neither + odds * (support + positives) + root)
    counts = np.array([hits, support - hits, positives - hits, neither + hits])
    return np.asarray(np.maximum(counts, 1e-12))


def _moments(counts: Array, varies: Array) -> tuple[Array, Array]:
    return (counts[0] * varies).sum(axis=1), (varies / (1 / counts).sum(axis=0)).sum(axis=1)


def _spread(counts: Array) -> Array:
    a, b, c, d = counts
    return np.asarray(a * c / (a + c) + b * d / (b + d))
