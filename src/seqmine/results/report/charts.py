"""The charts of a result's rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.results.description import Bars, Flows, Scatter, Timeline, Unit
from seqmine.results.formatting import column_texts
from seqmine.results.frames import labelled, readable_frame
from seqmine.results.patterns import Patterns
from seqmine.results.report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    ROW_PITCH,
    Chart,
    axis,
    first_of,
    heading,
    label,
    whole_steps,
)
from seqmine.results.report.timeline import counts_over_time
from seqmine.results.report.words import Words, percent
from seqmine.results.stats import PARTIAL_NOTICE
from seqmine.statistics.intervals import wilson

BARS = 10
POINTS = 1_000
PATHS, STEPS = 20, 5
_ROWS_SEARCHED = 1_000
_BAR_PIXELS = 13


class Rates(NamedTuple):
    """For each row of a chart, so many out of so many."""

    name: str
    hits: Array
    totals: Array


def charts(result: Patterns) -> Iterator[Chart]:
    """The miner's charts that have something to show, the main one first."""
    words = Words(result.data)
    for named in result.miner.report.charts if len(result) else ():
        chart: Chart | None
        match named:
            case Bars():
                chart = ranking_chart(result, result.miner.measure)
            case Scatter(x, y):
                chart = scatter(result, x, y)
            case Flows():
                chart = flows(result)
            case Timeline():
                chart = timeline(result)
            case _:
                chart = named(result)
        if chart and chart.traces:
            yield replace(chart, caption=words.own(chart.caption))


def main_figure(result: Patterns) -> Any:
    from plotly.graph_objects import Figure

    hidden = {"visible": False}
    empty = Chart("No patterns", "", [], {"xaxis": hidden, "yaxis": hidden, "height": 120})
    chart = next(charts(result), empty)
    caption = chart.caption if result.stats.complete else f"{PARTIAL_NOTICE} {chart.caption}"
    title = {"text": label(chart.title, 1, 110), "subtitle": {"text": label(caption, 3, 110)}}
    figure = Figure(chart.figure)
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "showarrow": False}
    for row, name in enumerate(chart.names):
        figure.add_annotation(place, y=row, text=label(name, 2, 100), align="left")
    return figure.update_layout(
        title=title | {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}},
        margin={"t": 120, "l": 8},
        height=figure.layout.height + 120,
        showlegend=figure.layout.showlegend or bool(chart.key),
    )


def ranking_chart(result: Patterns, measure: str) -> Chart:
    frame = readable_frame(result[:BARS])
    lengths = frame[measure].fill_null(0).to_list()
    bars = _bars(lengths, BLUE) | _ends(column_texts(frame, result.miner.column)[measure])
    step = {"dtick": whole_steps([0, *lengths])}
    extent = [min(0, *lengths) * 1.35, max(0, *lengths) * 1.35 or 1]
    return Chart(
        f"{result.miner.noun.capitalize()}s by {heading(measure)}",
        result.miner.column(measure).meaning + _first_rows(len(frame), result),
        [bars],
        {"xaxis": _measure_axis(result, measure) | {"range": extent, "showgrid": False} | step},
        names=tuple(row_names(frame)),
    )


def rate_chart(
    title: str,
    caption: str,
    names: list[str],
    rates: list[Rates],
    axis_title: str,
    has_intervals: bool,
) -> Chart:
    """Two bars for each name. `has_intervals` adds 95% intervals, for independent sequences."""
    traces, extent = [], 0.0
    for place, (name, hits, totals) in enumerate(rates):
        hits, totals = np.round(np.broadcast_arrays(hits, totals)).astype(np.int64)
        shares = high = hits / np.maximum(totals, 1)
        hover_texts = [f"{hit:,} of {total:,}" for hit, total in zip(hits, totals, strict=True)]
        bars = _bars(shares.tolist(), (BLUE, GREY)[place], place) | {
            "name": label(name, 1, 200),
            "showlegend": True,
            "hovertext": hover_texts,
            "hoverinfo": "text",
        }
        if has_intervals:
            low, high = wilson(hits, totals)
            interval = {"array": (high - shares).tolist(), "arrayminus": (shares - low).tolist()}
            bars["error_x"] = interval | {"color": "#1c2430", "thickness": 1, "width": 2}
            bars["hovertext"] = [
                f"{text}<br>95% interval: {percent(start)} to {percent(end)}"
                for text, start, end in zip(hover_texts, low, high, strict=True)
            ]
        # A clear bar carries the figure past the end of the interval.
        clear = _bars(high.tolist(), "rgba(0, 0, 0, 0)", place)
        traces += [clear | _ends([percent(share) for share in shares]), bars]
        extent = max(extent, high.max())
    rate_axis = axis(
        label(axis_title, 1, 60), tickformat="~%", range=[0, extent * 1.2], showgrid=False
    )
    if extent > 0.8:
        rate_axis["tickvals"] = [0, 0.25, 0.5, 0.75, 1]
    caption += " Thin lines are 95% intervals." * has_intervals
    return Chart(title, caption, traces, {"xaxis": rate_axis}, names=tuple(names))


def heat_chart(
    title: str,
    caption: str,
    names: list[str],
    columns: list[str],
    values: list[list[float | None]],
    texts: list[list[str]],
    axis_title: str,
) -> Chart:
    """A strip of cells for each name: blue for a high value, and orange for one below zero."""
    cells = [
        (row, column, value)
        for row, strip in enumerate(values)
        for column, value in enumerate(strip)
        if value is not None
    ]
    rows, places, shades = ([cell[part] for cell in cells] for part in range(3))
    most = max(map(abs, shades), default=0) or 1
    scale = {"colorscale": [[0, ORANGE], [0.5, "#f1f3f6"], [1, BLUE]], "cmin": -most, "cmax": most}
    strips = _bars([0.94] * len(cells), BLUE) | {
        "y": rows,
        "base": [place - 0.47 for place in places],
        "marker": scale | {"color": shades},
        "hovertext": [label(f"{columns[place]}: {texts[row][place]}") for row, place, _ in cells],
        "hoverinfo": "text",
    }
    ticks = {"tickvals": list(range(len(columns))), "ticktext": list(map(label, columns))}
    plain = {"showgrid": False, "zeroline": False, "range": [-0.5, len(columns) - 0.5]}
    layout = {"xaxis": axis(axis_title, ticks="outside", **ticks, **plain)}
    return Chart(title, caption, [strips], layout, wide=True, names=tuple(names))


def scatter(result: Patterns, x: str, y: str) -> Chart:
    frame = readable_frame(result[:POINTS])
    cells = column_texts(frame.select(y, x), result.miner.column)
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": frame[x].to_list(),
        "y": frame[y].to_list(),
        "marker": {"color": BLUE, "size": 8, "opacity": 0.6},
        "hovertext": [
            label(name) + "".join(f"<br>{heading(one)}: <b>{cells[one][row]}</b>" for one in cells)
            for row, name in enumerate(row_names(frame))
        ],
        "hoverinfo": "text",
    }
    up, across = (result.miner.column(name).meaning for name in (y, x))
    return Chart(
        f"{heading(y).capitalize()} against {heading(x)}",
        f"Up: {up[:1].lower()}{up[1:]} Across: {across[:1].lower()}{across[1:]} Point at a dot to "
        f"name its {result.miner.noun}.{_first_rows(len(frame), result)}",
        [points],
        {"xaxis": _measure_axis(result, x), "yaxis": _measure_axis(result, y)},
    )


def flows(result: Patterns) -> Chart | None:
    """A Sankey diagram, or None when no pattern has a second step."""
    paths = [(steps, support) for steps, support in _paths(result) if len(steps) > 1][:PATHS]
    if not paths:
        return None
    links: dict[tuple[tuple[int, str], ...], int] = {}
    for steps, support in paths:
        for link in pairwise(enumerate(steps[:STEPS])):
            # Patterns share sequences, so adding their supports would count some twice.
            links[link] = max(links.get(link, 0), support)
    nodes = sorted({step for link in links for step in link})
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": ",d",
        "textfont": {"shadow": "none"},
        "node": {
            "label": [label(name, 4, 30) for _, name in nodes],
            "align": "left",
            "color": BLUE,
            "line": {"width": 0},
            "pad": 22,
            "thickness": 12,
            "hoverinfo": "none",
        },
        "link": {
            "source": [nodes.index(source) for source, _ in links],
            "target": [nodes.index(target) for _, target in links],
            "value": list(links.values()),
            "color": "rgba(33, 102, 172, 0.14)",
            "hovertemplate": "%{source.label}<br>then %{target.label}<br>"
            f"<b>%{{value}}</b> {Words(result.data).plural}<extra></extra>",
        },
    }
    tallest = max(sum(place == column for place, _ in nodes) for column in range(STEPS))
    cut = f", up to step {STEPS}" if any(len(steps) > STEPS for steps, _ in paths) else ""
    return Chart(
        "Flows between steps",
        f"Read left to right: the best {len(paths)} of the patterns with several steps{cut}. A "
        "wider band means that more sequences took that step.",
        [trace],
        {"height": max(300, 44 * tallest), "margin": {"l": 8, "r": 8, "t": 16, "b": 16}},
        wide=True,
    )


def timeline(result: Patterns) -> Chart | None:
    """A heat map of each pattern's share of the sequences: by date, or else by their order."""
    best, dated = result[:BARS], result.data.clock.kind == "date"
    if len(best.data) < 2:
        return None
    among = (
        "the sequences active from that date that completed the pattern then"
        if dated
        else "that stretch of sequences that hold the pattern"
    )
    counts, labels = counts_over_time(best)
    *rows, sizes = counts.tolist()
    pairs = [list(zip(row, sizes, strict=True)) for row in rows]
    return heat_chart(
        "Timeline of occurrences",
        f"The darker a cell, the larger the share of {among}." + first_of(len(best), len(result)),
        row_names(readable_frame(best)),
        labels,
        [[count / size if size else None for count, size in row] for row in pairs],
        [[f"{count:,} of {size:,} sequences" for count, size in row] for row in pairs],
        "" if dated else "sequences, in order",
    )


def row_names(frame: pl.DataFrame) -> list[str]:
    """What to call each row of a readable frame."""
    patterns = frame.get_column("pattern", default=frame.to_series()).to_list()
    if "segment" not in frame.columns:
        return list(patterns)
    return [f"{segment}: {text}" for segment, text in zip(frame["segment"], patterns, strict=True)]


def _paths(result: Patterns) -> list[tuple[list[str], int]]:
    """The itemsets of the first rows, whatever groups they lie in, and each row's support."""
    frame = labelled(result[:_ROWS_SEARCHED]).to_polars().select("pattern", "support")
    for _ in result.data.levels:
        frame = frame.with_columns(pl.col("pattern").list.eval(pl.element().explode()))
    return frame.with_columns(pl.col("pattern").list.eval(pl.element().list.join(", "))).rows()


def _first_rows(shown: int, result: Patterns) -> str:
    return first_of(shown, len(result), f"{result.miner.noun}s")


def _measure_axis(result: Patterns, measure: str) -> dict[str, Any]:
    is_share = result.miner.column(measure).unit is Unit.SHARE
    words = Words(result.data)
    title = {"support": words.plural, "utility": words.utility}.get(measure, heading(measure))
    step = whole_steps(result[:POINTS][measure].drop_nulls().to_list())
    return axis(label(title, 1, 60), tickformat="~%" if is_share else ",~r", dtick=step)


def _bars(lengths: list[float], colour: str, place: int = 0) -> dict[str, Any]:
    """A bar under each row's name, or at a later `place`, under the bar before."""
    return {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "y": list(range(len(lengths))),
        "offset": (2 + place * (_BAR_PIXELS + 2)) / ROW_PITCH,
        "width": _BAR_PIXELS / ROW_PITCH,
        "marker": {"color": colour},
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _ends(texts: list[str]) -> dict[str, Any]:
    return {"text": texts, "textposition": "outside", "constraintext": "none", "cliponaxis": False}
