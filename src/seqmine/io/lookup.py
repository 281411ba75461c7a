"""Finding the attribute or the item that a user's words mean."""

import difflib
from collections.abc import Iterable

from seqmine.core.store import Attribute
from seqmine.io.table import folded

_SUGGESTIONS = 3


def find_attribute(attributes: Iterable[Attribute], name: str) -> Attribute | None:
    """The attribute of that name, in any letter case unless there is an exact match."""
    alike = (one for one in attributes if folded(one.name) == folded(name))
    return min(alike, key=lambda one: one.name != name, default=None)


def did_you_mean(name: str, items: Iterable[str]) -> str:
    """A sentence to append that names the closest items, or nothing if none is close."""
    known, typed = {item.casefold(): item for item in items}, name.casefold()
    close = difflib.get_close_matches(typed, known, _SUGGESTIONS, cutoff=0.7)
    close = close or [item for item in known if typed in item][:_SUGGESTIONS]
    return f" Did you mean {' or '.join(repr(known[item]) for item in close)}?" if close else ""
