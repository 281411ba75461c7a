"""The measure that a pattern has to reach, which rises during a top-k search."""

from typing import Any, NamedTuple

from seqmine.core.compiled import inlined
from seqmine.search.constraints import UNLIMITED


class Floor(NamedTuple):
    """Rows rank by measure and then by length, so a tie counts only up to `tie_length` items."""

    measure: Any  # an int or a float, as the kernel has it
    tie_length: int = UNLIMITED


@inlined
def reaches(floor: Floor, measure: float, length: int) -> bool:
    return bool(
        measure > floor.measure or (measure == floor.measure and length <= floor.tie_length)
    )


@inlined
def least_whole_measure(floor: Floor, length: int) -> int:
    """The least integer measure that counts for patterns of this length or longer."""
    return int(floor.measure + (length > floor.tie_length))
