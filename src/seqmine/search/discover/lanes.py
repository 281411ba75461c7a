"""Arithmetic on rows of eight numbers, as single vector instructions.

The compiler does not make these from the plain loops, since the rows might overlap.
"""

from collections.abc import Callable
from typing import Any

from seqmine.core.compiled import Array, intrinsic

LANES = 8


def _adding(change: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Defines `f(totals, values, number)`, which adds the changed values to the totals."""

    def define(_: Any, totals: Any, values: Any, number: Any) -> Any:
        from llvmlite import ir
        from numba import types

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            vector = ir.VectorType(arguments[2].type, LANES)
            rows = (context.make_array(totals)(context, builder, one) for one in arguments[:2])
            place, source = (builder.bitcast(row.data, vector.as_pointer()) for row in rows)
            numbers = vector(None)
            for lane in range(LANES):
                numbers = builder.insert_element(numbers, arguments[2], ir.IntType(32)(lane))
            added = change(builder, builder.load(source, align=4), numbers)
            add = builder.fadd if totals.dtype == types.float64 else builder.add
            builder.store(add(builder.load(place, align=4), added), place, align=4)
            return context.get_dummy_value()

        return types.void(totals, values, totals.dtype), generate

    return define


def _capped(builder: Any, values: Any, caps: Any) -> Any:
    from llvmlite import ir

    is_first = ir.VectorType(ir.IntType(1), LANES)([1] + [0] * (LANES - 1))
    stays = builder.or_(is_first, builder.icmp_signed("<", values, caps))
    return builder.select(stays, values, caps)


@intrinsic(_adding(_capped))
def add_capped(totals: Array, values: Array, most: int) -> None:
    """Add these integers, but no more than `most` in any lane after the first."""
    for lane in range(LANES):
        totals[lane] += min(values[lane], most) if lane else values[lane]


@intrinsic(_adding(lambda builder, values, factors: builder.fmul(values, factors)))
def add_scaled(totals: Array, values: Array, factor: float) -> None:
    for lane in range(LANES):
        totals[lane] += values[lane] * factor
