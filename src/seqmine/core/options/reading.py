"""Options that say how a file or table becomes sequences."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import pairwise
from os import PathLike
from typing import Annotated, Any, Literal, TypeAlias

from seqmine.core.errors import SeqmineError
from seqmine.core.options.amounts import Duration, duration_seconds, non_negative, number
from seqmine.core.options.declare import Check, Option, Panel, names
from seqmine.core.options.partitions import PartitionOptions

COLUMNS = Panel("Columns").ranked(-1)
PREPARING = Panel("Preparing the table").ranked(34)
SHAPING = Panel("Shaping the sequences").ranked(36)
TABLE_PANELS = (COLUMNS, PREPARING, SHAPING)
FILES = Panel("Reading files").ranked(40)
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}
_NUMERIC_FORMATS = ("epoch-s", "epoch-ms", "epoch-us", "excel", "number")

InputFormat: TypeAlias = Literal[
    "csv", "tsv", "parquet", "excel", "jsonl", "xes", "spmf", "tokens", "baskets", "cspade"
]
TimeUnit: TypeAlias = Literal["second", "minute", "hour", "day", "week", "month", "quarter", "year"]
Names: TypeAlias = str | Sequence[str] | None
Time: TypeAlias = str | date | float | None
ItemValues: TypeAlias = str | PathLike[str] | Mapping[Any, Any]


class ImplicitDefault(str):
    """An option's default, which an input format may override, unlike the same value if passed."""


def _one_name(value: Any, flag: str) -> str:
    given = names(value, flag)
    if len(given) != 1:
        raise SeqmineError(flag, f" takes one name, not {value!r}.")
    return given[0]


def _separator(value: Any, flag: str) -> str:
    character = _divider(value, flag)
    if not character or set(character) & set('"\r\n\0'):
        raise SeqmineError(flag, f" must be a mark such as ';', or tab, not {value!r}.")
    return character


def _encoding(value: Any, flag: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise SeqmineError(
            flag, f" must be an encoding such as utf-8, cp1252 or utf-16, not {value!r}."
        ) from None
    return str(value)


def _date_format(value: Any, flag: str) -> str:
    spelling = _one_name(value, flag)
    if "%" not in spelling and spelling not in _NUMERIC_FORMATS:
        raise SeqmineError(
            flag,
            f" takes % codes, as in '%Y/%m/%d %H:%M:%S' for 2024/01/31 17:05:00, "
            f"or one of {', '.join(_NUMERIC_FORMATS)}; not {value!r}.",
        )
    return spelling


def _time_zone(value: Any, flag: str) -> str:
    import polars as pl  # whose own list of zones is the one that counts

    with suppress(pl.exceptions.PolarsError):
        zoned = pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(str(value))
        if zone := getattr(zoned.dtype, "time_zone", None):
            return str(zone)
    raise SeqmineError(flag, f" must be a zone such as UTC or Europe/Paris, not {value!r}.")


def _items(value: Any, flag: str) -> str | tuple[str, ...]:
    given = names(value, flag)
    return given[0] if len(given) == 1 else given


def numbers_rows(table: Any) -> bool:
    """Whether a pandas object's index may be just the rows' numbers, which would pass for ids."""
    return table.index.names == [None] and table.index.dtype.kind in "iu"


def mapping_of(value: Any, flag: str) -> dict[Any, Any]:
    """A mapping, or a pandas Series or frame that is indexed by id."""
    if hasattr(value, "iloc"):
        if numbers_rows(value):
            raise SeqmineError(
                flag,
                " has an index of unnamed numbers, which may count rows. Give a column's name, or "
                "index it by id with set_index, or with rename_axis if these are the ids.",
            )
        by_id = value.groupby(level=list(range(value.index.nlevels)), observed=True, sort=False)
        if (by_id.nunique() > 1).to_numpy().any():
            raise SeqmineError(flag, " has an id twice, with different values.")
        value = by_id.first()
    return dict(value.items())


def or_mapping(check: Check) -> Check:
    return lambda value, flag: (mapping_of if hasattr(value, "items") else check)(value, flag)


def _tables(value: Any, flag: str) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _conditions(value: Any, flag: str) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        listed = {
            name: list(one) if isinstance(one, Iterable) and not isinstance(one, str) else [one]
            for name, one in value.items()
        }
        for name in (name for name, values in listed.items() if not values):
            raise SeqmineError(flag, f" lists no value for {name!r}, so no row could match.")
        value = [f"{k}={'' if v is None else v}" for k, values in listed.items() for v in values]
    for text in (given := names(value, flag)):
        if not re.match(r"[^=]*[^=<>]=", text):
            raise SeqmineError(flag, f" takes COL=VALUE or COL!=VALUE, not {text!r}.")
    return given


def _bins(value: Any, flag: str) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        value = [f"{name}={','.join(names(edges, flag))}" for name, edges in value.items()]
    bins = []
    for text in names(value, flag):
        name, _, listed = text.rpartition("=")
        edges = [edge.strip() for edge in listed.split(",")]
        expected = "a column and rising numbers, as in CRP=10,100"
        if not name or any(a >= b for a, b in pairwise(number(e, flag, expected) for e in edges)):
            raise SeqmineError(flag, f" must be {expected}, not {text!r}.")
        bins.append(f"{name}={','.join(edges)}")
    return tuple(bins)


def _pause(value: Any, flag: str) -> Any:
    if duration_seconds(value, flag) is None:
        non_negative(value, flag, "a duration such as 30min, or a number")
    return value


def _divider(value: Any, flag: str) -> str:
    return _SPELLED.get(str(value), str(value))


def condition_parts(text: str) -> tuple[str, bool, str]:
    """The column, whether it must differ, and the value."""
    name, _, value = text.partition("=")
    return name.removesuffix("!").strip(), name.endswith("!"), value.removeprefix("=").strip()


def given_names(options: Mapping[str, Any], keyword: str) -> tuple[str, ...]:
    """An option's one name or several. A mapping from ids names no column."""
    value = options.get(keyword)
    return () if value is None or isinstance(value, Mapping) else names(value, keyword)


def _stripped(value: Any, flag: str) -> str:
    return str(value).strip()


_column = partial(Option, metavar="COL", check=_one_name, panel=COLUMNS)
_columns = partial(_column, check=names, repeatable=True)
_step = partial(Option, panel=PREPARING)
_steps = partial(_step, repeatable=True)
_shape = partial(Option, panel=SHAPING)
_file = partial(Option, panel=FILES)


class ReadOptions(PartitionOptions, total=False):
    sequence: Annotated[Names, _columns("Whose event it is. Repeat it for a composite key.")]
    item: Annotated[
        Names, _columns("What happened. Repeat it to join columns: operate:start.", check=_items)
    ]
    time: Annotated[
        Names,
        _columns("When it happened: numbers or dates. Repeat it for a date in several columns."),
    ]
    quantity: Annotated[str | None, _column("Units in each row. A negative one is a return.")]
    price: Annotated[str | None, _column("The value of one unit.")]
    utility: Annotated[str | None, _column("Each row's value, in place of a price.")]
    attributes: Annotated[
        Names | Mapping[Any, Any],
        _columns("An attribute with one value for each sequence.", check=or_mapping(names)),
    ]
    label: Annotated[
        str | Mapping[Any, Any] | None,
        _column("Each sequence's group.", check=or_mapping(_one_name)),
    ]
    entity: Annotated[
        str | Mapping[Any, Any] | None,
        _column(
            "Each sequence's user, if users have several. Tests then count users.",
            check=or_mapping(_one_name),
        ),
    ]
    join: Annotated[
        Any,
        _steps(
            "Add a side table's columns, by the column that both have. Repeat it for several.",
            "FILE",
            check=_tables,
            names_file=True,
        ),
    ]
    where: Annotated[
        Names | Mapping[str, Any],
        _steps(
            "Keep the rows with this value, or with != those without.",
            "COL=VALUE",
            check=_conditions,
        ),
    ]
    since: Annotated[
        Time, _step("Keep the rows from this time on, such as 2024-03-01.", "TIME", check=_stripped)
    ]
    until: Annotated[
        Time, _step("Keep the rows up to and including this time or day.", "TIME", check=_stripped)
    ]
    bin: Annotated[
        Names | Mapping[str, Sequence[float]],
        _steps("Turn a column's numbers into ranges, cut at these.", "COL=10,100", check=_bins),
    ]
    split: Annotated[
        str | None, _step("What divides the items in one cell, such as ','.", "SEP", check=_divider)
    ]
    path: Annotated[
        str | None,
        _step(
            "A column of whole sequences, or FIRST..LAST of a wide table.", "COL", check=_one_name
        ),
    ]
    fill_down: Annotated[
        Names, _columns("Fill a column's blanks from the row above.", panel=PREPARING)
    ]
    session_gap: Annotated[
        Duration | None,
        _shape("Start a new sequence after a longer pause, such as 30min.", "TIME", check=_pause),
    ]
    time_unit: Annotated[
        TimeUnit | None,
        _shape(
            "Round times down to a second, minute, hour, day, week, month, quarter or year.", "UNIT"
        ),
    ]
    then_by: Annotated[Names, _columns("Order events with equal times into steps.", panel=SHAPING)]
    ties: Annotated[
        Literal["together", "file-order"],
        _shape(
            "Whether equal times form one itemset, or stay separate steps, as they do in XES "
            "unless this is given.",
            default=ImplicitDefault("together"),
        ),
    ]
    one_sequence: Annotated[
        bool, _shape("Read a log with no id column as one sequence.", default=False)
    ]
    hierarchy: Annotated[
        Names,
        _columns("Each item's group, nearest first: category, then department.", panel=SHAPING),
    ]
    levels: Annotated[
        Names, _columns("Nesting, outermost first, such as day and then visit.", panel=SHAPING)
    ]
    profits: Annotated[
        ItemValues | None,
        _shape("A table of each item's profit per unit.", "FILE", names_file=True),
    ]
    returns: Annotated[
        Literal["net", "keep", "drop"],
        _shape(
            "Whether a return cancels the latest purchases, stays as an event, or is left out.",
            default="net",
        ),
    ]
    input_format: Annotated[
        InputFormat | None,
        _file(
            "csv, tsv, parquet, excel, jsonl, xes or spmf; or for lines of items, tokens (a "
            "sequence on each), baskets (a basket on each) or cspade.",
            "FORMAT",
        ),
    ]
    separator: Annotated[
        str | None,
        _file("What divides the fields or tokens, such as ';' or tab.", "CHAR", check=_separator),
    ]
    decimal: Annotated[
        Literal["point", "comma"] | None,
        _file("The decimal mark, where 1,234 could be read both ways."),
    ]
    date_format: Annotated[
        str | None,
        _file(
            "How dates are spelled, such as %d/%m/%Y. Or epoch-s, epoch-ms, excel or number.",
            "FORMAT",
            check=_date_format,
        ),
    ]
    time_zone: Annotated[
        str | None,
        _file(
            "The zone of times that name none, and of --time-unit's days.", "ZONE", check=_time_zone
        ),
    ]
    missing: Annotated[
        Names,
        _columns(
            "Text that marks a missing value, such as NA. Repeat it for several.",
            metavar="TEXT",
            panel=FILES,
        ),
    ]
    encoding: Annotated[
        str | None,
        _file("The text encoding, if not UTF-8, such as cp1252.", "NAME", check=_encoding),
    ]
    values_encoding: Annotated[
        str | None,
        _file("The encoding of --join, --profits or --weights.", "NAME", check=_encoding),
    ]
    sheet: Annotated[
        str | int | None,
        _file("The Excel sheet: its name, or its number from 1.", "NAME", check=_one_name),
    ]


class ConvertOptions(ReadOptions, total=False):
    plain: Annotated[
        bool,
        Option(
            "Write only the items and their order, as most of SPMF's algorithms expect.",
            default=False,
        ),
    ]
    plain_utility: Annotated[
        bool,
        Option(
            "Write the items, their order and whole utilities, as SPMF's utility miners expect.",
            default=False,
        ),
    ]
