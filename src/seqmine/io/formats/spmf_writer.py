"""Sequences as an SPMF file, with names in the declarations that `spmf_names` reads."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from seqmine.core.divided import summed
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.store import Attribute, Sequences
from seqmine.io.formats.spmf_names import declaration
from seqmine.io.values.exact import Exact

_SEQUENCES_PER_BATCH = 20_000
# What SPMF can hold as an item: a positive 32-bit integer. Its PrefixSpan ignores item 0.
_NUMBER = r"^[1-9][0-9]{0,8}$"


def write_spmf(data: Sequences, file: BinaryIO) -> dict[str, Any]:
    """Write one line for each sequence. Gives the options that reading it back needs."""
    if data.levels:
        raise SeqmineError(
            "An SPMF file cannot hold nested levels. Leave out ",
            option("levels") + ", or write an event table.",
        )
    attributes = data.per_sequence_columns
    values = sorted({value for attribute in attributes for value in attribute.values})
    file.writelines(line.encode() for line in _declarations(data, attributes, values))
    has_times = data.clock.kind == "date" or _count_own_times(data) > 0
    numbers = _numbers(data.item_names)
    for _, stretch in data.stretches():
        for start in range(0, len(stretch), _SEQUENCES_PER_BATCH):
            batch = stretch.take(np.arange(start, min(start + _SEQUENCES_PER_BATCH, len(stretch))))
            attribute_texts = _attribute_texts(batch.per_sequence_columns, values, len(batch))
            lines = attribute_texts + _lines(batch, numbers, has_times) + "\n"
            file.write(lines.str.join().item().encode())
    roles = {"label": data.label, "entity": data.entity}
    return {role: column.name for role, column in roles.items() if column}


@summed
def _count_own_times(data: Sequences) -> int:
    """The events whose time is not just their position."""
    return int(np.sum(data.event_times() != data.event_positions() * data.clock.ticks_per_unit))


def _are_numbers(names: pl.Series) -> bool:
    return names.str.contains(_NUMBER).all()


def _numbers(names: pl.Series) -> pl.Series:
    """The number that stands for each name: its own, if all the names are numbers."""
    if _are_numbers(names):
        return names.cast(pl.Int64)
    return pl.int_range(1, len(names) + 1, eager=True)


def _declarations(
    data: Sequences, attributes: Sequence[Attribute], values: Sequence[str]
) -> Iterator[str]:
    if not _are_numbers(data.item_names):
        yield "@CONVERTED_FROM_TEXT\n"
        yield from (declaration("ITEM", *pair) for pair in enumerate(data.item_names, 1))
    if data.clock.kind == "date":
        yield declaration("MICROSECONDS", 0, "1970-01-01 00:00:00 UTC")
        starts = data.first_times()
        for row in np.flatnonzero(starts != data.earliest_times()).tolist():
            yield declaration("START", row + 1, str(starts[row]))
    yield from (declaration("ATTRIBUTE", n, one.name) for n, one in enumerate(attributes, 1))
    yield from (declaration("VALUE", *pair) for pair in enumerate(values, 1))
    for number, name in enumerate(data.sequence_ids(), 1):
        if name != str(number):
            yield declaration("SEQUENCE", number, name)


def _attribute_texts(
    attributes: Sequence[Attribute], values: Sequence[str], count: int
) -> pl.Series:
    numbers = {value: f"{number} " for number, value in enumerate(values, 1)}
    texts = pl.repeat("-3 " if attributes else "", count, eager=True)
    for attribute in reversed(attributes):
        words = pl.Series([*(numbers[value] for value in attribute.values), "* "])
        texts = words.gather(attribute.codes) + texts
    return texts


def _lines(data: Sequences, numbers: pl.Series, has_times: bool) -> pl.Series:
    opens = data.scopes > 0
    events = pl.DataFrame(
        {
            "itemset": np.cumsum(opens),
            "item": numbers.gather(data.items),
            "utility": Exact.scaled(data.event_utilities(), data.utility_scale).as_text(),
        }
    ).sort("itemset", "item")
    words = events["item"].cast(pl.String)
    if data.utilities is not None:
        words = words + "[" + events["utility"] + "]"
    if has_times:
        scale = 1 if data.clock.kind == "date" else data.clock.ticks_per_unit
        times = Exact.scaled(data.event_times(), scale).as_text()
        words = ("<" + times + "> " + words).zip_with(pl.Series(opens), words)
    words = words + pl.Series([" ", " -1 "]).gather(np.roll(opens, -1).astype(np.int32))
    texts = pl.DataFrame({"sequence": data.event_sequences(), "words": words})
    texts = texts.group_by("sequence").agg(pl.col("words").str.join())
    lines = pl.repeat("", len(data), eager=True).scatter(texts["sequence"], texts["words"]) + "-2"
    if data.utilities is None:
        return lines
    totals = data.sums(data.utilities)
    return lines + " SUtility:" + Exact.scaled(totals, data.utility_scale).as_text()
