"""`Patterns`: what every miner returns."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partialmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.errors import SeqmineError, import_extra
from seqmine.core.forks import methods_not_after_fork
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.summary import ReadSummary
from seqmine.results.description import Miner
from seqmine.results.stats import Stats
from seqmine.results.text import batches

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from seqmine.io.read import Source

_REPR_ROWS = 20
_POSITION = "row number"


class RowFinder(Protocol):
    """What a result needs of `miners.matching.Matching`, which runs kernels."""

    @property
    def limits(self) -> Mapping[str, Any]: ...
    def listing(self, found: "Patterns", data: Sequences) -> pl.DataFrame: ...
    def holders(self, found: "Patterns", data: Sequences) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def completions(self, found: "Patterns", edges: NDArray[Any]) -> NDArray[Any]: ...


@methods_not_after_fork
@dataclass(frozen=True, eq=False, repr=False)
class Patterns:
    """A table of patterns and their measures, best first.

    `found[0]` is a row as a dict, and `found["support"]` is a column. A slice, a mask or a list
    of positions gives another `Patterns`, as `filter` and `sort` do. Iterating gives the rows.

    >>> import seqmine
    >>> found = seqmine.frequent([["a", "b"], ["a", "b"], ["a"]], min_support=2)
    >>> found[found["length"] > 1].to_dicts()
    [{'pattern': [['a'], ['b']], 'length': 2, 'support': 2, 'share': 0.6666666666666666}]
    """

    data: Sequences
    patterns: PatternList
    # One row for each pattern: the columns after `pattern` and `length`.
    measures: pl.DataFrame
    stats: Stats
    miner: Miner
    # How the rows were counted, so that they can be found again in any data.
    matching: RowFinder
    # For a stream: a row for each window tested, even one with no finding.
    windows: pl.DataFrame | None = None
    # Once `detached`, `data` has no sequences, and this is what it said of itself.
    data_description: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.patterns)

    @overload
    def __getitem__(self, key: int) -> "Row": ...
    @overload
    def __getitem__(self, key: str) -> pl.Series: ...
    @overload
    def __getitem__(
        self, key: slice | Sequence[Any] | NDArray[Any] | pl.Series | pl.Expr
    ) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if isinstance(key, pl.Expr):
            return self.filter(key)
        if isinstance(key, slice | Iterable):
            rows = key if isinstance(key, slice) else self._positions(key)
            return replace(self, patterns=self.patterns.take(rows), measures=self.measures[rows])
        row = operator.index(key)
        if not -len(self) <= row < len(self):
            raise IndexError(f"There is no row {row} among {len(self):,} patterns.")
        return next(iter(self[row:][:1]))

    def __iter__(self) -> Iterator["Row"]:
        from seqmine.results.frames import record_frame

        records = (row for batch in self.batches() for row in record_frame(batch).to_dicts())
        return (Row(values, self, position) for position, values in enumerate(records))

    def __repr__(self) -> str:
        from seqmine.results.table import plain_text, result_table

        return plain_text(result_table(self, _REPR_ROWS, self.stats.notes))

    def _repr_html_(self) -> str:
        from seqmine.results.table import notebook_html, result_table, table_html

        return notebook_html([table_html(result_table(self, _REPR_ROWS, self.stats.notes))])

    def __getstate__(self) -> dict[str, Any]:
        # A pickle gets passed on, and must not take the log with it.
        return vars(self.detached())

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    @property
    def columns(self) -> list[str]:
        return self[:0].to_polars().columns

    def head(self, n: int = 10) -> Self:
        """The first `n` rows."""
        return self[:n]

    def filter(self, *conditions: Any, **equal_to: Any) -> Self:
        """The rows that meet every condition, written as for a Polars frame."""
        tests = (pl.Series(one) if hasattr(one, "iloc") else one for one in conditions)
        return self[self._numbered().filter(*tests, **equal_to)[_POSITION]]

    def sort(self, by: Any, *more_by: Any, descending: Any = False) -> Self:
        """The rows in the order of these columns, written as for a Polars frame."""
        order = {"descending": descending, "nulls_last": True, "maintain_order": True}
        return self[self._numbered().sort(by, *more_by, **order)[_POSITION]]

    def sequences(self, data: "Sequences | Source | None" = None) -> pl.DataFrame:
        """A row for each pattern and each sequence behind it, in the mined log or in `data`."""
        from seqmine.io.read import as_sequences

        if data is None and self.data_description is not None:
            raise SeqmineError(
                "This result no longer holds its log, as it was pickled or fitted. "
                "Pass the data: found.sequences(data)."
            )
        return self.matching.listing(self, self.data if data is None else as_sequences(data))

    def write_sequences(self, path: str | os.PathLike[str]) -> None:
        """Save `sequences()` for people to read, with its measures to six significant digits."""
        from seqmine.io.atomic import check_output_path
        from seqmine.results.writers import write_frames

        check_output_path(path, self.data.summary.files)
        measures = pl.col(pl.Float64).exclude("sequence", "first", "last").round_sig_figs(6)
        lists = pl.col(pl.List(pl.Float64)).list.eval(pl.element().round_sig_figs(6))
        write_frames(
            {"rows": self.sequences().with_columns(measures, lists)}, path, self.miner.column
        )

    def detached(self) -> Self:
        """The same rows without the log: no sequence, id or folder, and only their own items."""
        packed, data = self.patterns.packed(), self.data
        used = np.unique(packed.items)
        used = np.unique(data.hierarchy.lineage(used)[1]) if data.hierarchy else used
        items = np.searchsorted(used, packed.items)
        summary = ReadSummary(Path(data.summary.source).name, columns=data.summary.columns)
        outline = Sequences(
            offsets=np.zeros(1, np.int64),
            items=np.zeros(0, np.int32),
            scopes=np.zeros(0, np.uint8),
            item_names=pl.Series("item", data.item_names.gather(used).to_list(), pl.String),
            clock=data.clock,
            levels=data.levels,
            summary=summary,
            hierarchy=data.hierarchy and data.hierarchy.take(used),
        )
        described = self.data_description or (replace(data, summary=summary).describe()[0],)
        return replace(
            self, data=outline, patterns=packed.with_items(items), data_description=described
        )

    def batches(self) -> Iterator[Self]:
        """The rows in order, in parts that are small enough to convert at once."""
        return (self[rows] for rows in batches(self.patterns))

    def to_polars(self, *, text: bool = False) -> pl.DataFrame:
        """A Polars frame. `pattern` holds lists of itemsets, or with `text`, `(a, b) -> c`."""
        from seqmine.results.frames import list_frame, text_frame

        return text_frame(self) if text else list_frame(self)

    def to_pandas(self, *, text: bool = False) -> "pd.DataFrame":
        """A pandas frame. `pattern` holds Python lists, or with `text`, `(a, b) -> c`."""
        from seqmine.results.frames import record_frame, text_frame

        pandas, _ = (import_extra(module, "pandas") for module in ("pandas", "pyarrow"))
        frame = text_frame(self) if text else record_frame(self)
        # Arrow would hand over arrays of arrays, which neither print nor compare as lists do.
        nested = [column for column in frame if column.dtype.is_nested()]
        table = frame.drop(column.name for column in nested).to_pandas()
        for column in nested:
            values = pandas.Series(column.to_list(), dtype=object)
            table.insert(frame.get_column_index(column.name), column.name, values)
        return table

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each row, as in JSON Lines."""
        return list(self)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save as .csv, .jsonl, .parquet, .xlsx, .spmf or .html: the whole file or nothing."""
        from seqmine.results.writers import write_patterns

        write_patterns(self, path)

    def plot(self) -> "Figure":
        """The report's main chart, as a Plotly figure."""
        from seqmine.results.report.charts import main_figure

        return main_figure(self)

    def _column(self, name: str) -> pl.Series:
        if name in self.measures.columns:
            return self.measures[name]
        if name == "length":
            return pl.Series(name, self.patterns.lengths, pl.Int64)
        values = pl.concat(batch.to_polars()[name] for batch in self.batches())
        return _pattern_column(values, self) if name == "pattern" else values

    def _numbered(self) -> pl.DataFrame:
        return self.to_polars().with_row_index(_POSITION)

    def _positions(self, key: Any) -> NDArray[np.int64]:
        if isinstance(key, pl.Series) and key.dtype == pl.Boolean:
            key = key.fill_null(False)
        elif isinstance(key, list) and key and isinstance(key[0], Row):
            if any(row.result is not self for row in key):
                raise SeqmineError("These rows come from another result. Index that one with them.")
            key = [row.position for row in key]
        if (chosen := np.asarray(key)).dtype.kind == "U":
            raise SeqmineError("A result keeps its columns. Choose some from to_polars().")
        return np.arange(len(self))[chosen if chosen.size else slice(0)]


class Row(dict[str, Any]):
    """A row of a result. It knows the limits that it was mined with, for `explain` and `match`."""

    def __init__(self, values: dict[str, Any], result: Patterns, position: int) -> None:
        super().__init__(values)
        self.result, self.position = result, position

    def __reduce__(self) -> tuple[Any, ...]:
        return Row, (dict(self), self.alone(), 0)

    def alone(self) -> Patterns:
        return self.result[self.position : self.position + 1]


class PatternColumn(pl.Series):
    """A result's `pattern` column. Like a `Row`, it and its selections know their limits."""

    result: Patterns | None = None

    def sort(self, *, in_place: bool = False, **order: Any) -> Any:
        if in_place:
            raise SeqmineError("A result's column cannot change. Keep what sort() returns.")
        order.pop("multithreaded", None)
        return self.gather(self.arg_sort(**order))

    def unique(self, **_order: Any) -> Any:
        return self.gather(self.arg_unique())

    def _select(self, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        if self.result is None:
            return method(self, *args, **keywords)
        rows = method(pl.int_range(len(self), eager=True), *args, **keywords)
        values = pl.Series.__getitem__(self, rows)
        return values if isinstance(rows, int) else _pattern_column(values, self.result[rows])


for _name in (
    *("__getitem__", "filter", "gather", "gather_every", "head", "limit", "reverse", "sample"),
    *("shuffle", "slice", "tail"),
):
    setattr(PatternColumn, _name, partialmethod(PatternColumn._select, getattr(pl.Series, _name)))


def _pattern_column(values: pl.Series, result: Patterns) -> PatternColumn:
    column = PatternColumn(values.name, values)
    column.result = result
    return column


class _WithPartial(BaseException):
    """A run that ends early raises, so that no partial result passes for a complete one."""

    def __init__(self, message: str, partial: Patterns) -> None:
        super().__init__(message)
        self.partial = partial

    def __reduce__(self) -> tuple[type, tuple[str, Patterns]]:
        return type(self), (self.args[0], self.partial)


class SearchStopped(_WithPartial, SeqmineError):
    """The run reached `timeout`, `max_patterns` or a limit. `partial` holds what it found."""


class SearchInterrupted(_WithPartial, KeyboardInterrupt):
    """Ctrl-C ended the run. `partial` holds what it found."""
