"""What the charts share: their look, and labels that Plotly shows as plain text."""

import html
import textwrap
from dataclasses import dataclass
from typing import Any

from seqmine.results.safe import visible

# Told apart with any kind of colour vision.
BLUE, ORANGE, GREY = "#2166ac", "#d9660b", "#8c96a3"
_INK, _GRID = "#1c2430", "#e6e9ee"
# A named row's height in pixels. The page changes it to suit the names as they wrap.
ROW_PITCH = 64
_AXIS_HEIGHT = 48


@dataclass(frozen=True)
class Chart:
    title: str
    # How to read it, and which rows it draws.
    caption: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    # A wide chart takes the page's whole width.
    wide: bool = False
    # For a chart of horizontal bars at y = 0, 1, …: the text above each row.
    names: tuple[str, ...] = ()

    @property
    def figure(self) -> dict[str, Any]:
        layout = {
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
            "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
            "height": 420,
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hoverlabel": {"align": "left", "bgcolor": "white", "font": {"color": _INK}},
            "dragmode": False,  # so that a finger on a chart scrolls the page
        }
        if self.names:
            last = len(self.names) - 1 + self.row_depth / ROW_PITCH
            layout |= {
                "yaxis": axis(visible=False, range=[last, last - len(self.names)]),
                "height": ROW_PITCH * len(self.names) + _AXIS_HEIGHT,
                "margin": {"l": 0, "r": 8, "t": 0, "b": _AXIS_HEIGHT},
                "barmode": "overlay",
            }
        return {"data": self.traces, "layout": layout | self.layout}

    @property
    def row_depth(self) -> int:
        """The pixels from the foot of a row's name to the top of the next row."""
        deepest: float = max(bars["offset"] + bars["width"] for bars in self.traces)
        return round(ROW_PITCH * deepest) + 9

    @property
    def key(self) -> list[tuple[str, str]]:
        """The name and colour of each kind of bar, in a chart of named rows."""
        keyed = (one for one in self.traces if self.names and one["showlegend"])
        return [(html.unescape(one["name"]), one["marker"]["color"]) for one in keyed]


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    plain = {"gridcolor": _GRID, "zerolinecolor": GREY, "automargin": True, "fixedrange": True}
    return plain | {"title": {"text": title, "standoff": 8}} | settings


def whole_steps(values: list[Any]) -> int | None:
    """The step between an axis's ticks, where Plotly would put them at halves of a count."""
    are_counts = all(isinstance(value, int) for value in values)
    return 1 if are_counts and max(values, default=0) - min(values, default=0) < 8 else None


def shortened(text: str, most: int) -> str:
    """A text that is too long loses its middle, since a pattern's end matters as much."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[3 - most // 2 :]}"


def label(text: str, lines: int = 6, width: int = 40) -> str:
    """The user's text, wrapped, in a form that Plotly takes for neither markup nor TeX."""
    shown = visible(shortened(text, lines * width))
    wrapped = textwrap.wrap(shown, width, break_on_hyphens=False)
    return "<br>".join(html.escape(line, quote=False).replace("$", "&#36;") for line in wrapped)


def heading(column: str) -> str:
    return column.replace("_", " ")


def first_of(shown: int, total: int, noun: str = "patterns") -> str:
    """A caption's sentence on how much is drawn."""
    return f" Shows the first {shown:,} of {total:,} {noun}." if shown < total else ""
