"""From the columns that name each item's groups to a `Hierarchy`."""

from dataclasses import replace

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.hierarchy import NO_PARENT, Hierarchy
from seqmine.core.messages import option
from seqmine.core.store import Sequences
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import CodedColumn

_NAME, _PARENT, _PARENT_VALUE = "\0name", "\0parent", "\0parent value"


def item_paths(items: CodedColumn, groups: list[CodedColumn]) -> pl.DataFrame:
    """The distinct rows of an item and its groups."""
    columns = [items, *groups]
    codes = pl.DataFrame([pl.Series(str(place), one.codes) for place, one in enumerate(columns)])
    rows = codes.with_row_index().unique(codes.columns)["index"].to_numpy()
    return pl.DataFrame([items.cells(rows).alias(_NAME), *(one.cells(rows) for one in groups)])


def with_hierarchy(data: Sequences, items: pl.Series, groups: pl.DataFrame) -> Sequences:
    """The data with a code for each group. `groups` has a column for each level, nearest first."""
    rows = groups.with_columns(items.alias(_NAME)).unique()
    rows = pl.DataFrame([as_text(column).alias(column.name) for column in rows])
    nodes = _all_nodes(_one_path_each(rows, data), groups.columns).sort(_NAME)
    names = nodes[_NAME].alias("item")
    if len(clashes := names.filter(names.is_duplicated())):
        raise SeqmineError(
            f"An item and a group in {data.summary.source} are both named {clashes[0]!r}. "
            "Rename the item, or the group's column."
        )

    def codes_of(values: pl.Series) -> np.ndarray:
        codes = values.cast(pl.Enum(names)).to_physical().cast(pl.Int32)
        return codes.fill_null(NO_PARENT).to_numpy(writable=True)

    parents = codes_of(nodes[_PARENT])
    is_group = np.isin(np.arange(len(names)), parents)
    hierarchy = Hierarchy(parents, is_group, nodes.select(groups.columns))
    items_now = codes_of(data.item_names)[data.items]
    return replace(data, items=items_now, item_names=names, hierarchy=hierarchy)


def _one_path_each(rows: pl.DataFrame, data: Sequences) -> pl.DataFrame:
    """A row for each item. A blank on some of an item's rows does not contradict the others."""
    known = data.item_names.alias(_NAME).to_frame().join(rows, on=_NAME, how="left")
    values = known.group_by(_NAME).agg(pl.all().drop_nulls().unique().sort()).sort(_NAME)
    for level in values.columns[1:]:
        for item, (one, other, *_) in (
            values.filter(pl.col(level).list.len() > 1).select(_NAME, level).iter_rows()
        ):
            raise SeqmineError(
                f"In {data.summary.source}, the item {item!r} has two parents: {one!r} and "
                f"{other!r} in column {level!r}. With ",
                option("hierarchy"),
                ", an item lies in one group at each level.",
            )
    return values.with_columns(pl.exclude(_NAME).list.first())


def _all_nodes(items: pl.DataFrame, levels: list[str]) -> pl.DataFrame:
    """The items and the groups, with their names, paths and parents, named from the top down."""
    nothing = pl.lit(None, pl.String)
    items = items.with_columns(nothing.alias(_PARENT), nothing.alias(_PARENT_VALUE))
    named = []
    for depth, level in reversed(list(enumerate(levels))):
        groups = items.select(*levels[depth:], _PARENT, _PARENT_VALUE).drop_nulls(level).unique()
        groups = groups.with_columns(_group_name(level))
        named.append(groups)
        key = [level, _PARENT]
        own = groups.select(*key, pl.col(_NAME).alias("\0own"))
        items = items.join(own, on=key, how="left", nulls_equal=True).select(
            _NAME,
            *levels,
            pl.coalesce("\0own", _PARENT).alias(_PARENT),
            pl.coalesce(pl.selectors.by_name(level), _PARENT_VALUE).alias(_PARENT_VALUE),
        )
    return pl.concat([items, *named], how="diagonal")


def _group_name(level: str) -> pl.Expr:
    """`column=value`, with as much of the parent's name as tells it from its namesakes."""
    plain = pl.lit(f"{level}=") + pl.selectors.by_name(level)
    by_value, by_name = (
        pl.coalesce(pl.format("{} ({})", plain, pl.col(parent)), plain)
        for parent in (_PARENT_VALUE, _PARENT)
    )
    name = pl.when(plain.is_unique()).then(plain).when(by_value.is_unique()).then(by_value)
    return name.otherwise(by_name).alias(_NAME)
