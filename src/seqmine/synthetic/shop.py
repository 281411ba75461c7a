"""A shop's order lines: chance baskets, with the planted purchases added to them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from seqmine.synthetic import planted
from seqmine.synthetic.catalogue import ATTRIBUTES, LABEL, PRODUCTS
from seqmine.synthetic.draws import DAY, HOUR, Integers, dated, draw, named, run_starts, run_sums

_NAMES = [product.name for product in PRODUCTS]
_PRICES = np.array([product.price for product in PRODUCTS])
_POPULARITY = np.array([product.popularity for product in PRODUCTS])
_STEADY_RUN = 20
_RETURNED = 0.01
_RESTOCK_DAYS = 15
# Customers join for a year. The log closes when the last of them has had time for three orders.
_JOINING_DAYS = 365
_CLOSING_DAY = _JOINING_DAYS + 2 * _RESTOCK_DAYS


class Customers:
    """Who they are, and on which days they order before the closing day."""

    def __init__(self, rng: Generator, first_day: Integers) -> None:
        count, self.first_day = len(first_day), first_day
        self.regular = rng.random(count) < 0.1
        # One in each run follows the steady chain, in their first three orders.
        run, place = np.divmod(np.arange(count), _STEADY_RUN)
        self.steady = place == rng.integers(_STEADY_RUN, size=run[-1] + 1)[run]
        planned = np.where(self.regular, rng.integers(6, 11, count), 3 + rng.poisson(2, count))
        buyer = np.repeat(np.arange(count), planned)
        restocks = _RESTOCK_DAYS - rng.integers(3, size=len(buyer))
        waits = np.where(self.regular[buyer], restocks, 1 + rng.geometric(1 / 30, len(buyer)))
        # Three orders hold the longest planted path, so everyone's first three must fit.
        for order in (run_starts(planned) + 1, run_starts(planned) + 2):
            fitting = np.minimum(waits[order], (_CLOSING_DAY - first_day) // 2)
            waits[order] = np.where(self.steady, _RESTOCK_DAYS, fitting)
        days = first_day[buyer] + run_sums(waits, planned)
        self.orders = np.bincount(buyer[days <= _CLOSING_DAY])
        self.order_days = days[days <= _CLOSING_DAY]  # of all the customers, end to end
        self.churned = rng.random(count) < 0.25
        self.attributes = {
            name: named(rng.integers(len(values), size=count), values)
            for name, values in ATTRIBUTES.items()
        }


def shop_events(rng: Generator, numbers: Integers, total: int) -> pl.DataFrame:
    """The order lines of the customers with these numbers, out of `total` who join in a year."""
    customers = Customers(rng, numbers * _JOINING_DAYS // total)
    order, item = np.divmod(_lines(rng, customers), len(PRODUCTS))
    buyer = np.repeat(np.arange(len(numbers)), customers.orders)[order]
    extra_units = rng.poisson(np.where(_PRICES[item] < 4, 0.5, 0))
    days = customers.order_days
    seconds = days * DAY + 8 * HOUR + 60 * rng.integers(12 * 60, size=len(days))
    bought = pl.DataFrame(
        {
            "sequence": (numbers[buyer] + 1).astype(np.int32),
            "time": dated(seconds[order]),
            "item": named(item, _NAMES),
            "quantity": (1 + extra_units).astype(np.int16),
            "price": _PRICES[item],
            **{name: values.gather(buyer) for name, values in customers.attributes.items()},
            LABEL: named(customers.churned[buyer].astype(np.uint8), ["no", "yes"]),
        }
    )
    return pl.concat([bought, _returns(rng, bought)]).sort("sequence", "time", maintain_order=True)


def _lines(rng: Generator, customers: Customers) -> Integers:
    """Each distinct (order, product) as one number, in ascending order."""
    orders = np.arange(customers.orders.sum())
    by_chance = np.repeat(orders, 1 + rng.poisson(1.5, len(orders)))
    lines = [by_chance * len(PRODUCTS) + draw(rng, _POPULARITY, len(by_chance))]
    restocks = orders[np.repeat(customers.regular, customers.orders)]
    lines += _added(restocks, planted.REGULAR_BASKET.pattern[0])
    for path, follows in _followers(rng, customers):
        first, count = run_starts(customers.orders)[follows], customers.orders[follows]
        # Sorted draws, moved apart by one each, are distinct orders in time order.
        room = (
            np.ones_like(count) if path is planted.STEADY_CHAIN else count - len(path.pattern) + 1
        )
        places = np.sort(rng.integers(room, size=(len(path.pattern), len(room))), axis=0)
        for step, basket in enumerate(path.pattern):
            lines += _added(first + places[step] + step, basket)
    ascending = np.sort(np.concatenate(lines))
    return ascending[np.diff(ascending, prepend=-1) > 0]


def _added(orders: Integers, basket: list[str]) -> list[Integers]:
    return [orders * len(PRODUCTS) + _NAMES.index(name) for name in basket]


def _followers(rng: Generator, customers: Customers) -> list[tuple[planted.Planted, NDArray[Any]]]:
    """Which customers follow each planted path."""
    count = len(customers.orders)
    early_summer = (customers.first_day >= 135) & (customers.first_day < 180)
    in_segment = np.all(
        [customers.attributes[name] == one for name, one in planted.SEGMENT_PATH.segment.items()],
        axis=0,
    )
    chances: list[tuple[planted.Planted, ArrayLike]] = [
        (planted.COMMON_PATH, 0.33),
        (planted.STEADY_CHAIN, customers.steady),
        (planted.SUMMER_FAD, np.where(early_summer, 0.35, 0)),
        (planted.HEAVY_PATH, 0.15),
        (planted.SEGMENT_PATH, np.where(in_segment, 0.75, 0.005)),
        (planted.CHURN_PATH, np.where(customers.churned, 0.35, 0.03)),
    ]
    return [(path, np.less(rng.random(count), chance)) for path, chance in chances]


def _returns(rng: Generator, bought: pl.DataFrame) -> pl.DataFrame:
    """A few cheap lines come back the next day, before the customer's next order."""
    chosen = pl.Series(rng.random(len(bought)) < _RETURNED)
    in_time = bought["time"] < dated(np.array([_CLOSING_DAY * DAY]))
    return bought.filter(chosen & in_time & (bought["price"] < 5)).with_columns(
        pl.col("time") + pl.duration(days=1, time_unit="ms"), -pl.col("quantity")
    )
