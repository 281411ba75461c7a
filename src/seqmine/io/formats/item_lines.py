"""Lines of items, as event tables: baskets, cSPADE's itemsets, and tokens with a separator."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.io.files import InputFile
from seqmine.io.formats.comments import (
    COMMENT_PATTERN,
    DECLARATION_PATTERN,
    reject_possible_comments,
)
from seqmine.io.formats.delimited import SEPARATORS
from seqmine.io.table import PADDING, RawTable

_COLUMNS = ("sequence", "time", "item")


def parts(file: InputFile) -> Iterator[RawTable]:
    kind = file.options["input_format"]
    lines = file.sample(lambda lines: kind != "baskets" or any(map(lines.count, SEPARATORS)))
    separator = file.options.get("separator") or (_usual(lines) if kind == "baskets" else " ")
    is_cspade = kind == "cspade"  # whose lines have a fixed shape, so a comment is unambiguous
    ignored_line = re.compile(DECLARATION_PATTERN + f"|{COMMENT_PATTERN}" * is_cspade)
    for first, text in file.numbered_blocks():
        if not is_cspade:
            reject_possible_comments(file, text, first)
        numbers, events = [], []
        for number, line in enumerate(text.split("\n"), first):
            if ignored_line.match(line) or not (items := _items(line, separator)):
                continue
            if not is_cspade:
                sequence, time = str(next(file.reading.sequence_numbers)), "1"
            elif len(items) > 2 and items[2] == str(len(items) - 3):
                sequence, time, _, *items = items
            elif number == 1 and not any(map(str.isdecimal, items)):
                continue  # a header
            else:
                raise SeqmineError(
                    f"{file.name}, line {number}: a cSPADE line has an id, a time, the number of "
                    "items, and then that many items."
                )
            events += [(sequence, time, item) for item in items]
            numbers += [number] * len(items)
        frame = pl.DataFrame(events, dict.fromkeys(_COLUMNS, pl.String), orient="row")
        frame = frame.drop("time") if kind == "tokens" else frame
        row_numbers = np.array(numbers, np.int64)
        yield RawTable(
            file.name,
            frame.lazy(),
            tuple(frame.columns),
            row_numbers,
            has_generated_ids=not is_cspade,
        )


def _usual(sample: str) -> str:
    """The separator that the most lines hold, or else a space."""
    lines = sample.split("\n")
    counts = {" ": 0} | {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    return max(counts, key=counts.__getitem__)


def _items(line: str, separator: str) -> list[str]:
    fields = line.split(None if separator == " " else separator)
    if '"' in line and len(separator) == 1:
        with suppress(csv.Error):  # then the quotes are part of the names
            [fields] = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
    return [item for field in fields if (item := field.strip(PADDING))]
