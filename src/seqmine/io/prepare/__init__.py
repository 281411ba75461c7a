"""The steps between a table as it was loaded and one with a row for each event.

Each step is lazy, and uses up its options. Reading then gives the columns their roles.
"""

from collections.abc import Callable, Sequence
from typing import cast

from seqmine.core.options.reading import ReadOptions
from seqmine.io.prepare import cells, columns, side_tables
from seqmine.io.prepare.preparation import Preparation
from seqmine.io.table import RawTable

_STEPS = (
    columns.fill_down,
    cells.unfold_paths,
    columns.preserve_row_order,
    cells.split_baskets,
    side_tables.join_tables,
    cells.split_baskets,  # the items may have come with a side table
    columns.mark_conditions,
    columns.bin_numbers,
    columns.join_items,
)


def prepared(
    table: RawTable,
    options: ReadOptions,
    rows_before: int = 0,
    steps: Sequence[Callable[[Preparation], None]] = _STEPS,
) -> tuple[RawTable, ReadOptions]:
    """The table after the steps, and the options that then read it.

    For one batch of a longer table, `rows_before` lets the rows be numbered on.
    """
    work = Preparation(table, dict(options), rows_before)
    untouched = work.frame
    for step in steps:
        step(work)
    return table if work.frame is untouched else work.table, cast(ReadOptions, work.options)
