"""Odds ratios and rates, with 95% confidence intervals. None is corrected for the other tests."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array

_Z = NormalDist().inv_cdf(0.975)


class OddsRatios(NamedTuple):
    ratios: Array
    log_variances: Array  # the variance of each one's logarithm

    def interval(self) -> tuple[Array, Array]:
        factor = np.exp(_Z * np.sqrt(self.log_variances))
        return self.ratios / factor, self.ratios * factor

    def scale_variances(self, design_effects: Array | float) -> "OddsRatios":
        return OddsRatios(self.ratios, self.log_variances * design_effects)


def odds_ratios(size: int, positives: int, supports: Array, hits: Array) -> OddsRatios:
    """With Woolf's variance. Where a count is zero, a half is added to all four."""
    misses = supports - hits
    counts = np.array([hits, size - positives - misses, misses, positives - hits], np.float64)
    counts += 0.5 * (counts == 0).any(axis=0)
    return OddsRatios(counts[0] * counts[1] / (counts[2] * counts[3]), (1 / counts).sum(axis=0))


def wilson(hits: Array, totals: Array) -> tuple[Array, Array]:
    """Wilson's interval for each rate `hits / totals`. With a total of zero, it is 0 to 1."""
    middle = hits + _Z**2 / 2
    spread = _Z * np.sqrt(hits / np.maximum(totals, 1) * (totals - hits) + _Z**2 / 4)
    low, high = np.clip(np.array([middle - spread, middle + spread]) / (totals + _Z**2), 0, 1)
    return low, high
