"""Sequences given as nested Python lists."""

import datetime
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.options.declare import name_of_item
from seqmine.core.store import Sequences
from seqmine.core.summary import ReadSummary
from seqmine.io.assembly import assembled, check_limit
from seqmine.io.table import excerpt
from seqmine.io.values.codes import Coded, encode, is_missing
from seqmine.io.values.exact import UTILITY_DECIMALS, Exact, parse

SOURCE = "the lists"
_ITEM_TYPES = (str, int, float, np.generic, bytes)
_DATAFRAME_ADVICE = "Load the rows into a dataframe, as with polars.read_database, and read that."


def is_list(value: Any) -> bool:
    return not isinstance(value, _ITEM_TYPES) and isinstance(value, Iterable)


def _is_table_row(value: Any) -> bool:
    """Whether it has named fields, or is a tuple that mixes text with numbers or dates."""
    if hasattr(value, "_fields") or type(value).__name__ in ("Row", "Record"):
        return True
    return (
        isinstance(value, tuple)
        and any(isinstance(member, str) for member in value)
        and any(isinstance(one, Number | datetime.date) and not is_missing(one) for one in value)
    )


class _Events:
    """The events on a walk through some sequences, of which the first has this number."""

    def __init__(self, sequences: Iterable[Any], first: int = 1) -> None:
        self.names: list[str] = []
        self.utilities: dict[int, str] = {}  # by event
        # For each event, the depth of the innermost list that also holds the event before it.
        self.shared: list[int] = []
        self.depths: set[int] = set()
        self.offsets, self.missing = [0], 0
        for number, sequence in enumerate(sequences, first):
            if not is_list(sequence) or isinstance(sequence, Mapping | Set):
                raise SeqmineError(
                    f"Sequence {number} is {excerpt(sequence)}, but each sequence must be a list "
                    "of steps, as in [['a', 'b'], ['c']]. Rows of events belong in a dataframe, "
                    "and several paths in a list."
                )
            if type(sequence) is not list and _is_table_row(sequence):
                raise SeqmineError(
                    f"Sequence {number} is {excerpt(tuple(sequence))}, which looks like a row of a "
                    f"table. {_DATAFRAME_ADVICE} If it is a sequence, pass it as a list."
                )
            self._shared = 1
            self._walk(sequence, 1)
            self.offsets.append(len(self.names))
        # A bare item beside itemsets is an itemset of one.
        self.depth = max(self.depths | {2})
        if self.depth > 2 and len(self.depths) > 1:
            raise SeqmineError("The lists are nested unevenly. Put every item at the same depth.")

    def _walk(self, group: Any, depth: int) -> None:
        check_limit("levels of nesting", depth - 2, SOURCE)
        start = len(self.names)
        for member in group:
            if is_list(member) and not isinstance(group, Mapping):
                self._walk(member, depth + 1)
            elif is_missing(member):
                self.missing += 1
            else:
                if isinstance(group, Mapping):
                    value = group[member]
                    exact = float(value) if isinstance(value, Fraction) else value
                    self.utilities[len(self.names)] = str(exact)
                self.names.append(member if type(member) is str else name_of_item(member))
                self.shared.append(self._shared)
                self.depths.add(depth)
            if len(self.names) > start:
                self._shared = depth


def read_nested(source: Any) -> Sequences:
    """Lists of items are one item per step, lists of those hold itemsets, and deeper ones nest.

    A mapping from items to utilities is an itemset. A mapping of sequences gives their ids.
    """
    if hasattr(source, "fetchall"):
        raise SeqmineError(f"Cannot read a database cursor. {_DATAFRAME_ADVICE}")
    if not is_list(source):
        raise SeqmineError(
            f"Give a path, a dataframe or nested lists to read, not {type(source).__name__}."
        )
    events = _Events(source.values() if isinstance(source, Mapping) else source)
    if len(events.offsets) == 1:
        raise SeqmineError("There are no sequences in the lists.")
    try:
        items = encode(pl.Series(events.names, dtype=pl.String))
    except UnicodeError as error:
        raise SeqmineError(f"An item's name in the lists is not valid text: {error}.") from error
    items = items.renamed(items.values)
    draft = Sequences(
        offsets=np.array(events.offsets),
        items=items.codes,
        scopes=events.depth - np.array(events.shared, np.uint8),
        item_names=items.values,
        ids=pl.Series(map(name_of_item, source)) if isinstance(source, Mapping) else None,
        levels=tuple(f"level{number}" for number in range(1, events.depth - 1)),
        summary=ReadSummary(
            SOURCE,
            len(events.names) + events.missing,
            left_out={"no item": events.missing} if events.missing else {},
        ),
    )
    return assembled(draft, _utilities(events, items) if events.utilities else None)


def flattened(sequence: Any, number: int) -> tuple[list[str], list[int], int]:
    """One sequence's names, scopes and number of levels, without the cost of making a store."""
    events = _Events([sequence], number)
    return events.names, [events.depth - shared for shared in events.shared], events.depth - 2


def _utilities(events: _Events, items: Coded) -> Exact:
    text = pl.Series([events.utilities.get(event, "1") for event in range(len(items.codes))])

    def error(faulty: pl.Series, problem: str) -> SeqmineError:
        event = int(faulty.arg_max() or 0)
        return SeqmineError(
            f"The utility {excerpt(text[event])} of item {excerpt(events.names[event])} {problem}"
        )

    return parse(text, UTILITY_DECIMALS, error)
