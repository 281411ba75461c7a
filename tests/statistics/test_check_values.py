"""Values worked out separately in exact arithmetic."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from pytest import approx

from seqmine.statistics import methods
from seqmine.statistics.methods import adjust_counts, tarone_tests
from seqmine.statistics.shuffles import adjust_by_shuffles, best_fisher
from seqmine.statistics.tables import TIE, log_chance, log_fisher, margins_of
from tests.statistics import reference

FEATURES = [{0, 1, 2}, {0, 1, 2, 3}, {0, 1, 4, 5, 6}, {0, 1}]
SMALL = (margins_of(8, 3), *reference.counts(FEATURES, {0, 1, 2}))
LARGE = (margins_of(100, 10), np.array([20, 5, 50]), np.array([7, 3, 9]))


def log_bounds(margins, supports, hits):
    """The paper's bound: the peak times the number of tables."""
    tables = (margins.positives + 1) * (margins.size - margins.positives + 1)
    return methods.log_peaks(margins, supports, hits) + np.log(tables)


def test_chances():
    assert np.exp(log_chance(*SMALL)) == approx([1 / 56, 1 / 14, 15 / 28, 3 / 28])


def test_fisher():
    assert np.exp(log_fisher(*SMALL)) == approx([1 / 56, 1 / 7, 1, 3 / 28])
    expected = [3.917162760e-4, 6.637912897e-3, 1.566048990e-2]
    assert np.exp(log_fisher(*LARGE)) == approx(expected, rel=1e-9)


def test_peak_and_the_tail_that_it_bounds():
    peak = np.exp(methods.log_peaks(*SMALL))[1]
    assert peak == approx(5 / 256)
    chances = [
        reference.unconditional(8, 3, a + b, a, Fraction(1, 2))
        for a, b in product(range(4), range(6))
    ]
    assert sum(chance for chance in chances if chance <= peak + TIE) == Fraction(9, 64)


def test_bounds():
    assert np.exp(log_bounds(*SMALL))[[1, 3]] == approx([15 / 32, 6561 / 8192])


@pytest.mark.parametrize(
    ("method", "tables", "expected"),
    [
        ("exact", SMALL, [1 / 28, 2 / 7, 1, 1 / 7]),
        ("fsspds", SMALL, [1 / 28, 5 / 28, 1, 2 / 7]),
        ("exact", LARGE, [6.461010664e-4, 1.175782871e-2, 2.623147926e-2]),
        ("fsspds", LARGE, [3.950634443e-4, 2.623147926e-2, 1.984795115e-2]),
    ],
)
def test_pooled(method, tables, expected):
    assert adjust_counts(method, *tables, 0.05)[1] == approx(expected, rel=1e-9)


def test_westfall_young_over_every_shuffle():
    shuffles = reference.as_shuffles(reference.labellings(8, 3))
    best = best_fisher(reference.as_covers(FEATURES), SMALL[0], shuffles)
    without_the_real_labels = (adjust_by_shuffles(log_fisher(*SMALL), best) * 57 - 1) / 56
    assert without_the_real_labels == approx([1 / 28, 13 / 56, 1, 1 / 8])


def test_tarone():
    assert tarone_tests(*SMALL[:2], 0.05) == 2


def test_false_reports_over_every_shuffle():
    smallest = [
        adjust_counts("exact", SMALL[0], *reference.counts(FEATURES, positive), 0.05)[1].min()
        for positive in reference.labellings(8, 3)
    ]
    assert np.mean(np.array(smallest) <= 0.05) == approx(1 / 28)


def test_the_bounds_give_the_published_procedure_its_values():
    pool = np.concatenate(
        [
            log_bounds(margins_of(8, n1), *reference.counts(FEATURES, positive))
            for n1 in range(9)
            for positive in reference.labellings(8, n1)
        ]
    )
    shares = [np.mean(pool < observed - TIE) for observed in log_bounds(*SMALL)]
    assert shares == approx([1 / 512, 1 / 128, 99 / 128, 7 / 128])


@pytest.mark.parametrize(("n", "n1", "expected"), [(6, 3, 3), (100, 50, 3), (100, 10, 1)])
def test_testable_support(n, n1, expected):
    assert methods.testable_support(margins_of(n, n1), 0.05) == expected
