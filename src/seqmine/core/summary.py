"""What a reader read and left out."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seqmine.core.messages import counted


class Tally(str):
    """A note around a count, such as "Merged 2 rows.", which adds up over the parts of a log."""

    parts: tuple[str, int, str, str]

    def __new__(cls, before: str, count: int, noun: str, after: str) -> "Tally":
        note = super().__new__(cls, before + counted(count, noun) + after)
        note.parts = before, count, noun, after
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts


@dataclass(frozen=True)
class ReadSummary:
    source: str = "the data"
    rows: int = 0
    # The columns used for each role, such as {"item": ("Description",)}.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Rows by cause, such as {"no sequence": 135080}.
    left_out: dict[str, int] = field(default_factory=dict)
    # Whole sentences on anything else that the user should know.
    notes: tuple[str, ...] = ()
    has_profits: bool = False
    # The files that were read, which no result may replace.
    files: tuple[Path, ...] = ()
    # The reading options that also apply to a file of item weights.
    item_file_options: dict[str, Any] = field(default_factory=dict)

    def __add__(self, other: "ReadSummary") -> "ReadSummary":
        """The summary of two parts of one log."""
        notes: dict[Any, str] = {}
        for note in (*self.notes, *other.notes):
            if isinstance(note, Tally):
                before, count, noun, after = note.parts
                count += getattr(notes.get((before, after)), "parts", ("", 0))[1]
                notes[before, after] = Tally(before, count, noun, after)
            else:
                notes[note] = note
        left_out = dict(Counter(self.left_out) + Counter(other.left_out))
        rows = self.rows + other.rows
        return replace(self, rows=rows, left_out=left_out, notes=tuple(notes.values()))

    @property
    def source_name(self) -> str:
        """The source without its folders, for a report that may be passed on."""
        return re.split(r"[/\\]", self.source.rstrip("/\\"))[-1]

    @property
    def sequence_name(self) -> str | None:
        """The column that holds the ids."""
        return ", ".join(self.columns.get("sequence", ())) or None

    @property
    def utility(self) -> str | None:
        """What the utility is made of, such as "Quantity \u00d7 UnitPrice", if columns give it."""
        factors = [*self.columns.get("quantity", ()), *self.columns.get("price", ())]
        factors += ["profit"] * self.has_profits
        return " \u00d7 ".join(self.columns.get("utility") or factors) or None

    @property
    def counts_units(self) -> bool:
        """Whether the utility is only a quantity, with no value for a unit."""
        roles = self.columns.keys() & {"quantity", "price", "utility"}
        return roles == {"quantity"} and not self.has_profits
