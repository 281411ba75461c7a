"""Each row's utility: its own value, or its quantity times a price or profit, less returns."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.options.reading import ReadOptions
from seqmine.core.sorting import Integers
from seqmine.core.summary import Tally
from seqmine.io.events.roles import SHARERS
from seqmine.io.events.rows import Rows
from seqmine.io.item_values import read_profits
from seqmine.io.values.exact import FACTOR_DECIMALS, UTILITY_DECIMALS, Exact, check_total, product
from seqmine.io.values.numerals import read_numbers

_QUANTITY_DECIMALS = 9
_ONE = Exact(np.ones(1, np.int64))


def add_utilities(
    events: dict[str, Integers], rows: Rows, options: ReadOptions, item_names: pl.Series
) -> tuple[int, NDArray[np.bool_] | None]:
    """Gives the utilities' decimals, and which events survive netting, if not all do."""
    quantities = _amounts(rows, "quantity", options, _QUANTITY_DECIMALS)
    own = _amounts(rows, "utility", options, UTILITY_DECIMALS)
    prices = _amounts(rows, "price", options, FACTOR_DECIMALS)
    if (profits := options.get("profits")) is not None:
        prices = read_profits(profits, item_names, options).take(events["item"])
    kept = None
    if quantities is not None and (is_return := quantities.values < 0).any():
        if options.get("returns") == "drop":
            kept, rows.left_out["return"] = ~is_return, int(is_return.sum())
        elif options.get("returns") != "keep":
            check_total(quantities, "quantities")
            amounts = {"units": quantities.values, "worth": (own or prices or quantities).values}
            changed, bought, left = _netted(rows, pl.LazyFrame(events | amounts))
            kept = ~is_return
            quantities.values[changed], kept[changed] = left, (left > 0) | (bought == 0)
            if own is not None:  # it shrinks in proportion
                shares = np.ones((2, len(kept)), np.int64)
                shares[:, changed[left > 0]] = left[left > 0], bought[left > 0]
                own = product(own, *map(Exact, shares))
        elif own is not None:
            own.values[is_return] = -abs(own.values[is_return])
        elif prices is not None:  # some exports put a minus on a return's price too
            prices.values[is_return] = abs(prices.values[is_return])
    if own is None and (quantities or prices):
        own = product(quantities or _ONE, prices or _ONE)
    if own is None:
        return 0, None
    for sharers in rows.take(SHARERS):
        rows.notes.append("The items of a cell share its row's utility equally.")
        own = product(own, _ONE, read_numbers(sharers, 0))
    events["utility"] = own.values
    return own.decimals, kept


def _amounts(rows: Rows, role: str, options: ReadOptions, decimals: int) -> Exact | None:
    """A blank amount is 0, so its row adds nothing to a sum, as in SQL or a spreadsheet."""
    for column in rows.take(role):
        if blanks := int(column.is_blank().sum()):
            rows.notes.append(Tally(f"A blank {role} counts as 0 (", blanks, "row", ")."))
        return read_numbers(column, decimals, options.get("decimal"), rows.numerals, blank=0)
    return None


def _netted(rows: Rows, events: pl.LazyFrame) -> tuple[NDArray[np.int64], ...]:
    """Let every return cancel the latest purchases of its item in its sequence.

    Gives the positions of the events that may have changed, and their units before and after.

    Those purchases form a stack, whose height is the running total. What remains of one is how far
    the lowest later total stays above the total before it. Units of a return match nothing where
    they take the total to a new low below zero.
    """
    units, total, low = pl.col("units"), pl.col("total"), pl.col("low")
    left, unmatched = pl.col("left"), pl.col("unmatched")
    pair = (pl.col("sequence").cast(pl.Int64) * 2**32 + pl.col("item")).alias("pair")
    returned = events.filter(units < 0).select(pair).collect().to_series()
    # Purchases at one moment need an order that does not depend on the rows' order.
    order = pl.col("moment"), (units < 0).alias("is_return"), pl.col("^(level.*|worth)$"), units
    ledger = (
        events.with_row_index()
        .filter(pair.is_in(returned.implode()))
        .with_columns(pair)
        .sort("pair", *order)
        .with_columns(total=units.cum_sum().over("pair"))
        .with_columns(low=total.cum_min().over("pair").clip(upper_bound=0))
        .with_columns(
            left=(total.cum_min(reverse=True).over("pair") - (total - units)).clip(0),
            unmatched=low.shift(fill_value=0).over("pair") - low,
        )
        .collect()
    )
    for cause, rule in {
        "return netted": (units < 0) & (unmatched < -units),
        "return with no purchase": (units < 0) & (unmatched == -units),
        "purchase fully returned": (units > 0) & (left == 0),
    }.items():
        rows.left_out[cause] = len(ledger.filter(rule))
    if partly := len(ledger.filter(unmatched > 0, unmatched < -units)):
        excess = " gave back more than had been bought; the excess is left out."
        rows.notes.append(Tally("", partly, "return", excess))
    return tuple(ledger[name].to_numpy() for name in ("index", "units", "left"))
