"""The data as the general support search reads it: items by step, and steps by item.

Items are ranked, commonest first. In dense data, each step has a *mask* with a bit for each of the
first ranks, so that 64 items are counted at once. It lists its rarer items one by one.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.clock import FOREVER, TimeLimits
from seqmine.core.compiled import Array, Record, inlined, kernel, signed, unsigned
from seqmine.core.compiled.intrinsics import WORD_BITS, prefetch
from seqmine.core.store import Sequences
from seqmine.search.gaps import Windows, first_after, last_after, windows_of

# In place of a scope: the empty pattern is followed by its whole sequence.
ANYWHERE = -1
# A word of the masks is worth having if reading it stands for this many events.
LEAST_EVENTS_IN_WORD = 1.0
# Words are read this many at a time.
BLOCK_WORDS = 4
# The masks may take this many words, or one for each event.
_MOST_WORDS = 1 << 23


class StepIndex(NamedTuple):
    items: Array  # by rank
    # The ascending steps that hold rank `r` are `holders[holder_starts[r]:holder_starts[r + 1]]`.
    holder_starts: Array
    holders: Array
    # In the same form, each step's ranks that are past the masks.
    listed_starts: Array
    listed: Array
    words: int  # in each mask
    masks: Array  # back to back, with room to read a block from the last
    masks_ahead: Array  # the masks of all that may follow a step; empty with levels or a span
    sequence_starts: Array  # in steps
    top_scope: int
    group_ends: Array  # for each step, the first step after its group at each level
    windows: Windows
    widest: int  # the most items in a step
    has_max_gap: bool
    has_span: bool


def index_steps(data: Sequences, limits: TimeLimits, events_of: Array) -> StepIndex:
    """Index the items that have a count above zero in `events_of`."""
    windows = windows_of(data, limits)
    items = np.argsort(-events_of, kind="stable")[: np.count_nonzero(events_of)]
    ranks, counts = np.full(len(events_of), -1, np.int32), events_of[items]
    ranks[items] = np.arange(len(items))
    starts = np.searchsorted(np.flatnonzero(data.scopes), data.offsets)
    steps = int(starts[-1])
    has_span = min(limits.max_span, limits.max_span_steps) < FOREVER
    looks_ahead = not (has_span or data.levels)
    words = _words_worth_having(counts, steps, _mean_window(starts, windows) if looks_ahead else 1)
    has_max_gap = min(limits.max_gap, limits.max_gap_steps) < FOREVER
    if not (has_max_gap or limits.min_gap > 0 or limits.min_gap_steps > 1):
        # Reading gaps that rule nothing out would only miss the cache.
        windows = Windows(windows.first[:0], windows.last[:0], windows.span_last)
    listed = int(counts[words * WORD_BITS :].sum())
    index = StepIndex(
        items=items,
        holder_starts=np.cumsum(np.pad(counts, 1)),
        holders=np.empty(counts.sum(), np.int32),
        listed_starts=np.zeros((steps + 1) * (listed > 0), np.uint32),
        listed=np.empty(listed, np.uint32),
        words=words,
        masks=np.zeros(steps * words + BLOCK_WORDS, np.uint64),
        masks_ahead=np.zeros((steps * words + BLOCK_WORDS) * looks_ahead, np.uint64),
        sequence_starts=starts,
        top_scope=data.top_scope,
        group_ends=_group_ends(data, steps),
        windows=windows,
        widest=0,
        has_max_gap=has_max_gap,
        has_span=has_span,
    )
    widest = _fill(index, data.items, data.scopes, ranks, index.holder_starts.copy())
    if words and looks_ahead:
        _look_ahead(index, np.empty(steps, np.uint64))
    return index._replace(widest=widest)


def _mean_window(starts: Array, windows: Windows) -> float:
    """How many steps may follow a step, on average."""
    if windows.limited:
        total = windows.last.sum(dtype=float) - windows.first.sum(dtype=float) + len(windows.last)
    else:
        total = np.square(np.diff(starts), dtype=float).sum() / 2
    return max(1, float(total / max(starts[-1], 1)))


def _words_worth_having(counts: Array, steps: int, steps_in_word: float) -> int:
    events = np.add.reduceat(counts, np.arange(0, len(counts), WORD_BITS))
    dense = np.count_nonzero(events * steps_in_word >= LEAST_EVENTS_IN_WORD * steps)
    return int(min(dense, max(_MOST_WORDS, counts.sum()) // max(steps, 1)))


def _group_ends(data: Sequences, steps: int) -> Array:
    ends = np.empty((steps, len(data.levels)), np.int32)
    for level in range(len(data.levels)):
        firsts = np.flatnonzero(data.scopes[data.scopes > 0] > level + 1).astype(np.int32)
        bounds = np.append(firsts, np.int32(steps))
        ends[:, level] = np.repeat(bounds[1:], np.diff(bounds))
    return ends.ravel()


@kernel
def _fill(index: StepIndex, items: Array, scopes: Array, ranks: Array, places: Array) -> int:
    """Returns the most items in a step."""
    step, listed, width, widest = -1, 0, 0, 0
    for event in range(len(items)):
        step, width = (step + 1, 1) if scopes[event] else (step, width + 1)
        widest = max(widest, width)
        rank = ranks[items[event]]
        if rank >= 0:
            index.holders[places[rank]] = step
            places[rank] += 1
            if rank < index.words * WORD_BITS:
                word = step * index.words + rank // WORD_BITS
                index.masks[word] |= np.uint64(1) << np.uint64(rank % WORD_BITS)
            else:
                index.listed[listed] = rank
                listed += 1
        if listed:
            index.listed_starts[step + 1] = listed
    return widest


@kernel
def _look_ahead(index: StepIndex, from_pivot: Array) -> None:
    """Slide a window backwards. A pivot splits it, so that no mask ever has to be taken out."""
    starts, none = index.sequence_starts, np.uint64(0)
    for sequence in range(len(starts) - 1):
        end = starts[sequence + 1]
        for word in range(index.words):
            masks, ahead = index.masks[word:], index.masks_ahead[word:]
            pivot, reached, to_pivot = end, end, none
            for step in range(end - 1, starts[sequence] - 1, -1):
                low = first_after(step, index.windows)
                high = min(last_after(step, index.windows) + 1, end)
                if high <= pivot:
                    pivot, reached, to_pivot, bits = low, low, none, none
                    for later in range(low, high):
                        from_pivot[later] = bits = bits | masks[later * index.words]
                while reached > low:
                    reached -= 1
                    to_pivot |= masks[reached * index.words]
                if low < high:
                    ahead[step * index.words] = to_pivot | from_pivot[high - 1]


@inlined
def steps_at(scope: int, anchor: Record, index: StepIndex) -> tuple[int, int]:
    """The range of steps that extend an anchor at a scope. It never falls as anchors get later."""
    step, end = signed(anchor.step), signed(anchor.end)
    if scope <= 0:
        return step, step + 1 if scope == 0 else end
    low, high = first_after(step, index.windows), min(last_after(step, index.windows) + 1, end)
    place = step * (index.top_scope - 1) + scope
    if scope > 1:
        low = max(low, index.group_ends[unsigned(place - 2)])
    if scope < index.top_scope:
        high = min(high, index.group_ends[unsigned(place - 1)])
    return low, high


@inlined
def fetch_step(step: int, index: StepIndex) -> None:
    """A pattern's rows lie far apart, so without this each would wait for memory several times."""
    prefetch(index.masks[unsigned(step * index.words) :])
    prefetch(index.group_ends[unsigned(step * (index.top_scope - 1)) :])
    prefetch(index.windows.first[unsigned(step) :])
    prefetch(index.windows.last[unsigned(step) :])
