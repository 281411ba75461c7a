"""`read`: any file, table or nested lists as `Sequences`.

What only tables or partitions need is imported where it is used, to keep a small search quick.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Unpack

import polars as pl

from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.declare import declared, with_options
from seqmine.core.options.partitions import PartitionOptions
from seqmine.core.options.reading import TABLE_PANELS, ReadOptions, given_names
from seqmine.core.progress import progress_bar
from seqmine.core.store import Attribute, Sequences
from seqmine.io.assembly import assembled
from seqmine.io.loading import load
from seqmine.io.lookup import find_attribute
from seqmine.io.mappings import with_mapped_groups
from seqmine.io.partitions import in_partitions, large_source
from seqmine.io.paths import FilePath, expand_home, paths_of
from seqmine.io.table import RawTable, SequenceFile
from seqmine.io.values.exact import Exact, product

if TYPE_CHECKING:
    from seqmine.io.partitions.sources import Large


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = FilePath | pl.DataFrame | pl.LazyFrame | ArrowTable | Iterable[Any]
Started: TypeAlias = "RawTable | SequenceFile | Large | None"

_ITEM_FILE_OPTIONS = ("values_encoding", "decimal")
# The options that need columns: those under some headings of the help, with exceptions.
_TABLE_OPTIONS = {
    *(name for name, (_, one) in declared(ReadOptions).items() if one.panel in TABLE_PANELS),
    *("time_zone", "date_format", "missing", "separator", "decimal"),
} - {"attributes", "label", "entity", "profits", "returns", "one_sequence"}


@with_options(ReadOptions)
def read(source: Source, **options: Unpack[ReadOptions]) -> Sequences:
    """Read an event table, a sequence file or nested lists.

    `source` is a path, a pattern such as "logs/*.csv", a list of paths, a folder of Parquet parts,
    "-" for standard input, a Polars, pandas or Arrow table, or lists such as
    `[["a", "b"], ["c"]]`. Columns named sequence, time, item, utility, quantity or price are used
    without being named.

    Returns:
        `Sequences`, which every miner takes. Their `describe()` says what was read and left out.

    >>> import seqmine
    >>> log = {"user": [1, 1, 2], "page": ["a", "b", "a"]}
    >>> seqmine.read(log, sequence="user", item="page").describe()[0]
    'Read 2 sequences, 3 events and 2 items from the table.'
    """
    return read_loaded(source, load_or_start(source, options), options)


def as_sequences(data: Sequences | Source) -> Sequences:
    """The store as searches take it, with the groups of any hierarchy among its events."""
    return read_for(data, {}).with_groups()


def read_for(source: Sequences | Source, run: Mapping[str, Any], **reading: Any) -> Sequences:
    """The sequences, held where a miner's options say. `reading` applies if they are not read."""
    if isinstance(source, Sequences):
        return in_partitions(source, run)
    reading |= {name: run.get(name) for name in declared(PartitionOptions)}
    with progress_bar(run.get("progress", False)):
        return read(source, **reading)


def load_or_start(source: Source, options: ReadOptions) -> Started:
    """As `load`, unless the source goes into partitions."""
    return large_source(source, options) or load(source, options)


def table_of(loaded: Started) -> RawTable | None:
    """The table, or the first rows of a large one."""
    if loaded is None or isinstance(loaded, SequenceFile):
        return None
    return loaded if isinstance(loaded, RawTable) else loaded.head


def refuse_reading_options(options: Mapping[str, Any]) -> None:
    """For a function that was given `Sequences` in place of a source."""
    for name in _given(options):
        raise SeqmineError(f"These sequences are already read. Give {name} to read.")


def _given(options: Mapping[str, Any]) -> list[str]:
    """The reading options that are not at their defaults."""
    usual = {name: one.default for name, (_, one) in declared(ReadOptions).items()}
    given = (name for name in usual if options.get(name) is not None)
    return [name for name in given if usual[name] is None or options[name] != usual[name]]


def read_loaded(source: Source, loaded: Started, options: ReadOptions) -> Sequences:
    """The rest of `read`, for a caller that also needs what `load` gave."""
    data = with_mapped_groups(in_partitions(_sequences(source, loaded, options), options), options)
    inputs = (source, options.get("profits"), *(options.get("join") or ()))
    paths = [path for one in inputs for path in paths_of(one)]
    summary = replace(
        data.summary,
        has_profits=options.get("profits") is not None,
        files=tuple(expand_home(path).absolute() for path in paths),
        item_file_options={name: options.get(name) for name in _ITEM_FILE_OPTIONS}
        | {"item": data.summary.columns.get("item", ("item",))[0]},
    )
    return replace(data, summary=summary)


def _sequences(source: Source, loaded: Started, options: ReadOptions) -> Sequences:
    if loaded is None:
        from seqmine.io.nested import read_nested

        return with_options_applied(read_nested(source), options)
    if isinstance(loaded, SequenceFile):
        from seqmine.io.formats.spmf import read_sequence_file

        return with_options_applied(read_sequence_file(loaded), options)
    large = None if isinstance(loaded, RawTable) else loaded
    if (head := table_of(loaded)) is None:
        from seqmine.io.partitions.pieces import read_sequence_files

        assert large
        return read_sequence_files(large, partial(with_options_applied, options=options))
    return _read_table(head, large, options)


def _read_table(head: RawTable, large: "Large | None", options: ReadOptions) -> Sequences:
    from seqmine.io.events.build import read_events
    from seqmine.io.events.rows import no_events, usable_rows
    from seqmine.io.prepare import prepared

    given, (table, options) = options, prepared(head, options)
    rows = usable_rows(table, options)
    if options.get("missing") is None:
        rows.check_filled_down()
    if large:
        from seqmine.io.partitions.tables import read_in_partitions

        return read_in_partitions(large, given, rows, options)
    data = read_events(rows, options)
    if not len(data):
        raise no_events(rows)
    return data


def with_options_applied(data: Sequences, options: ReadOptions) -> Sequences:
    """Apply the options that mean something where there are no columns, and refuse the rest."""
    for keyword in _given(options):
        is_verbatim = keyword == "missing" and given_names(options, keyword) == ("",)
        if keyword in _TABLE_OPTIONS and not is_verbatim:
            raise SeqmineError(
                option(keyword),
                f" is for event tables, but there are no columns in {data.summary.source}.",
            )
    label = next(iter(_attributes(data, options, "label")), None)
    entity = next(iter(_attributes(data, options, "entity")), None)
    others = tuple(one for one in data.attributes if one is not label and one is not entity)
    chosen = _attributes(data, options, "attributes")
    data = replace(data, attributes=chosen or others, label=label, entity=entity)
    if (profits := options.get("profits")) is None:
        return data
    from seqmine.io.item_values import read_profits

    prices = read_profits(profits, data.item_names, options)
    quantities = Exact.scaled(data.event_utilities(), data.utility_scale)
    return assembled(data, product(quantities, prices.take(data.items)))


def _attributes(data: Sequences, options: ReadOptions, keyword: str) -> tuple[Attribute, ...]:
    return tuple(_attribute(data, keyword, name) for name in given_names(options, keyword))


def _attribute(data: Sequences, keyword: str, name: str) -> Attribute:
    if attribute := find_attribute(data.attributes, name):
        return attribute
    names = ", ".join(attribute.name for attribute in data.attributes)
    problem = (
        f"There is no attribute {name!r} for " + option(keyword) + f" in {data.summary.source}. "
    )
    advice = f"The attributes are: {names}." if names else "Use an event table with such a column."
    raise MissingColumn(problem + advice)
