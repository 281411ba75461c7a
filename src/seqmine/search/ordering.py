"""The order of results, found without making a pattern into a Python object.

Each row becomes one number: the rank of its measures, its first few items, and its position. NumPy
sorts those. A merge sort settles the ties, which a depth-first search leaves nearly in order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel, signed, unsigned
from seqmine.core.compiled.intrinsics import prefetch
from seqmine.core.parallel import in_threads
from seqmine.core.pattern_list import PatternList
from seqmine.core.tokens import token_item, token_scope

# Threads settle bands of the order side by side.
_MOST_BANDS, _LEAST_BAND, _SAMPLE = 8, 20_000, 1000
# NumPy sorts a small result, so that most first runs need not compile the merge sort.
_FEW_TOKENS = 10_000


class _Rows(NamedTuple):
    tokens: Array
    starts: Array
    lengths: Array
    last_ranks: Array  # of the tie breakers, or empty
    position_bits: int  # the low bits of a key, which hold its row


def result_order(
    patterns: PatternList, keys: Sequence[Array], tie_breakers: Sequence[Array] = (), jobs: int = 1
) -> Array:
    """Positions sorted by `keys`, then length, item names and scopes, then `tie_breakers`."""
    if len(patterns) < 2:
        return np.arange(len(patterns))
    order = _combined_ranks([*keys, patterns.lengths])
    last = [_combined_ranks(tie_breakers)] if tie_breakers else []
    if len(patterns) * (longest := int(patterns.lengths.max())) <= _FEW_TOKENS:
        places = np.minimum(np.arange(longest)[::-1, None], patterns.lengths - 1)
        tokens = patterns.tokens[patterns.starts + places]
        return np.lexsort([*last, *token_scope(tokens), *token_item(tokens), order])
    arrays = patterns.tokens, patterns.starts, patterns.lengths, last[0] if last else order[:0]
    rows = _Rows(*arrays, len(order).bit_length())
    item_bits = int(token_item(patterns.tokens.max())).bit_length() or 1
    spare_bits = 63 - rows.position_bits - int(order.max()).bit_length()
    _pack(order, rows, item_bits, min(spare_bits // item_bits, longest))

    def sort(band: Array) -> None:
        band.sort()
        _settle(band, np.empty_like(band), rows)

    bands = _bands(order, min(jobs, _MOST_BANDS, len(order) // _LEAST_BAND), rows.position_bits)
    list(in_threads(sort, bands, len(bands)))
    return order


def _bands(keys: Array, count: int, position_bits: int) -> list[Array]:
    """Divide the keys in place into about so many bands of the order, with no tie across two."""
    if count < 2 or not len(keys):
        return [keys]
    sample = np.sort(keys[:: len(keys) // _SAMPLE + 1])
    cut = np.count_nonzero(keys < sample[len(sample) // 2] & -1 << position_bits)
    keys.partition(cut)
    return [
        band for half in np.split(keys, [cut]) for band in _bands(half, count // 2, position_bits)
    ]


def _combined_ranks(columns: Sequence[Array]) -> Array:
    """Small whole numbers that sort as the columns do, first column first."""
    combined = _ranks(columns[0])
    for column in map(_ranks, columns[1:]):
        combined *= column.max() + 1
        combined += column
        if combined.max() >= 2 * len(combined):
            combined = _ranks(combined)
    return combined


def _ranks(column: Array) -> Array:
    if column.ndim > 1:
        return _combined_ranks(list(column.T))
    if column.dtype.kind in "biu" and int(column.max()) - int(column.min()) < 2 * len(column):
        return np.asarray(np.subtract(column, column.min(), dtype=np.int64))
    return np.unique(column, return_inverse=True)[1].astype(np.int64, copy=False)


@kernel
def _pack(keys: Array, rows: _Rows, item_bits: int, items: int) -> None:
    """Append each row's first items and its position to its key. A short row repeats its last."""
    for row in range(len(keys)):
        key, start, last = keys[row], rows.starts[row], rows.lengths[row] - 1
        for place in range(items):
            key = key << item_bits | token_item(rows.tokens[unsigned(start + min(place, last))])
        keys[row] = key << rows.position_bits | row


@inlined
def _precedes(row: int, other: int, rows: _Rows) -> bool:
    """For two rows of one length."""
    start, other_start, by_scope = rows.starts[unsigned(row)], rows.starts[unsigned(other)], 0
    for place in range(rows.lengths[unsigned(row)]):
        token = rows.tokens[unsigned(start + place)]
        other_token = rows.tokens[unsigned(other_start + place)]
        if token != other_token:
            if token_item(token) != token_item(other_token):
                return bool(token < other_token)
            by_scope = by_scope or signed(token - other_token)
    if by_scope or not len(rows.last_ranks):
        return by_scope < 0
    return bool(rows.last_ranks[row] < rows.last_ranks[other])


@inlined
def _merge(tied: Array, middle: int, spare: Array, rows: _Rows) -> None:
    """Merge the sorted rows on each side of `middle`, touching only those that are out of place."""
    place, waiting, right = middle, 0, middle
    while place and _precedes(tied[middle], tied[place - 1], rows):
        place -= 1
        spare[waiting], waiting = tied[place], waiting + 1
    while waiting:
        if right == middle or (
            right < len(tied) and _precedes(tied[right], spare[waiting - 1], rows)
        ):
            tied[place], right = tied[right], right + 1
        else:
            tied[place], waiting = spare[waiting - 1], waiting - 1
        place += 1


@kernel
def _settle(keys: Array, spare: Array, rows: _Rows) -> None:
    """Replace sorted keys with their rows, and sort the rows whose keys tie."""
    begin, bits = 0, rows.position_bits
    while begin < len(keys):
        end, shared, width = begin, keys[begin] >> bits, 1
        while end < len(keys) and keys[end] >> bits == shared:
            keys[end] -= shared << bits
            prefetch(rows.tokens[unsigned(rows.starts[unsigned(keys[end])]) :])
            end += 1
        while width < end - begin:
            first = begin
            while first + width < end:
                _merge(keys[first : min(first + 2 * width, end)], width, spare, rows)
                first += 2 * width
            width *= 2
        begin = end
