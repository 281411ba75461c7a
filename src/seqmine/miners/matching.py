"""Finding a result's rows in data, just as their miner counted them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.divided import holder_rows, summed
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.results.frames import row_labels
from seqmine.results.patterns import Patterns
from seqmine.search.matching.holders import match_ends, match_patterns

TIME_LIMITS = ("min_gap", "max_gap", "max_span")


class Holders(NamedTuple):
    """Each pair of a pattern's row and a sequence that holds it."""

    rows: Array
    sequences: Array

    @classmethod
    def of(cls, pairs: pl.DataFrame) -> "Holders":
        return cls(*(pairs[name].cast(pl.Int32).to_numpy() for name in ("pattern", "sequence")))


@dataclass(frozen=True)
class Matching:
    """A sequence holds a row when the pattern occurs in it within the time limits.

    A miner that counts in another way extends this. A result whose rows differ in a limit has a
    column of that name, with each value as a user would type it.
    """

    limits: Mapping[str, Any] = field(default_factory=dict)  # as given, so they suit any clock
    # A word for a further test that a holder passes, such as "regularly", if `holders` has one.
    qualifier: ClassVar[str] = ""

    def counted_part(self, data: Sequences) -> Sequences:
        """Every sequence, cut down to the part that the miner looked at."""
        return data

    def population(self, row: Patterns, data: Sequences) -> Sequences:
        """The data in which this one row was counted."""
        return self.counted_part(data)

    def by_limits(self, found: Patterns) -> Iterator[tuple[Array, dict[str, Any]]]:
        """The positions of the rows that share their time limits, and those limits."""
        shared = dict.fromkeys(TIME_LIMITS) | dict(self.limits)
        own = [name for name in TIME_LIMITS if name in found.measures.columns]
        if not own or not len(found):
            yield np.arange(len(found)), shared
            return
        for values, rows in found.measures.with_row_index().group_by(own, maintain_order=True):
            given = {name: one for name, one in zip(own, values, strict=True) if one is not None}
            yield rows["index"].to_numpy(), shared | given

    def holders(self, found: Patterns, data: Sequences, **overrides: Any) -> Holders:
        data = self.counted_part(data.with_groups())
        parts = []
        for rows, limits in self.by_limits(found):
            coded, known = in_codes_of(data, found[rows])
            part = plain_holders(data, coded, limits | overrides)
            parts.append((rows[known][part.rows], part.sequences))
        return Holders(*map(np.concatenate, zip(*parts, strict=True)))

    def listing(self, found: Patterns, data: Sequences) -> pl.DataFrame:
        rows, sequences = self.holders(found, data)
        order = np.argsort(rows, kind="stable")
        ids = data.sequence_ids().gather(sequences[order])
        return row_labels(found)[rows[order]].with_columns(ids)

    def completions(self, found: Patterns, edges: Array) -> Array:
        """From each edge to the next, the sequences that complete each row, then the active."""
        data, counts = found.data, np.zeros((len(found) + 1, len(edges) - 1), np.int64)
        for rows, given in self.by_limits(found):
            patterns, limits = in_codes_of(data, found[rows])[0], data.clock.time_limits(**given)
            counts[np.append(rows, -1)] = _count_by_bin(data, patterns, limits, edges)
        return counts


def matching_of(found: Patterns) -> Matching:
    assert isinstance(found.matching, Matching)
    return found.matching


def plain_holders(data: Sequences, patterns: PatternList, limits: Mapping[str, Any]) -> Holders:
    """For packed patterns in the data's own codes."""
    given = (limits.get(name) for name in TIME_LIMITS)
    return Holders.of(holder_pairs(data, patterns, data.clock.time_limits(*given)))


@holder_rows
def holder_pairs(data: Sequences, patterns: PatternList, limits: TimeLimits) -> pl.DataFrame:
    starts, sequences = match_patterns(data, patterns, limits)
    rows = np.repeat(np.arange(len(patterns), dtype=np.int32), np.diff(starts))
    return pl.DataFrame({"pattern": rows, "sequence": sequences})


@summed
def _count_by_bin(
    data: Sequences, patterns: PatternList, limits: TimeLimits, edges: Array
) -> Array:
    first_events = np.flatnonzero(data.scopes)
    bins = np.searchsorted(edges, data.event_times()[first_events], side="right")
    count = len(edges) + 1  # the first and last bins take stray dates
    visits = data.event_sequences()[first_events] * np.int64(count) + bins
    indptr, steps = match_ends(data, patterns, limits)
    lists = [*np.split(visits[steps], indptr[1:-1]), visits]
    distinct = (one[np.diff(one, prepend=-1) > 0] for one in lists)
    return np.array([np.bincount(one % count, minlength=count)[1:-1] for one in distinct])


def in_codes_of(data: Sequences, found: Patterns) -> tuple[PatternList, Array]:
    if len(found.data.levels) != len(data.levels):
        raise SeqmineError(
            f"The patterns were mined with {counted(len(found.data.levels), 'level')}, but "
            f"this data has {len(data.levels)}. Read both with the same levels."
        )
    mined, patterns = found.data, found.patterns.packed()
    names, targets = mined.item_names, data.item_names
    if mined.hierarchy and mined.hierarchy.is_group[patterns.items].any():
        levels = mined.hierarchy.paths.columns
        if not data.hierarchy or data.hierarchy.paths.columns != levels:
            needed = option("hierarchy", levels)
            raise SeqmineError("The patterns hold groups, so read this data with ", needed, " too.")
        names, targets = mined.hierarchy.identities(names), data.hierarchy.identities(targets)
    return recoded(patterns, names, targets)


def recoded(
    patterns: PatternList, names: pl.Series, targets: pl.Series
) -> tuple[PatternList, Array]:
    """The packed patterns whose items are among the targets, coded so, and their positions."""
    own = pl.int_range(len(targets), dtype=pl.Int32, eager=True)
    codes = names.replace_strict(targets, own, default=-1, return_dtype=pl.Int32)
    items = codes.to_numpy()[patterns.items]
    unknown = np.append(0, np.cumsum(items < 0))
    known = np.flatnonzero(unknown[patterns.starts + patterns.lengths] == unknown[patterns.starts])
    return patterns.with_items(items).take(known).packed(), known
