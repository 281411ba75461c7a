"""What a miner says about itself. Its command, table, report and features are built from this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import polars as pl

    from seqmine.results.patterns import Patterns
    from seqmine.results.report.drawing import Chart
    from seqmine.results.report.words import Words


class Unit(Enum):
    NUMBER = auto()
    COUNT = auto()  # shown whole, even if it is an estimate
    SHARE = auto()
    PROBABILITY = auto()
    PERIOD = auto()
    IDENTIFIER = auto()


@dataclass(frozen=True)
class Column:
    meaning: str = ""
    unit: Unit = Unit.NUMBER
    # A table that is short of room drops the columns marked 1, then 2, and so on. It keeps 0.
    spare: int = 0
    # Files hold it, but tables and reports leave it out.
    hidden: bool = False
    # It comes before the pattern.
    leading: bool = False
    # A line under the table when the column is shown, and one for when it has been dropped.
    caption: str = ""
    stand_in: str = ""


# Says what the column of a given name holds.
ColumnOf: TypeAlias = Callable[[str], Column]


def plain_column(_name: str) -> Column:
    return Column()


SHARED_COLUMNS = {
    "pattern": Column("The items in order. a -> b is a, and later b; (a, b) is both at once."),
    "length": Column("The number of items in the pattern.", spare=1),
    "support": Column("The number of sequences that hold the pattern."),
    "share": Column("The share of all sequences that hold the pattern.", Unit.SHARE, spare=3),
    "partial": Column("The run stopped early, so patterns may be missing.", hidden=True),
}


class Soundness(NamedTuple):
    """A result with doubtful rows. Summaries, tables and reports only count those."""

    sound: "pl.Series"  # whether each row is beyond doubt
    sound_text: str  # such as "7 patterns that hold like for like"
    doubtful_text: str  # such as "900 that length may explain"

    @property
    def text(self) -> str:
        return f"{self.sound_text}, and {self.doubtful_text}"


class Shortlist(NamedTuple):
    """The rows for a table with no room for all, where the first would be too much alike."""

    positions: Callable[["Patterns", int], "pl.Series"]
    text: str  # such as "the best of each order"


class Budget(NamedTuple):
    """How many candidates a miner can judge in a run with no threshold."""

    patterns: int
    matches: float = 1e9  # their supports' sum, for each million events past the first


# The usual charts are only named here, so that a run with no report loads no drawing code.
class Bars(NamedTuple):
    """The first rows, by the measure that ranks them."""


class Scatter(NamedTuple):
    x: str
    y: str


class Flows(NamedTuple):
    """The steps of the best patterns, from left to right."""


class Timeline(NamedTuple):
    """When the best patterns happen."""


class Report(NamedTuple):
    title: str
    # The main chart first. A function of the miner's own gives None if it has nothing to show.
    charts: tuple[Bars | Scatter | Flows | Timeline | Callable[["Patterns"], "Chart | None"], ...]
    # The first sentence about the data, where "Read N sequences" would be untrue.
    about: Callable[["Patterns"], str] | None = None
    # The plain sentences that open the report of a result with rows. They name no option, and
    # must hold for a result that has been filtered, sorted or parted from its log.
    findings: Callable[["Patterns", "Words"], Iterable[str]] | None = None
    # The columns that follow the pattern and its ranking measure in the table.
    columns_first: tuple[str, ...] = ()
    # More tables, by what one of their rows is.
    tables: Callable[["Patterns"], dict[str, "pl.DataFrame"]] | None = None


def _nothing(_found: "Patterns") -> None:
    return None


@dataclass(frozen=True)
class Miner:
    """A result carries this, so the functions in it must be ones that pickle can name."""

    name: str
    example: str  # what follows the command's name in its help
    options: type  # a TypedDict of `Option`s
    measure: str  # the column that ranks the rows
    report: Report
    # Its own columns, and any of `SHARED_COLUMNS` that mean something else here.
    columns: Mapping[str, Column] = field(default_factory=dict)
    # A run with none of these options gets default limits. The first is its least support.
    thresholds: tuple[str, ...] = ("min_support",)
    # Those limits shrink until the candidates fit. With None, its own pruning is enough.
    budget: Budget | None = None
    # With no length option either, it shows only patterns of two or more different items.
    selective: bool = False
    # Each row is a rule, whose consequent is its last step.
    finds_rules: bool = False
    # It compares groups, so scikit-learn's `y` is its `label`.
    takes_labels: bool = False
    # The reading options that have no meaning for it.
    ignores: tuple[str, ...] = ("attributes", "label")
    # From the command's reading options and its own, the reading options to use.
    reading: Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]] | None = None
    # A line above the table that stands for the leading columns, if there is one.
    table_title: Callable[["Patterns"], str | None] = _nothing
    # Which rows are doubtful, if any are.
    soundness: Callable[["Patterns"], Soundness | None] = _nothing
    shortlist: Shortlist | None = None

    @property
    def noun(self) -> str:
        return "rule" if self.finds_rules else "pattern"

    def column(self, name: str) -> Column:
        return self.columns.get(name) or SHARED_COLUMNS.get(name) or Column()

    def changing(self, *names: str, **changes: Any) -> "Miner":
        """The description of one run, in which these columns differ from the usual."""
        changed = {name: replace(self.column(name), **changes) for name in names}
        return replace(self, columns={**self.columns, **changed})
