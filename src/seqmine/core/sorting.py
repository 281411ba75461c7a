"""Sorting, searching and numbering rows, in little more memory than the answer."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from seqmine.core.compiled import inlined, unsigned

Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Array = TypeVar("Array", bound=NDArray[Any])
# NumPy indexes fastest with 64-bit integers, and a block of them stays in the processor's cache.
_BLOCK = 1 << 15


def blocks(count: int, overlap: int = 0) -> Iterator[slice]:
    """Rows a few at a time, so that what is worked out from them takes no room."""
    return (slice(start, start + _BLOCK + overlap) for start in range(0, count, _BLOCK))


def picked(array: Array, rows: NDArray[Any] | None) -> Array:
    """The rows that a mask or positions choose, or all of them."""
    if rows is None or rows.dtype == np.bool_:
        return array if rows is None else array[rows]
    chosen: Array = np.empty_like(array, shape=len(rows))
    for block in blocks(len(rows)):
        array.take(rows[block], out=chosen[block], mode="wrap")  # which needs no buffer
    return chosen


def _block_of(key: Integers, order: Integers | None, block: slice) -> Integers:
    return key[block] if order is None else key.take(order[block])


def stable_order(keys: Sequence[Integers]) -> NDArray[np.int32] | None:
    """The order that sorts rows by these keys, the first foremost, or None if they are sorted."""
    if is_sorted(keys):
        return None
    # Most logs are in order of time, and need only be grouped.
    order = _sorted_by(keys[0], None)
    if len(keys) == 1 or is_sorted(keys, order):
        return order
    del order
    return functools.reduce(lambda order, key: _sorted_by(key, order), keys[::-1], None)


def _sorted_by(key: Integers, order: NDArray[np.int32] | None) -> NDArray[np.int32] | None:
    """The rows in this order, sorted stably by the key.

    Sorting the key's bits together with each row's number is far faster and smaller than an
    indirect sort. A key too wide for that takes two passes, the low bits first.
    """
    low, row_bits = int(key.min()), len(key).bit_length()
    width = 63 - row_bits
    for shift in range(0, (int(key.max()) - low).bit_length(), width):
        packed = np.empty(len(key), np.int64)
        for block in blocks(len(key)):
            bits = _block_of(key, order, block).astype(np.int64) - low
            bits = (bits.view(np.uint64) >> shift).view(np.int64) & ((1 << width) - 1)
            packed[block] = bits << row_bits | np.arange(block.start, block.start + len(bits))
        packed.sort()
        packed &= (1 << row_bits) - 1
        order = packed.astype(np.int32) if order is None else picked(order, packed)
    return order


def is_sorted(keys: Sequence[Integers], order: Integers | None = None) -> bool:
    for block in blocks(len(keys[0]), overlap=1):
        tied = np.True_
        for key in keys:
            values = _block_of(key, order, block)
            if (tied & (values[1:] < values[:-1])).any():
                return False
            tied = tied & (values[1:] == values[:-1])
    return True


def changes(*keys: NDArray[Any], order: Integers | None = None) -> NDArray[np.bool_]:
    """Whether each row, in this order, differs from the one before in any key. The first does."""
    changed = np.zeros(len(keys[0]), np.bool_)
    changed[:1] = True
    for key in keys:
        values = picked(key, order)
        changed[1:] |= values[1:] != values[:-1]
    return changed


def dense_ranks(keys: Sequence[Integers]) -> NDArray[np.int32]:
    """Codes from 0 in the order of these keys. Rows that agree in all of them share one."""
    order, codes = stable_order(keys), np.empty(len(keys[0]), np.int32)
    ranks = np.cumsum(changes(*keys, order=order), dtype=np.int32) - 1
    codes[slice(None) if order is None else order] = ranks
    return codes


def least(values: Integers, groups: Integers, count: int) -> NDArray[np.int64]:
    """The smallest value in each of `count` groups, or the largest integer where it has none."""
    smallest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(smallest, groups, values.astype(np.int64, copy=False))
    return smallest


def ranges(starts: Integers, sizes: Integers) -> NDArray[np.int64]:
    """So many numbers from each start, end to end."""
    numbers = np.repeat(starts - (np.cumsum(sizes, dtype=np.int64) - sizes), sizes)
    numbers += np.arange(len(numbers))
    return numbers


@inlined
def first_from(values: NDArray[Any], low: int, high: int, wanted: float) -> int:
    """The first position in `low:high` whose value is at least `wanted`. Quickest near `low`."""
    stride = 1
    while low + stride <= high and values[unsigned(low + stride - 1)] < wanted:
        low += stride
        stride *= 2
    while stride > 1:  # with no branch on the values, which could not be predicted
        stride >>= 1
        probe = min(low + stride, high)
        low += (probe - low) * (values[unsigned(probe - 1)] < wanted)
    return low
