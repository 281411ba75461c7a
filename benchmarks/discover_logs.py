"""Seeded logs that could trap `discover`, beyond those in tests/known_logs.py."""

from datetime import date

import numpy as np
import polars as pl

from seqmine.core.compiled import Array

TEAS = 10
CONTEXTS = ("first visits", "last visits", "weekdays", "hours", "short seasons")
LEVELS = ["kind", "family"]


def _log(sequences: Array, times: Array, items: Array, dated: bool = False) -> pl.DataFrame:
    log = pl.DataFrame({"sequence": sequences, "time": times, "item": items})
    time = pl.lit(date(2024, 1, 1)) + pl.duration(days="time") if dated else pl.col("time")
    return log.with_columns(time=time, item=pl.format("i{}", "item")).unique(maintain_order=True)


def _draw(rng: np.random.Generator, items: int, count: int) -> Array:
    popularity = 1 / np.arange(2, items + 2)
    return rng.choice(items, count, p=popularity / popularity.sum())


def _positions(sequences: Array) -> Array:
    return np.arange(len(sequences)) - np.searchsorted(sequences, sequences)


def bursts(seed: int, n: int = 1500) -> pl.DataFrame:
    """Each click comes in a run of itself, now and then a very long one. Nothing else is there."""
    rng = np.random.default_rng(seed)
    sequences = np.repeat(np.arange(n), 2 + rng.poisson(10, n))
    runs = rng.zipf(2.0, len(sequences)).clip(max=150)
    items = np.repeat(_draw(rng, 100, len(sequences)), runs)
    return _log(sequences := np.repeat(sequences, runs), _positions(sequences), items)


def phases(seed: int, n: int = 5, steps: int = 10_000, items: int = 30) -> pl.DataFrame:
    """A few long logs. Each item has its own spells of some 200 steps at ten times its rate."""
    rng = np.random.default_rng(seed)
    is_busy = np.cumsum(rng.random((n * steps, items)) < 1 / 200, axis=0) % 4 == 3
    weights = np.cumsum(1 + 9 * is_busy, axis=1)
    drawn = (weights < rng.random((n * steps, 1)) * weights[:, -1:]).sum(axis=1)
    return _log(*np.divmod(np.arange(n * steps), steps), drawn)


def trips(seed: int, n: int = 1000) -> pl.DataFrame:
    """Quick stops hold one or two items, mostly other ones than full baskets do.

    Customers differ in how many of their trips are quick.
    """
    rng = np.random.default_rng(seed)
    sequences = np.repeat(np.arange(n), 2 + rng.geometric(1 / 15, n))
    is_quick = rng.random(len(sequences)) < rng.beta(0.7, 1.2, n)[sequences]
    sizes = np.where(
        is_quick, rng.integers(1, 3, len(sequences)), 4 + rng.poisson(6, len(sequences))
    )
    trip = np.repeat(np.arange(len(sequences)), sizes)
    from_kiosk = rng.random(len(trip)) < np.where(is_quick[trip], 0.9, 0.01)
    items = np.where(from_kiosk, 150 + _draw(rng, 10, len(trip)), _draw(rng, 150, len(trip)))
    return _log(sequences[trip], rng.integers(364, size=len(sequences))[trip], items, dated=True)


def shared_context(seed: int, context: str, n: int = 4000) -> pl.DataFrame:
    """Groups of four items, each typical of one context and independent within it."""
    rng = np.random.default_rng(seed)
    sequences = np.repeat(np.arange(n), 3 + rng.poisson(5, n))
    hours = 24 * rng.integers(364, size=len(sequences)) + rng.integers(8, 20, len(sequences))
    hours = hours[np.lexsort((hours, sequences))]
    days, places = hours // 24, _positions(sequences)
    # A rare context needs a larger share of its items, to give as many cases.
    typical, share = {
        "first visits": ((places == 0, places == 1), 0.25),
        "last visits": ((np.diff(sequences, append=n) > 0,), 0.5),
        "weekdays": ((days % 7 == 6, days % 7 < 2), 0.25),
        "hours": ((hours % 24 == 8, (hours % 24 < 14) == (days % 7 > 3)), 0.25),
        "short seasons": ((days == 44, abs(days - 300) <= 1), 0.6),
    }[context]
    visits = np.repeat(np.arange(len(sequences)), 2 + rng.poisson(2, len(sequences)))
    items = _draw(rng, 100, len(visits))
    for group, steps in enumerate(typical):
        drawn = rng.random(len(visits)) < np.where(steps[visits], share, 0.002)
        items[drawn] = 100 + 4 * group + rng.integers(4, size=drawn.sum())
    log = _log(sequences[visits], hours[visits], items)
    return log.with_columns(time=pl.datetime(2024, 1, 1) + pl.duration(hours="time"))


def with_tree(log: pl.DataFrame) -> pl.DataFrame:
    """Groups that mean nothing: by the items' numbers, with some kinds left blank."""
    number = pl.col("item").str.slice(1).cast(int)
    return log.with_columns(kind=pl.when(number % 23 > 0).then(number % 30), family=number % 5)


def teas(seed: int, leading: int, backwards: bool = False, n: int = 3000) -> pl.DataFrame:
    """Each of the first `leading` of ten teas leads to the pot, or `backwards`, the pot to them."""
    rng = np.random.default_rng(seed)
    sequences = np.repeat(np.arange(n), 6 + rng.poisson(10, n))
    items = _draw(rng, 100, len(sequences))
    pot, first_tea = 40, 50
    leads = (items == pot) if backwards else (items >= first_tea) & (items < first_tea + leading)
    follows = np.flatnonzero((leads & (rng.random(len(items)) < 0.5))[:-1]) + 1
    items[follows] = first_tea + rng.integers(leading, size=len(follows)) if backwards else pot
    kinds = np.select(
        [items == pot, items // TEAS == first_tea // TEAS], ["pot", "tea"], (items % 7).astype(str)
    )
    names = {f"i{pot}": "pot"} | {f"i{first_tea + tea}": f"tea{tea}" for tea in range(TEAS)}
    log = _log(sequences, _positions(sequences), items)
    return log.with_columns(pl.col("item").replace(names), kind=kinds)
