"""Pairs that only repeat a shorter pattern's finding, with an item that has come along."""

import math
from itertools import filterfalse, islice

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.search.running.protocol import Batch

# The standard errors by which an item must sharpen a pattern. Many items get the chance to.
_LEAST_GAIN = 4.0


def rows_with_no_passenger(rows: Batch, top: int | None, top_scope: int) -> Array:
    """The first `top` such rows, among pairs that all pass.

    An item is a passenger if it is no finding in that segment by itself, and the pattern without
    it is one, which picks out the segment about as well.
    """
    patterns, columns = rows.patterns.packed(), rows.columns
    tokens, starts = patterns.tokens.tolist(), patterns.starts.tolist()
    keys = [
        (segment.tobytes(), *tokens[start : start + length])
        for segment, start, length in zip(
            columns["segment"], starts, patterns.lengths.tolist(), strict=True
        )
    ]
    row_of = {key: row for row, key in enumerate(keys)}

    def has_passenger(row: int) -> bool:
        segment, *own = keys[row]
        for place, token in enumerate(own):
            rest = own[:place] + own[place + 1 :]
            if place < len(rest):
                scope = max(token_scope(token), token_scope(rest[place]))
                rest[place] = make_token(token_item(rest[place]), scope)
            is_finding = (segment, make_token(token_item(token), top_scope)) in row_of
            shorter = row_of.get((segment, *rest))
            if not is_finding and shorter is not None and not _gains(columns, row, shorter):
                return True
        return False

    return np.fromiter(islice(filterfalse(has_passenger, range(len(rows))), top), np.int64)


def _gains(columns: dict[str, Array], row: int, shorter: int) -> bool:
    """Whether more of the row's holders are in the segment than a sample of the shorter's would."""
    (inside, inside_before), (holders, before) = (
        columns[name][[row, shorter]].tolist() for name in ("support", "baseline_support")
    )
    share = inside_before / before
    variance = holders * share * (1 - share) * abs(1 - holders / before)
    return bool(inside - holders * share > _LEAST_GAIN * math.sqrt(variance) + 0.5)
