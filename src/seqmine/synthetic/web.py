"""A web log of visitors, days, visits and pages: the shape that ExtSeq-MIDim mines."""

import numpy as np
import polars as pl
from numpy.random import Generator

from seqmine.results.parsing import parse_pattern
from seqmine.synthetic import planted
from seqmine.synthetic.draws import (
    DAY,
    HOUR,
    Integers,
    dated,
    draw,
    falling,
    named,
    run_starts,
    run_sums,
)

# Most popular first.
_PAGES = [
    "Home", "Search", "Product", "Category", "Offers", "Reviews", "Blog", "Log in", "Account",
    "New arrivals", "Wish list", "Compare", "Delivery", "Orders", "Gift cards", "Stores", "Basket",
    "Size guide", "Returns", "About", "Newsletter", "Pricing", "Help", "Careers", "Press", "Terms",
    "Privacy", "Checkout", "Contact", "Sign up",
]  # fmt: skip
# A page's scope: how far it lies from the page before.
_SAME_VISIT, _NEW_VISIT, _NEW_DAY = 1, 2, 3
_SCOPE_CHANCES = np.array([0, 0.70, 0.12, 0.18])


def web_events(
    rng: Generator, numbers: Integers, attributes: int, values: int, uniform: bool = False
) -> pl.DataFrame:
    """The page views of the visitors with these numbers.

    An attribute's first values are the commonest, unless they are `uniform` as in ExtSeq-MIDim.
    """
    # Four pages hold the longest planted path. The mean makes 7 million visitors 50 million views.
    lengths = 4 + rng.poisson(3.15, len(numbers))
    visitor = np.repeat(np.arange(len(numbers)), lengths)
    value_names = [f"v{number}" for number in range(1, values + 1)]
    chances = np.full(values, 1 / values) if uniform else falling(values, 1)
    traits = {
        name: named(draw(rng, chances, len(numbers)), value_names)
        for name in planted.web_columns(attributes)["attributes"]
    }
    pages = draw(rng, falling(len(_PAGES), 4), len(visitor))
    scopes = draw(rng, _SCOPE_CHANCES, len(visitor))
    for path, followers in _followers(rng, traits):
        steps = parse_pattern(path.pattern, depth=2)
        first = run_starts(lengths)[followers] + rng.integers(lengths[followers] - len(steps) + 1)
        for place, (page, scope) in enumerate(steps):
            pages[first + place] = _PAGES.index(page)
            if place:
                scopes[first + place] = scope
    times = dated(_seconds(rng, scopes, lengths))
    return pl.DataFrame(
        {
            "sequence": (numbers[visitor] + 1).astype(np.int32),
            "time": times,
            "day": times.dt.date(),
            "visit": (1 + run_sums(np.sign(scopes - _SAME_VISIT), lengths)).astype(np.int16),
            "item": named(pages, _PAGES),
            **{name: column.gather(visitor) for name, column in traits.items()},
        }
    )


def _followers(
    rng: Generator, traits: dict[str, pl.Series]
) -> list[tuple[planted.Planted, Integers]]:
    """Which visitors follow each planted path. Nobody follows two, since they could overlap."""
    [(name, value)] = planted.SAME_DAY.segment.items()
    in_segment = (traits[name] == value).to_numpy()
    luck = rng.random(len(in_segment))
    return [
        (planted.ONE_VISIT, np.flatnonzero(luck < 0.3)),
        (planted.LATER_DAY, np.flatnonzero((luck >= 0.3) & (luck < 0.45))),
        (planted.SAME_DAY, np.flatnonzero((luck >= 0.45) & in_segment)),
    ]


def _seconds(rng: Generator, scopes: Integers, lengths: Integers) -> Integers:
    waits = rng.integers(5, 120, len(scopes))
    waits += (scopes == _NEW_VISIT) * rng.integers(HOUR // 2, HOUR, len(scopes))
    waits += (scopes == _NEW_DAY) * rng.integers(1, 8, len(scopes)) * DAY
    # Starting by mid-afternoon leaves room for the day's later visits.
    first = rng.integers(90, size=len(lengths)) * DAY
    first += rng.integers(6 * HOUR, 15 * HOUR, len(lengths))
    return np.repeat(first, lengths) + run_sums(waits, lengths)
