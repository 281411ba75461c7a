"""Steps that work within a row, or down a column."""

from itertools import pairwise

import polars as pl

from seqmine.core.options.reading import ImplicitDefault, condition_parts, given_names
from seqmine.io.events.roles import PASSES, STEP
from seqmine.io.prepare.preparation import ORIGIN, Preparation, key_of, named
from seqmine.io.values.column import CodedColumn
from seqmine.io.values.exact import TIME_DECIMALS
from seqmine.io.values.numerals import read_numbers


def fill_down(work: Preparation) -> None:
    for given in work.take("fill_down"):
        name = work.column(given, "fill_down")
        filled = pl.when(work.text(name).is_not_null()).then(named(name)).forward_fill()
        work.add(name, filled)


def preserve_row_order(work: Preparation) -> None:
    """Break ties by row index where the format makes the row order binding.

    An explicit `ties`, or a `time_unit`, which asks for itemsets, overrides this.
    """
    options = work.options
    is_default = isinstance(options.get("ties"), ImplicitDefault) and not options.get("time_unit")
    if work.loaded.is_ordered and is_default and STEP not in work.frame.collect_schema():
        work.frame = work.frame.with_row_index(STEP)
        options["then_by"] = (*given_names(options, "then_by"), STEP)


def mark_conditions(work: Preparation) -> None:
    """Rows are only marked, since one that fails may hold its sequence's label or attributes."""
    allowed: dict[str, list[pl.Expr]] = {}
    rules = []
    for given, is_negated, value in map(condition_parts, work.take("where")):
        name = work.column(given, "where")
        if is_negated:
            rules.append(~_equals(work, name, value))
            # A misspelt value would otherwise pass unseen.
            work.count(~rules[-1], f"Column {name!r} is {value!r} in ", ".", when_none=True)
        else:
            allowed.setdefault(name, []).append(_equals(work, name, value))
    if rules := rules + [pl.any_horizontal(choices) for choices in allowed.values()]:
        work.add(PASSES, pl.all_horizontal(rules))


def _equals(work: Preparation, name: str, value: str) -> pl.Expr:
    text = work.text(name)
    if value.lower() in ("true", "false"):
        text, value = text.str.to_lowercase(), value.lower()
    return key_of(text, pl.String()).eq_missing(key_of(pl.lit(value), pl.String()))


def bin_numbers(work: Preparation) -> None:
    for given, _, listed in map(condition_parts, work.take("bin")):
        name, edges = work.column(given, "bin"), listed.split(",")
        inner = (f"{low} to <{high}" for low, high in pairwise(edges))
        ranges = [f"<{edges[0]}", *inner, f">={edges[-1]}"]
        numbers = _as_numbers(work, name)
        place = pl.sum_horizontal((numbers >= float(edge) for edge in edges), ignore_nulls=False)
        binned = place.replace_strict(dict(enumerate(ranges)), return_dtype=pl.Enum(ranges))
        work.add(name, binned)


def _as_numbers(work: Preparation, name: str) -> pl.Expr:
    if work.kind(name).is_numeric():
        return work.text(name).cast(pl.Float64)
    frame = work.frame.with_columns(work.text(name).alias(name)).filter(named(name).is_not_null())
    if PASSES in frame.collect_schema():  # other rows may hold anything
        frame = frame.filter(PASSES)
    distinct = frame.select(ORIGIN, named(name)).filter(named(name).is_first_distinct())
    table = work.table_of(distinct)
    cells = table.collect().to_series()
    column = CodedColumn.of(table, cells)
    numbers = read_numbers(column, TIME_DECIMALS, work.options.get("decimal"))
    floats = numbers.as_text().cast(pl.Float64)
    return work.text(name).replace_strict(cells, floats, default=None)


def join_items(work: Preparation) -> None:
    if len(given_names(work.options, "item")) < 2:
        return
    names = [work.column(given, "item") for given in work.take("item")]
    item = pl.concat_str(map(work.text, names), separator=":", ignore_nulls=True)
    work.options["item"] = work.unused_name(":".join(names))
    work.add(work.options["item"], item)
