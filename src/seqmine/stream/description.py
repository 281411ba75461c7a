"""What a stream says about its command, table and report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from seqmine.core.messages import counted
from seqmine.miners import significant
from seqmine.miners.comparison.groups import CHECKS
from seqmine.miners.comparison.summary import positive_text, rival_column, rival_text
from seqmine.results.description import Column, Report, Unit
from seqmine.results.formatting import column_texts
from seqmine.results.frames import readable_frame
from seqmine.results.patterns import Patterns
from seqmine.results.report.charts import heat_chart
from seqmine.results.report.drawing import BLUE, GREY, ORANGE, Chart, axis, first_of, whole_steps
from seqmine.results.report.words import FINDINGS, Words, percent
from seqmine.stream.options import StreamOptions

# The values of the `change` column.
NEW, KEPT, FLIPPED, GONE = "new", "kept", "flipped", "gone"
_CHART_PATTERNS, _CHART_COLUMNS = 12, 60
_IS_FOUND = pl.col("change") != GONE
_IS_SOUND = pl.all_horizontal(pl.col(CHECKS).fill_null(True))


def tested_windows(found: Patterns) -> pl.DataFrame:
    if found.windows is not None:
        return found.windows
    names = [name for name in found.measures.columns if MINER.column(name).leading]
    return found.measures.select(names).unique("window", maintain_order=True)


def _tested(found: Patterns) -> str:
    count = counted(len(tested_windows(found)), "window")
    return f"Tested {count} of {found.data.summary.source_name}."


def _tables(found: Patterns) -> dict[str, pl.DataFrame]:
    rows = found.measures.filter(_IS_FOUND)
    counts = rows.group_by("window").agg(pl.len().alias("findings"))
    windows = tested_windows(found).join(counts, "window", "left", maintain_order="left")
    return {"window": windows.with_columns(pl.col("findings").fill_null(0))}


def _window_title(found: Patterns) -> str | None:
    if len(windows := tested_windows(found)) != 1:
        return None
    window, first, last, level = (
        one[0] for one in column_texts(windows[:, :4], MINER.column).values()
    )
    title = f"Window {window}: sequences {first} to {last}, tested at level {level}"
    if scope := found.stats.thresholds.get("scope"):
        title += f" (scope: {scope})"
    if "first_time" in windows.columns:
        title += ", from {} to {}".format(*_time_texts(windows, "1s"))
    return title


def _time_texts(windows: pl.DataFrame, unit: str) -> list[str]:
    """Every window's first time, and then every window's last."""
    times = pl.concat([windows["first_time"], windows["last_time"]]).alias("last_time")
    times = times.dt.truncate(unit) if times.dtype.is_temporal() else times
    return column_texts(times.to_frame(), MINER.column)["last_time"]


def _ends(found: Patterns) -> dict[int, tuple[str, str]]:
    """When each window begins and ends, as finely as it takes to tell them apart."""
    windows = tested_windows(found)
    if "first_time" not in windows.columns:
        return {number: (f"window {number}",) * 2 for number in windows["window"]}
    starts = windows["first_time"]
    is_daily = starts.dtype.is_temporal() and starts.dt.date().is_unique().all()
    texts = _time_texts(windows, "1d" if is_daily else "1m")
    return dict(
        zip(windows["window"], zip(texts, texts[len(windows) :], strict=False), strict=True)
    )


def _histories(found: Patterns) -> list[pl.DataFrame]:
    """Each pattern's rows that hold like for like. Those with most evidence in all come first."""
    rows = readable_frame(found).with_columns(found.measures.select(CHECKS)).with_row_index("row")
    evidence = pl.col("log10_p").sum().over("pattern")
    rows = rows.filter(_IS_FOUND, _IS_SOUND).sort(evidence, "pattern", "window")
    return rows.partition_by("pattern", maintain_order=True)


def _findings(found: Patterns, words: Words) -> Iterator[str]:
    ends, histories = _ends(found), _histories(found)
    if found.measures.filter(_IS_FOUND).is_empty():
        yield "These patterns were found in the window before, and have gone."
    elif not histories:
        yield "No pattern holds like for like: length or the calendar may explain each."
    for rows in histories[:FINDINGS]:
        last = found[rows["row"][-1]]
        start, end = ends[rows["window"][0]][0], ends[last["window"]][1]
        when = f"from {start} to {end}" if start != end else f"at {start}"
        yield (
            f"Found in {len(rows):,} of {counted(len(ends), 'window')}, {when}: "
            f"{words.row(last)}. In "
            f"{'that window' if len(rows) == 1 else 'the last of those'}, "
            f"{percent(last['rate_with'])} of the {words.count(last['support'])} with it had "
            f"{positive_text(found, words)}, {rival_text(found, last, words)}."
        )


def patterns_by_window(found: Patterns) -> Chart | None:
    if not (histories := _histories(found)):
        return None
    ends, shown = _ends(found), histories[:_CHART_PATTERNS]
    size = math.ceil(len(ends) / _CHART_COLUMNS)
    columns = {window: place // size for place, window in enumerate(ends)}
    starts = [start for start, _ in ends.values()][::size]
    values: list[list[float | None]] = [[0.0] * len(starts) for _ in shown]
    texts = [["not found"] * len(starts) for _ in shown]
    rival = rival_column(found)
    for strip, rows in enumerate(shown):
        for window, rate, others in rows.select("window", "rate_with", rival).rows():
            values[strip][columns[window]] = rate - (others or 0)
            texts[strip][columns[window]] = (
                f"{percent(rate)} with it, {percent(others or 0)} {rival.removeprefix('rate_')}"
            )
    return heat_chart(
        "Patterns by window",
        f"Blue: sequences with the pattern more often had {positive_text(found, Words(found.data))}"
        ". Orange: less often. Darker is a wider gap, and grey is no finding."
        + f" A cell shows the last finding in {size:,} windows." * (size > 1)
        + first_of(len(shown), len(histories)),
        [rows["pattern"][0] for rows in shown],
        starts,
        values,
        texts,
        "when the window begins" * ("first_time" in found.measures.columns),
    )


def changes_by_window(found: Patterns) -> Chart:
    ends, traces = _ends(found), []
    for change, colour in {KEPT: GREY, NEW: BLUE, FLIPPED: "#7b3294", GONE: ORANGE}.items():
        if len(counts := found.measures.filter(change=change).group_by("window").len()):
            windows, sign = counts["window"].to_list(), -1 if change == GONE else 1
            bars: dict[str, Any] = {"type": "bar", "name": change, "marker": {"color": colour}}
            bars["hovertext"] = [" to ".join(dict.fromkeys(ends[one])) for one in windows]
            traces.append(bars | {"x": windows, "y": [sign * count for count in counts["len"]]})
    ticks = list(ends)[:: math.ceil(len(ends) / 8)]
    along = axis(tickvals=ticks, ticktext=[ends[one][0] for one in ticks], zeroline=False)
    return Chart(
        "Findings by window",
        "Patterns above the line were found in that window. Those below it have gone since the "
        "window before.",
        traces,
        {
            "xaxis": along | {"range": [min(ends) - 0.5, max(ends) + 0.5]},
            "yaxis": axis("patterns", dtick=whole_steps([0, *found["window"].unique_counts()])),
            "barmode": "relative",
            "showlegend": True,
            "height": 300,
        },
    )


MINER = replace(
    significant.MINER,
    name="stream",
    example="log.csv --label churned --window 500",
    options=StreamOptions,
    columns={
        "window": Column("The window's number.", Unit.IDENTIFIER, leading=True),
        "first_sequence": Column("The window's first sequence.", Unit.IDENTIFIER, leading=True),
        "last_sequence": Column("The window's last sequence.", Unit.IDENTIFIER, leading=True),
        "level": Column(
            "The highest adjusted p-value that passes.", Unit.PROBABILITY, leading=True
        ),
        "first_time": Column("The window's earliest event.", Unit.IDENTIFIER, leading=True),
        "last_time": Column("The window's latest event.", Unit.IDENTIFIER, leading=True),
        **significant.MINER.columns,
        "change": Column("Whether it is new, kept, flipped or gone since the window before."),
        "scope": Column("Whether alpha holds for the stream or for each window.", hidden=True),
        "findings": Column("The number of patterns that passed in the window."),
    },
    report=Report(
        "Significant patterns by window",
        (patterns_by_window, changes_by_window),
        _tested,
        _findings,
        columns_first=("window", "change", "rate_with", "rate_without", "rate_expected"),
        tables=_tables,
    ),
    table_title=_window_title,
)
