"""The Mantel-Haenszel test: does a feature go with the label among rows of the same stratum?"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, kernel
from seqmine.statistics.intervals import OddsRatios
from seqmine.statistics.shuffles import Covers, Strata, shuffled_hits


class StratumSums(NamedTuple):
    """For each feature, sums over the strata."""

    hits: Array
    # The mean and variance of its hits. Shuffling within strata changes neither.
    mean: Array
    variance: Array
    # The two sides of the common odds ratio, and each weighted by the share of rows that agree.
    agreeing: Array
    disagreeing: Array
    weighted_agreeing: Array
    weighted_disagreeing: Array

    def odds_ratios(self) -> OddsRatios:
        """With Robins, Breslow and Greenland's variance.

        Where a side is empty, both get what half a discordant pair would add.
        """
        added = 0.25 * ((self.agreeing == 0) | (self.disagreeing == 0))
        agreeing, disagreeing = self.agreeing + added, self.disagreeing + added
        weight = (self.weighted_agreeing + added) / agreeing
        weight += self.weighted_disagreeing / disagreeing
        variances = (weight / agreeing + (2 - weight) / disagreeing) / 2
        return OddsRatios(agreeing / disagreeing, variances)

    def z_per_hit(self) -> Array:
        """What one more hit adds to the standard score. Zero where the hits cannot vary."""
        return np.asarray(1 / np.sqrt(np.where(self.variance > 0, self.variance, np.inf)))

    def z_scores(self) -> Array:
        """Above zero where the feature goes with the label."""
        return np.asarray((self.hits - self.mean) * self.z_per_hit())


def sum_over_strata(covers: Covers, labels: Array, strata: Strata) -> StratumSums:
    sums = StratumSums(*np.zeros((len(StratumSums._fields), len(covers.offsets) - 1)))
    counts = np.zeros(2 * len(strata.sizes), np.int64)
    _add_strata(covers, (2 * strata.of_row + labels).astype(np.uint32), strata, counts, sums)
    return sums


def best_z_scores(covers: Covers, sums: StratumSums, shuffles: Array) -> Array:
    """For each shuffle within strata, the least of the Mantel-Haenszel scores -|z|."""
    best, z_per_hit = np.zeros(shuffles.shape[1]), sums.z_per_hit()
    for block, hits in shuffled_hits(covers, np.flatnonzero(z_per_hit), shuffles):
        _lower_best(block, hits, sums.mean, z_per_hit, best)
    return best


def log_normal_tail(z_scores: Array) -> Array:
    """The logarithm of the standard normal's chance above each score, however small."""
    near, far = np.minimum(z_scores / math.sqrt(2), 26), np.maximum(z_scores / math.sqrt(2), 26)
    exact = np.log(np.fromiter(map(math.erfc, near.tolist()), np.float64) / 2)
    # Past 26, erfc is about to underflow, and its asymptotic series has become exact enough.
    series = np.log((1 - 0.5 / far**2 + 0.75 / far**4) / (2 * far * math.sqrt(math.pi))) - far**2
    return np.where(near < 26, exact, series)


@kernel
def _lower_best(features: Array, hits: Array, means: Array, z_per_hit: Array, best: Array) -> None:
    for slot in range(len(features)):
        mean, scale = means[features[slot]], z_per_hit[features[slot]]
        for shuffle in range(len(best)):
            score = -abs(np.int32(hits[slot, shuffle]) - mean) * scale
            best[shuffle] = score if score < best[shuffle] else best[shuffle]


@kernel
def _add_strata(
    covers: Covers, counter_of_row: Array, strata: Strata, counts: Array, sums: StratumSums
) -> None:
    """Each stratum has two `counts`: its negative rows that hold the feature, then its positive."""
    for feature in range(len(sums.mean)):
        rows = covers.rows[covers.offsets[feature] : covers.offsets[feature + 1]]
        for row in rows:
            counts[counter_of_row[np.uint32(row)]] += 1
        # Only the strata that it occurs in add anything, and there may be thousands of others.
        is_rare = len(rows) < len(strata.sizes)
        for place in range(min(len(rows), len(strata.sizes))):
            stratum = strata.of_row[rows[place]] if is_rare else place
            misses, hits = counts[2 * stratum], counts[2 * stratum + 1]
            counts[2 * stratum] = counts[2 * stratum + 1] = 0
            size, positives = strata.sizes[stratum], strata.positives[stratum]
            support, neither = hits + misses, size - positives - misses
            mean = support * positives / size
            spread = (size - support) * (size - positives) / (size * max(size - 1, 1))
            agreeing, disagreeing = hits * neither / size, misses * (positives - hits) / size
            weight = (hits + neither) / size
            sums.hits[feature] += hits
            sums.mean[feature] += mean
            sums.variance[feature] += mean * spread
            sums.agreeing[feature] += agreeing
            sums.disagreeing[feature] += disagreeing
            sums.weighted_agreeing[feature] += weight * agreeing
            sums.weighted_disagreeing[feature] += weight * disagreeing
