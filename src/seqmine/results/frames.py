"""The columns of a result, with its patterns as lists or as text."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from seqmine.core.pattern_list import PatternList
from seqmine.results.patterns import Patterns
from seqmine.results.text import nest, pattern_texts, quoted

RULE_COLUMN = "antecedent => consequent"


def list_frame(result: Patterns) -> pl.DataFrame:
    data = result.data
    return _frame(result, lambda patterns: nest(patterns, data.item_names, len(data.levels)))


def record_frame(result: Patterns) -> pl.DataFrame:
    """As `list_frame`, but a segment maps only the attributes that are not wildcards."""
    frame = list_frame(result)
    if "segment" not in frame.columns:
        return frame
    entries = pl.concat_list(
        pl.struct(key=pl.lit(values.name), value=values.cast(pl.String))
        for values in frame["segment"].struct.unnest()
    )
    given = entries.list.filter(pl.element().struct.field("value").is_not_null())
    return frame.with_columns(segment=given.list.to_map())


def text_frame(result: Patterns) -> pl.DataFrame:
    frame = _frame(result, lambda patterns: pattern_texts(patterns, result.data))
    if "segment" in frame.columns:
        return frame.with_columns(segment_texts(frame["segment"]))
    return frame


def readable_frame(result: Patterns) -> pl.DataFrame:
    """The text columns that people read: a rule reads `a -> b => c`, and says nothing twice."""
    frame = text_frame(labelled(result))
    frame = frame.drop(name for name in frame.columns if result.miner.column(name).hidden)
    if not result.miner.finds_rules:
        return frame
    # With levels, only the whole pattern shows how far apart the halves are.
    if result.data.levels:
        return frame.drop("antecedent")
    rule = pl.concat_str("antecedent", "consequent", separator=" => ").alias(RULE_COLUMN)
    return frame.select(rule, pl.exclude("pattern", "antecedent", "consequent"))


def labelled(result: Patterns) -> Patterns:
    """The result with its items named for people to read, and not for files."""
    data = result.data
    if not data.hierarchy:
        return result
    return replace(result, data=replace(data, item_names=data.item_labels()))


def row_labels(result: Patterns) -> pl.DataFrame:
    """The text columns that tell one row from another."""
    frame = text_frame(result)
    return frame.select(name for name in ("pattern", "segment") if name in frame.columns)


def captions(result: Patterns) -> list[str]:
    """The lines that go with the result's columns, such as their units."""
    columns = map(result.miner.column, result.measures.columns)
    lines = (column.caption for column in columns if not column.hidden)
    return list(dict.fromkeys(filter(None, lines))) if len(result) else []


def segment_texts(segments: pl.Series) -> pl.Series:
    """Each segment as `city=Chicago, age=young`, or as `(all)`."""
    unclear = r'^$|^[\s"]|\s$|,'
    parts = pl.DataFrame(
        (f"{values.name}=" + quoted(values.cast(pl.String), unclear)).alias(values.name)
        for values in segments.struct.unnest()
    )
    joined = pl.concat_str(pl.all(), separator=", ", ignore_nulls=True)
    return parts.select(segment=joined.replace("", "(all)")).to_series()


def rule_halves(patterns: PatternList) -> tuple[PatternList, PatternList]:
    rules = patterns.packed()
    consequents = rules.last_itemsets()
    return PatternList(rules.tokens, rules.starts, rules.lengths - consequents.lengths), consequents


def _frame(result: Patterns, render: Callable[[PatternList], pl.Series]) -> pl.DataFrame:
    measures = result.measures
    leading = [name for name, column in result.miner.columns.items() if column.leading]
    columns = [
        *(measures[name] for name in leading if name in measures.columns),
        render(result.patterns),
        pl.Series("length", result.patterns.lengths, pl.Int64),
        *(column for column in measures if column.name not in leading),
    ]
    if result.miner.finds_rules:
        antecedents, consequents = rule_halves(result.patterns)
        after_share = [column.name for column in columns].index("share") + 1
        columns[after_share:after_share] = [
            render(antecedents).alias("antecedent"),
            render(consequents).alias("consequent"),
        ]
    if not result.stats.complete:
        columns.append(pl.Series("partial", np.ones(len(result), bool)))
    return pl.DataFrame(columns)
