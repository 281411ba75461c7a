"""Adding a side table's columns by the column that both tables have."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions
from seqmine.io.events.roles import find_column, listed_columns, wanted_names
from seqmine.io.loading import load_table
from seqmine.io.prepare.preparation import Preparation, key_of, named
from seqmine.io.table import SAMPLE_ROWS, RawTable, excerpt

_MATCHED = "\0matched"


def side_table(source: Any, options: ReadOptions, keys: Sequence[str] = ()) -> RawTable:
    """A table for `join`. One that is loaded already serves many batches."""
    if isinstance(source, RawTable):
        return source
    if table := load_table(source, [*wanted_names(options), *keys], options.get("values_encoding")):
        return table
    raise SeqmineError(option("join"), " takes a file or a dataframe, or a list of them.")


def join_tables(work: Preparation) -> None:
    sources, work.options["join"] = work.options.get("join") or (), None
    for source in sources:
        side = side_table(source, cast(ReadOptions, work.options), work.table.names)
        title = "the side table" if side.source == "the table" else Path(side.source).name
        _join(work, replace(side, source=title) if side.source == "the table" else side, title)


def _join(work: Preparation, side: RawTable, title: str) -> None:
    log = work.table
    pairs = zip(side.names, side.headers, strict=True)
    shared = {
        name: found for name, header in pairs if header and (found := find_column(log, header))
    }
    if not shared:
        raise SeqmineError(
            option("join"),
            f" needs a column that {log.source} and {side.source} both have. Give the key one name "
            f"in both. In {side.source}: ",
            listed_columns(side),
        )
    kinds = side.frame.collect_schema()
    matching = {
        name: _comparable(own, work.kind(own), name, kinds[name]) for name, own in shared.items()
    }
    ours = log.collect(list(shared.values()), SAMPLE_ROWS)
    ours = ours.select(**{name: left for name, (left, _) in matching.items()})
    theirs = side.collect(list(shared)).select(
        **{name: right for name, (_, right) in matching.items()}
    )
    keys = _keys(ours, theirs, side)
    # A shared column that is no key is known by its table's name, as in products.price.
    stem = title.partition(".")[0].removeprefix("the ").replace(" ", "_")
    added = {name: f"{stem}.{name}" if name in shared else name for name in side.names}
    added = {name: work.unused_name(new) for name, new in added.items() if name not in keys}
    on = [f"\0key {number}" for number in range(len(keys))]
    left, right = (
        [matching[key][end].alias(name) for key, name in zip(keys, on, strict=True)]
        for end in (0, 1)
    )
    columns = side.frame.select(*right, *(named(name).alias(new) for name, new in added.items()))
    work.frame = work.frame.with_columns(left).join(
        columns.with_columns(pl.lit(True).alias(_MATCHED)), on, "left", maintain_order="left"
    )
    by = " and ".join(shared[key] for key in keys)
    work.count(pl.col(_MATCHED).is_null(), f"By {by}, {title} has no match for ", ".")
    work.frame = work.frame.drop(*on, _MATCHED)
    work.refusals |= {added[name]: why for name, why in side.refusals.items() if name in added}


def _comparable(
    ours: str, our_kind: pl.DataType, theirs: str, their_kind: pl.DataType
) -> tuple[pl.Expr, pl.Expr]:
    """Both keys as text, or as whole numbers if either table has them typed."""

    def key(name: str, kind: pl.DataType) -> pl.Expr:
        if kind.is_nested() or kind == pl.Object:
            return pl.repeat(None, pl.len(), dtype=pl.String)
        if kind == pl.Binary:
            return named(name).bin.encode("hex")
        return named(name) if kind.is_integer() else key_of(named(name), kind)

    whole = pl.Int128 if pl.UInt64 in (our_kind, their_kind) else pl.Int64
    common = whole if our_kind.is_integer() or their_kind.is_integer() else pl.String
    left, right = key(ours, our_kind), key(theirs, their_kind)
    return left.cast(common, strict=False), right.cast(common, strict=False)


def _keys(ours: pl.DataFrame, theirs: pl.DataFrame, side: RawTable) -> list[str]:
    """Of the shared columns, the one that tells the side table's rows apart, or else all."""
    unique = [one for one in theirs if 0 < one.count() == one.drop_nulls().n_unique()]
    if not unique:
        numbered = theirs.with_row_index(_MATCHED).drop_nulls()
        repeats = numbered.filter(~pl.struct(pl.exclude(_MATCHED)).is_first_distinct())
        for row, *key in repeats.head(1).rows():
            raise SeqmineError(
                f"{side.place(row)}: {' and '.join(theirs.columns)} "
                f"{excerpt(' | '.join(map(str, key)))} is listed twice. With ",
                option("join"),
                ", each key needs one row.",
            )
        return theirs.columns
    matches = [
        ours[key.name].replace_strict(key.drop_nulls(), key.is_not_null().arg_true(), default=None)
        for key in unique
    ]
    best = max(matches, key=pl.Series.count)
    for other in matches:
        if 2 * (other != best).sum() > best.count():
            raise SeqmineError(
                option("join"),
                f" could match {side.source} by {best.name!r} or by {other.name!r}, which give "
                "different rows. Rename the one that is not the key.",
            )
    return [best.name]
