"""What `discover`'s report opens with: the findings as sentences, and as a map."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from seqmine.miners.discovery.figures import ORDER_SENTENCES, counts_sentence
from seqmine.miners.discovery.groups import shortlist
from seqmine.miners.discovery.judge import Order
from seqmine.results.frames import labelled
from seqmine.results.patterns import Patterns
from seqmine.results.report.drawing import BLUE, GREY, ORANGE, Chart, axis, first_of, label
from seqmine.results.report.words import Words
from seqmine.search.discover.tally import MIN_LIFT

_SENTENCES = 10
_MOST_LINES, _MOST_IN_GROUP = 50, 14
_LINE_HEIGHT, _NAME_WIDTH = 30, 38
# Across a map: the arcs lie left of 0, and the names right of it.
_ARC_ROOM = 0.3
_STROKES: dict[str, dict[str, Any]] = {
    Order.IN_ORDER: {"color": BLUE, "width": 2.5},
    Order.UNCLEAR: {"color": GREY, "width": 1.5, "dash": "dash"},
    Order.EITHER: {"color": GREY, "width": 1.5},
    Order.TOGETHER: {"color": ORANGE, "width": 1.5},
}
_KEY = (
    "Each box is a group of findings. A blue arrow is a proven order, and a dashed line an "
    "unproven one. Orange joins items that come together, and grey those in either order."
)


def sentences(found: Patterns, words: Words, verdict: Sequence[str] = ()) -> Iterator[str]:
    yield from verdict
    for row in found[shortlist(found, _SENTENCES)]:
        is_routine = row["lift"] < MIN_LIFT and row["observed"] < MIN_LIFT * row["expected"]
        counts = counts_sentence(row, words, with_chance=not is_routine)
        yield f"{counts} {ORDER_SENTENCES.get(row['order'], '')}".rstrip()


class _Group(NamedTuple):
    names: list[str]
    arcs: dict[tuple[str, str], str]  # the order of each


def order_map(found: Patterns) -> Chart | None:
    return _map("What leads to what", found, ordered=True)


def company_map(found: Patterns) -> Chart | None:
    return _map("What goes together", found, ordered=False)


def _map(title: str, found: Patterns, ordered: bool) -> Chart | None:
    """A box for each group, with its items one under another and its links as arcs beside them."""
    has_order = found["group"].is_in(found.filter(order=Order.IN_ORDER.value)["group"].to_list())
    found = found[has_order == ordered]
    traces, boxes, line = [], [], 0.0
    for group in _groups(found):
        if line + len(group.names) > _MOST_LINES:
            break
        places = {name: line + place for place, name in enumerate(group.names)}
        traces += [
            _arc(places[one], places[other], order) for (one, other), order in group.arcs.items()
        ]
        traces.append(_names(places))
        boxes.append(_box(line - 0.6, line + len(places) - 0.4))
        line += len(places) + 0.6
    if not traces:
        return None
    layout = {
        "xaxis": axis(visible=False, range=[-_ARC_ROOM, 1]),
        "yaxis": axis(visible=False, range=[line - 0.9, -0.7]),
        "height": round(_LINE_HEIGHT * line) + 16,
        "shapes": boxes,
    }
    return Chart(
        title, _KEY + first_of(len(boxes), found["group"].n_unique(), "groups"), traces, layout
    )


def _groups(found: Patterns) -> Iterator[_Group]:
    for number in found["group"].unique(maintain_order=True):
        rows = labelled(found[found["group"] == number])
        group = _Group([], {})
        for row in sorted(rows, key=lambda row: row["order"] != Order.IN_ORDER):
            path = [name for step in row["pattern"] for name in step]
            names = list(dict.fromkeys(group.names + path))
            if not group.names or len(names) <= _MOST_IN_GROUP:
                group.names[:] = names
                for arc in pairwise(path):
                    group.arcs.setdefault(arc, row["order"])
        yield group


def _arc(start: float, end: float, order: str) -> dict[str, Any]:
    angles = np.linspace(0, np.pi, 24)
    # An arrow leaves and arrives off centre, so that no line covers its head.
    inset = np.sign(end - start) * 0.17 * (order == Order.IN_ORDER)
    start, end = start + inset, end - inset
    bulge = _ARC_ROOM * 0.85 * min(1, 0.15 + abs(end - start) / _MOST_IN_GROUP)
    head = {"symbol": "triangle-right", "color": BLUE, "opacity": 1, "line": {"width": 0}}
    return {
        "type": "scatter",
        "mode": "lines+markers" if order == Order.IN_ORDER else "lines",
        "x": (-0.018 - bulge * np.sin(angles)).round(3).tolist(),
        "y": (start + (end - start) * (1 - np.cos(angles)) / 2).round(3).tolist(),
        "line": _STROKES[order],
        "marker": head | {"size": [0] * (len(angles) - 1) + [10]},
        "hoverinfo": "skip",
    }


def _names(places: dict[str, float]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [0] * len(places),
        "y": list(places.values()),
        "text": [label(name, 2, _NAME_WIDTH) for name in places],
        "textposition": "middle right",
        "textfont": {"size": 11},
        "marker": {"color": GREY, "size": 7},
        "hoverinfo": "skip",
    }


def _box(top: float, bottom: float) -> dict[str, Any]:
    look = {"type": "rect", "layer": "below", "fillcolor": "#f3f5f8", "line": {"width": 0}}
    return look | {"x0": -_ARC_ROOM, "x1": 1, "y0": top, "y1": bottom}
