"""Operations that are one machine instruction or so, but that Numba has no quick form of.

Each is given twice: as LLVM code, and as the Python that it stands for.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from seqmine.core.compiled import INTERPRETED, Array, Record, intrinsic

WORD_BITS = 64
BYTE_HOLDS = 255
LANES = 64  # 16-bit values that are compared as one vector, or half as many of 32 bits
ALL_LANES = 2**LANES - 1 if INTERPRETED else -1


def _copy(_: Any, target: Any, source: Any) -> Any:
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _: Any, records: Any) -> Any:
        cgutils.raw_memmove(builder, *records, context.get_constant(types.intp, source.size), 1)
        return context.get_dummy_value()

    return (types.void(target, source), generate) if target == source else None


@intrinsic(_copy)
def copy(target: Record, source: Record) -> None:
    """Numba's own `a[i] = b[j]` moves a record one byte at a time."""
    np.asarray(target.record)[...] = source.record


def _add_bits(_: Any, counts: Any, word: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        flags, lanes = (ir.VectorType(ir.IntType(width), WORD_BITS) for width in (1, 8))
        data = context.make_array(counts)(context, builder, arguments[0]).data
        place = builder.bitcast(data, lanes.as_pointer())
        ones = builder.zext(builder.bitcast(arguments[1], flags), lanes)
        builder.store(builder.add(builder.load(place, align=1), ones), place, align=1)
        return context.get_dummy_value()

    return types.void(types.uint8[::1], types.uint64), generate


@intrinsic(_add_bits)
def add_bits(counts: Array, word: int) -> None:
    """Add each of a word's bits to its own byte of 64, as one vector."""
    for bit in range(WORD_BITS):
        counts[bit] += int(word) >> bit & 1


def _lanes_at(context: Any, builder: Any, kind: Any, values: Any, start: Any) -> Any:
    from llvmlite import ir

    data = context.make_array(kind)(context, builder, values).data
    lanes = ir.VectorType(context.get_data_type(kind.dtype), LANES * 16 // kind.dtype.bitwidth)
    return builder.bitcast(builder.gep(data, [start]), lanes.as_pointer())


def _lanes(context: Any, builder: Any, *place: Any) -> Any:
    return builder.load(_lanes_at(context, builder, *place), align=1)


def _as_word(builder: Any, flags: Any) -> Any:
    from llvmlite import ir

    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(WORD_BITS))


def _word_of(flags: Iterable[bool]) -> int:
    return sum(flag << lane for lane, flag in enumerate(flags))


def _lanes_below(_: Any, values: Any, start: Any, other_start: Any) -> Any:
    from numba import types

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pair = (_lanes(context, builder, values, arguments[0], at) for at in arguments[1:])
        return _as_word(builder, builder.icmp_unsigned("<", *pair))

    return types.int64(values, types.int64, types.int64), generate


@intrinsic(_lanes_below)
def lanes_below(values: Array, start: int, other_start: int) -> int:
    """A bit for each of `LANES` values from `start` that is below its match from `other_start`."""
    return _word_of(values[start + n] < values[other_start + n] for n in range(LANES))


def _copy_lanes_below(_: Any, values: Any, start: Any, other_start: Any, target: Any) -> Any:
    from numba import types

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes, bounds = (
            _lanes(context, builder, values, arguments[0], at) for at in arguments[1:3]
        )
        below = builder.icmp_unsigned("<", lanes, bounds)
        place = _lanes_at(context, builder, values, arguments[0], arguments[3])
        builder.store(builder.select(below, lanes, lanes.type(None)), place, align=1)
        return _as_word(builder, below)

    return types.int64(values, types.int64, types.int64, types.int64), generate


@intrinsic(_copy_lanes_below)
def copy_lanes_below(values: Array, start: int, other_start: int, target: int) -> int:
    """As `lanes_below`. It also copies those values to `target`, with zero for the others."""
    below = lanes_below(values, start, other_start)
    for n in range(LANES):
        values[target + n] = values[start + n] * (below >> n & 1)
    return below


def _lanes_equal(_: Any, values: Any, start: Any, wanted: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes, index = _lanes(context, builder, values, *arguments[:2]), ir.IntType(32)
        one = builder.insert_element(lanes.type(None), arguments[2], index(0))
        every = builder.shuffle_vector(one, one, ir.VectorType(index, lanes.type.count)(None))
        return _as_word(builder, builder.icmp_unsigned("==", lanes, every))

    return types.int64(values, types.int64, values.dtype), generate


@intrinsic(_lanes_equal)
def lanes_equal(values: Array, start: int, wanted: int) -> int:
    """A bit for each value of the vector at `start` that equals `wanted`."""
    return _word_of(values[start + n] == wanted for n in range(LANES * 2 // values.itemsize))


def _count_bits(_: Any, word: Any) -> Any:
    from numba import types

    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@intrinsic(_count_bits)
def count_bits(word: Any) -> int:
    """How many bits are set in a 64-bit word."""
    return int.bit_count(int(word) % 2**WORD_BITS)


def _lowest_bit(_: Any, word: Any) -> Any:
    from numba.core import cgutils, types

    def generate(_: Any, builder: Any, __: Any, words: Any) -> Any:
        return builder.cttz(words[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic(_lowest_bit)
def lowest_bit(word: Any) -> int:
    """The position of the lowest bit that is set, or 64 if none is."""
    return count_bits(~int(word) & (int(word) - 1))


def _prefetch(_: Any, record: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(record, types.Array):
            start = context.make_array(record)(context, builder, start).data
        word, address = ir.IntType(32), builder.bitcast(start, cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep close, data
        return context.get_dummy_value()

    return types.void(record), generate


@intrinsic(_prefetch)
def prefetch(record: Record) -> None:
    """Start loading a record, or an array's start, into the processor's cache. Do not wait."""


def _short_loop(_: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        signature = ir.FunctionType(ir.VoidType(), [])
        nothing = cgutils.get_or_insert_function(builder.module, signature, "llvm.sideeffect")
        builder.call(nothing, [], attrs=["convergent"])
        return context.get_dummy_value()

    return types.void(), generate


@intrinsic(_short_loop)
def short_loop() -> None:
    """Stop LLVM unrolling the loop around this. It would add a second end to mispredict."""
