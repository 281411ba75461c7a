"""The definitions, in exact fractions and with no shortcut."""

from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from seqmine.statistics.shuffles import Covers


def possible_hits(n, n1, x):
    return range(max(0, x - (n - n1)), min(x, n1) + 1)


@cache
def chance(n, n1, x, a):
    return Fraction(comb(n1, a) * comb(n - n1, x - a), comb(n, x))


@cache
def fisher(n, n1, x, a):
    chances = [chance(n, n1, x, c) for c in possible_hits(n, n1, x)]
    return sum(h for h in chances if h <= chance(n, n1, x, a))


def unconditional(n, n1, x, a, q):
    return comb(n1, a) * comb(n - n1, x - a) * q**x * (1 - q) ** (n - x)


@cache
def bound(n, n1, x, a):
    return (n1 + 1) * (n - n1 + 1) * unconditional(n, n1, x, a, Fraction(x, n))


def pooled(statistic, n, n1, tables):
    return [
        min(
            1,
            sum(
                chance(n, n1, y, c)
                for y, _ in tables
                for c in possible_hits(n, n1, y)
                if statistic(n, n1, y, c) <= statistic(n, n1, x, a)
            ),
        )
        for x, a in tables
    ]


def tarone(n, n1, supports, alpha):
    lowest = [min(fisher(n, n1, x, a) for a in possible_hits(n, n1, x)) for x in supports]
    tests = 1
    while sum(p <= alpha / tests for p in lowest) > tests:
        tests += 1
    return tests


def labellings(n, n1):
    return [set(positive) for positive in combinations(range(n), n1)]


def as_labels(n, positive):
    return np.array([row in positive for row in range(n)])


def as_covers(features):
    offsets = np.cumsum([0, *map(len, features)])
    return Covers(offsets, np.array([row for rows in features for row in sorted(rows)], np.int32))


def as_shuffles(positives):
    """Labellings of at most 64 rows, as bitsets."""
    return np.array([[sum(1 << row for row in positive) for positive in positives]], np.uint64)


def counts(features, positive):
    return np.array([len(f) for f in features]), np.array([len(f & positive) for f in features])
