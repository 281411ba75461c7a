"""Where each item occurs, and which earlier events lie at each scope from an event."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.store import Sequences
from seqmine.core.tokens import make_token, token_item, token_scope
from seqmine.search.gaps import Windows, step_numbers, windows_of

_MOST_TIES = 12


class EventIndex(NamedTuple):
    """An event `a` lies at scope `s` before `b` when `firsts[s + 1, b] <= a < firsts[s, b]`."""

    # Item `i` occurs at the ascending events `events[item_starts[i]:item_starts[i + 1]]`.
    item_starts: Array
    events: Array
    # By event: itself, then the first event of its itemset, of its groups and of its sequence.
    firsts: Array
    sequences: Array
    steps: Array
    offsets: Array
    windows: Windows


def index_events(data: Sequences, tokens: Array, limits: TimeLimits) -> EventIndex:
    """Index the items that `tokens` name."""
    if np.any(token_scope(tokens) > data.top_scope):
        raise ValueError("A pattern is nested more deeply than the data.")
    wanted = np.zeros(len(data.item_names), np.bool_)
    wanted[token_item(tokens)] = True
    events = np.flatnonzero(wanted[data.items]).astype(np.int32)
    # NumPy sorts narrow integers in linear time.
    items = data.items[events].astype(np.min_scalar_type(len(wanted)))
    firsts = np.empty((data.top_scope + 2, len(data.items)), np.int32)
    firsts[0] = np.arange(len(data.items), dtype=np.int32)
    for scope in range(1, data.top_scope + 1):
        np.maximum.accumulate(np.where(data.scopes >= scope, firsts[0], 0), out=firsts[scope])
    firsts[-1] = np.repeat(data.offsets[:-1], data.lengths)
    return EventIndex(
        np.append(0, np.cumsum(np.bincount(items, minlength=len(wanted)))),
        events[np.argsort(items, kind="stable")],
        firsts,
        data.event_sequences(),
        step_numbers(data),
        data.offsets,
        windows_of(data, limits),
    )


def tied_forms(tokens: Array) -> Iterator[tuple[Array, Array]]:
    """The forms in which a pattern may hold if steps can tie: `a -> b` is also `(a, b)`.

    With each comes where the pattern's own tokens lie in it. No form uses an event twice.
    """
    items, arrows = token_item(tokens), np.flatnonzero(token_scope(tokens[1:]) == 1) + 1
    if len(arrows) > _MOST_TIES:
        most = f", a pattern may have at most {_MOST_TIES + 1} steps."
        raise SeqmineError("With ", option("min_gap", 0), most)
    for apart in product((1, 0), repeat=len(arrows)):
        scopes = token_scope(tokens)
        scopes[arrows] = apart
        order = np.lexsort((items, np.cumsum(scopes > 0)))
        if np.all((np.diff(items[order]) > 0) | (scopes[1:] > 0)):
            yield make_token(items[order], scopes), np.argsort(order)
