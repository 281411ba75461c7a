"""The sparse kernels against the dense reference."""

from itertools import combinations, permutations, product

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.miners.discovery.judge import Judge
from seqmine.search.discover.order import leans
from seqmine.search.discover.propose import JOINS, LEADS, propose_links
from seqmine.search.discover.tally import passes
from tests.discover.reference import Reference, totals

CASES = {
    "baskets": ({}, {}),
    "a hierarchy": ({"hierarchy": ["kind"]}, {}),
    "least and most gaps": ({}, {"min_gap": "3d", "max_gap": "40d"}),
    "limits in steps, and a span": ({}, {"max_gap": "3steps", "max_span": "60d"}),
    "no clock": ({"time": None}, {}),
}


@pytest.fixture(scope="module", params=CASES)
def sides(request):
    rng, (reading, limits) = np.random.default_rng(len(request.param)), CASES[request.param]
    # One sequence is long enough to be cut into blocks.
    sequences = np.sort(np.append(rng.integers(70, size=500), np.zeros(150, int)))
    items = rng.geometric(0.25, len(sequences)).clip(max=9)
    items[1:][(items[:-1] == 2) & (rng.random(len(items) - 1) < 0.6)] = 6
    items[np.flatnonzero(np.diff(sequences))[::2] + 1] = 5  # typical of a first step
    days = rng.integers(200, size=71)[sequences] + np.cumsum(
        rng.choice([0, 0, 1, 4, 9], len(items))
    )
    items[(days % 7 == 0) & (rng.random(len(items)) < 0.5)] = 4  # and of a weekday
    log = pl.DataFrame({"sequence": sequences, "day": days, "item": items}).with_columns(
        time=pl.date(2024, 1, 1) + pl.duration(days="day"),
        kind=pl.when(pl.col("item") < 8).then(pl.col("item") % 3),
    )
    if "time" in reading:
        data = seqmine.read(
            log.group_by("sequence", maintain_order=True)
            .agg(pl.col("item").cast(str))["item"]
            .to_list()
        )
    else:
        data = seqmine.read(log, **reading).with_groups()
    judge = Judge(data, limits, 0.05, 1)
    reference = Reference(data, judge.log)
    windows = [None, *map(judge._time_limits, range(1, len(judge.max_gaps)))]
    return judge, reference, [reference.follows(one) for one in windows]


def test_observed_and_expected_counts(sides):
    judge, reference, windows = sides
    pairs = list(product(range(len(judge.visits)), repeat=2))
    plain = [reference.tally(*pair, follows) for pair in pairs for follows in windows]
    assert len(windows) > 2
    assert judge.chance.context_rows.any()
    assert np.allclose(judge._tallies(pairs, range(len(windows))), plain, atol=1e-7)


def test_the_tables_keep_the_logs_totals(sides):
    _, reference, _ = sides
    for observed, expected, margins in zip(
        reference.observed, reference.expected, reference.margins, strict=True
    ):
        for margin in margins:
            misfit = (
                np.abs(totals(observed - expected, margin)).sum() / totals(observed, margin).sum()
            )
            assert misfit < 0.03


def test_the_order_test(sides):
    judge, reference, windows = sides
    asked = [
        (*pair, window) for pair in permutations(range(5), 2) for window in (1, len(windows) - 1)
    ]
    found = leans(judge.log, *np.array(asked).T, 2)
    plain = [reference.lean(source, target, windows[window]) for source, target, window in asked]
    assert np.allclose(found[["mean", "z"]].tolist(), plain, atol=1e-5)


def test_screening_loses_no_link_and_adds_none(sides):
    """Two items are tested alone, so that no third can explain a link away."""
    judge, reference, windows = sides
    bar, found, plain = 0.8, set(), set()
    for pair in combinations(range(len(judge.visits)), 2):
        if judge.data.hierarchy and judge.log.parents[pair[0]] == pair[1]:
            continue
        pieces = propose_links(judge.log, judge.chance, judge.facts, np.array(pair), bar, 1)
        found |= {one for piece in pieces for one in piece.tolist() if one[2] in (LEADS, JOINS)}
        for (source, target), (window, follows) in product(permutations(pair), enumerate(windows)):
            counts = reference.tally(source, target, follows)
            if any(passes(*counts[kind], kind, bar) for kind in (0, 1)):
                plain.add((source, target, LEADS if window else JOINS))
    assert found == plain
    assert plain
