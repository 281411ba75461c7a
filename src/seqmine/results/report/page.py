"""The report: one HTML file that needs no network."""

import html
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import jinja2
import numpy as np
import polars as pl
from plotly.offline import get_plotlyjs

from seqmine.core.messages import as_typed, counted, option
from seqmine.core.options.declare import declared
from seqmine.core.store import Sequences
from seqmine.io.atomic import atomic_output
from seqmine.results.description import Column, ColumnOf
from seqmine.results.formatting import column_texts
from seqmine.results.frames import RULE_COLUMN, captions, labelled, readable_frame, text_frame
from seqmine.results.patterns import Patterns
from seqmine.results.report.charts import charts
from seqmine.results.report.drawing import ROW_PITCH, Chart, heading, shortened
from seqmine.results.report.words import Words, commonest, without_folders
from seqmine.results.safe import visible
from seqmine.results.stats import PARTIAL_NOTICE

# A page stays quick up to this many rows in a table, and items in their patterns.
MAX_ROWS, MAX_ITEMS = 5_000, 100_000
_LONG_TEXT = 20
_RULE_MEANING = (
    "What comes first (the antecedent), and after =>, the step that follows (the consequent). "
    "a -> b is a, and later b; (a, b) is both at once."
)


class ListedColumn(NamedTuple):
    name: str
    meaning: str
    kind: str
    cells: list[str]
    # The page sorts by these, so that it never has to parse a formatted number. A blank is 0.
    ranks: list[int]


@dataclass(frozen=True)
class Listing:
    noun: str
    total: int
    columns: list[ListedColumn]
    # For rules: each one's antecedent and consequent, to be searched apart.
    sides: list[tuple[str, str]] | None = None


@dataclass(frozen=True)
class Part:
    """What stands under one heading, in the order of the page."""

    title: str
    warning: str = ""
    findings: Sequence[str] = ()
    lines: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    listings: Sequence[Listing] = ()
    code: Sequence[str] = ()
    notes: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)


def write_report(
    results: Mapping[str, Patterns], path: str | os.PathLike[str], title: str = "Patterns"
) -> None:
    """Save several results in one report, each under its heading."""
    parts = [_part(name, result) for name, result in results.items()]
    about = {result.data.summary.source: _data_line(result) for result in [*results.values()][::-1]}
    with atomic_output(path) as temporary:
        temporary.write_bytes(page(title, parts, " ".join(about.values())).encode())


def result_page(result: Patterns) -> str:
    return page(result.miner.report.title, [_part("", result)], _data_line(result))


def frame_page(frame: pl.DataFrame, title: str, column_of: ColumnOf) -> str:
    listings = [listing_of(frame, column_of)]
    return page(title, [Part("", lines=["No rows."] * frame.is_empty(), listings=listings)])


def page(title: str, parts: Sequence[Part], about: str = "") -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("seqmine.results.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {one.__name__: one for one in (counted, visible, with_arrows, shortened)}
    return templates.get_template("report.html").render(
        title=title,
        parts=parts,
        about=about,
        row_pitch=ROW_PITCH,
        plotly=get_plotlyjs() if any(part.charts for part in parts) else "",
    )


def listing_of(frame: pl.DataFrame, column_of: ColumnOf, noun: str = "row") -> Listing:
    rows, columns = frame.head(MAX_ROWS), []
    by_name = column_texts(rows, column_of)
    by_name.pop("log10_p", None)  # the p-value's column shows it, and sorts by it
    for name, texts in by_name.items():
        values = rows["log10_p" if name == "p_value" and "log10_p" in rows.columns else name]
        if any(texts):
            meaning, kind = column_of(name).meaning, _kind(values, texts)
            columns.append(ListedColumn(heading(name), meaning, kind, texts, _ranks(values)))
    return Listing(noun, len(frame), columns)


def with_arrows(text: str) -> str:
    """The text, escaped, with arrows that stand out and do not break across lines."""
    return re.sub(r" ([-=]&gt;) ", r' <span class="arrow">\1</span> ', html.escape(text))


def _kind(values: pl.Series, cells: list[str]) -> str:
    if values.dtype.is_numeric() or values.dtype == pl.Duration:
        return "number"
    if values.dtype == pl.Boolean:
        return "mark"
    is_long = not values.dtype.is_temporal() and max(map(len, cells)) > _LONG_TEXT
    return "text long" if is_long else "text"


def _ranks(values: pl.Series) -> list[int]:
    if values.dtype.is_nested():
        values = pl.Series(map(str, values.to_list()))
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        # With numbers padded, id 9 comes before id 10.
        texts = values.cast(pl.String).replace("", None).str.to_lowercase()
        values = texts.str.replace_all(r"\d+", "0" * 23 + "${0}").str.replace_all(
            r"0*(\d{24})", "$1"
        )
    return values.rank("dense").fill_null(0).to_list()


def _data_line(result: Patterns) -> str:
    about, data = result.miner.report.about, result.data
    line = about(result) if about else (result.data_description or data.describe())[0]
    return Words(data).own(without_folders(line, data))


def _reading_notes(data: Sequences) -> list[str]:
    columns = data.summary.columns.items()
    roles = "; ".join(f"{role}: {', '.join(names)}" for role, names in columns if names != (role,))
    return [*data.describe()[1:], *[f"Columns ({roles})."] * bool(roles)]


def _part(title: str, result: Patterns) -> Part:
    miner, stats, words = result.miner, result.stats, Words(result.data)
    report = miner.report
    notes = [
        without_folders(as_typed(note), result.data)
        for note in (*stats.notes, *_reading_notes(result.data))
    ]
    if len(result):
        findings = list((report.findings or commonest)(labelled(result), words))
        soundness = miner.soundness(result)
        result = result[soundness.sound] if soundness else result
        lines = [f"The table lists {counted(len(result), miner.noun)}."] * bool(len(result))
        if soundness:
            lines.append(f"Not shown: {soundness.doubtful_text}. A .csv file would list them too.")
        lines += map(words.own, captions(result))
    else:
        # The run's notes end with its advice.
        findings, said = [f"No {miner.noun}s."], len(stats.notes)
        lines, notes = notes[:said], notes[said:]

    def column_of(name: str) -> Column:
        column = Column(_RULE_MEANING) if name == RULE_COLUMN else miner.column(name)
        made_of = f" It is {words.utility}, once for each {words.noun}."
        is_valued = name == "utility" and result.data.summary.utility is not None
        return replace(column, meaning=words.own(column.meaning) + made_of * is_valued)

    tables = report.tables(result) if report.tables else {}
    others = [listing_of(frame, column_of, noun) for noun, frame in tables.items()]
    return Part(
        title,
        warning="" if stats.complete else PARTIAL_NOTICE,
        findings=findings,
        lines=lines,
        charts=list(charts(result)),
        listings=[_listing(result, column_of), *others],
        notes=notes,
        settings=_settings(result),
    )


def _listing(result: Patterns, column_of: ColumnOf) -> Listing:
    """The pattern and its measure come first, since a phone shows no more."""
    fitting = np.searchsorted(np.cumsum(result.patterns.lengths[:MAX_ROWS]), MAX_ITEMS, "right")
    rows, miner = result[: int(fitting)], result.miner
    frame = readable_frame(rows)
    first = (RULE_COLUMN, "pattern", result.stats.measure, *miner.report.columns_first)
    rest = [name for name in frame.columns if not miner.column(name).leading and name != "length"]
    order = [name for name in dict.fromkeys([*first, *rest, "length"]) if name in frame.columns]
    listing = listing_of(frame.select(order), column_of, miner.noun)
    sides = text_frame(labelled(rows))["antecedent", "consequent"] if miner.finds_rules else None
    return replace(listing, total=len(result), sides=None if sides is None else sides.rows())


def _settings(result: Patterns) -> dict[str, str]:
    typed = {name: as_typed(option(name)) for name in declared(result.miner.options)}
    return {
        typed.get(name, heading(name)): without_folders(text, result.data)
        for name, value in result.stats.thresholds.items()
        if (text := _setting(value))
    }


def _setting(value: Any) -> str:
    """A setting as text, or nothing when it is off."""
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case int():
            return f"{value:,}"
        case float() | Fraction():
            return f"{float(value):,.10g}"
        case list() | tuple():
            return ", ".join(map(_setting, value))
        case _:
            return str(value)
