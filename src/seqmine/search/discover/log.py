"""The log step by step and item by item. Steps are numbered through the whole store."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from seqmine.core.clock import Clock
from seqmine.core.compiled import Array, inlined
from seqmine.core.sorting import dense_ranks, picked, stable_order
from seqmine.core.store import Sequences, events_by_item
from seqmine.search.discover.lanes import LANES
from seqmine.search.discover.windows import SAME_STEP, ladder_of
from seqmine.search.gaps import step_numbers

MIN_CASES, NEARLY_ALL = 5, 0.7
PERIODS, SIZE_CLASSES = 26, LANES
_LEAST_PERIOD_STEPS = 100
# An item in more than this share of a class's steps could never show a lift there.
_USUAL = 0.6
# Long sequences are cut into blocks that count as independent. The fewer, the truer that is.
_BLOCKS, _LEAST_BLOCK_STEPS = 200, 100
# How many steps come before the first step of each later place in a sequence.
_PLACES = (1, 2, 3, 4, 8, 16)
_FEWEST_SPELLS, _MOST_SPELLS = 2 * PERIODS, 1200


class Log(NamedTuple):
    # By step.
    begins: Array  # the first step of its sequence
    ends: Array  # the first step of the next sequence
    blocks: Array  # the first step of its block
    first_time_blocks: Array  # the same, for the coarser blocks in which first times are tested
    periods: Array  # its part of the calendar
    sizes: Array  # its number of items, without their groups
    size_classes: Array
    contexts: Array  # one of each sort. They are numbered through all the sorts
    # Window `w` of step `t` holds the steps `opens[t]:closes[w, t]`. Window 0 holds `t` alone.
    opens: Array
    closes: Array
    # Item `i` is in the ascending `steps[item_starts[i]:item_starts[i + 1]]`: its *visits*.
    item_starts: Array
    steps: Array
    parents: Array  # by item; empty with no hierarchy

    @property
    def items(self) -> Array:
        """The item of each visit."""
        counts = np.diff(self.item_starts)
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @property
    def is_first(self) -> Array:
        """Whether each visit is its item's first in its sequence."""
        is_first: Array = np.diff(self.begins[self.steps], prepend=-1) != 0
        is_first[self.item_starts[:-1][np.diff(self.item_starts) > 0]] = True
        return is_first


class ItemFacts(NamedTuple):
    holders: Array  # how many sequences hold each item
    is_milestone: Array  # it happens about once in each of them
    repeat_blocks: Array  # in how many blocks it repeats
    lateness: Array  # the mean position of its first time


def log_of(
    data: Sequences,
    limits: Mapping[str, Any],
    entity_ids: Array | None = None,
    max_blocks_per_entity: int = _BLOCKS,
    max_first_time_blocks: int = _BLOCKS,
) -> tuple[Log, tuple[Any, ...]]:
    """The log, and the `max_gap` of each of its windows.

    `entity_ids` has an ascending id for each sequence. By default, each is its own entity.
    The last two parameters limit each entity's `blocks` and `first_time_blocks`.
    """
    event_steps = step_numbers(data)
    bounds = np.searchsorted(np.flatnonzero(data.scopes), data.offsets).astype(np.int32)
    begins, ends = (np.repeat(side, np.diff(bounds)) for side in (bounds[:-1], bounds[1:]))
    steps = np.arange(len(ends), dtype=np.int32)
    leaves = ~data.hierarchy.is_group[data.items] if data.hierarchy else slice(None)
    sizes = np.bincount(event_steps[leaves], minlength=len(steps)).astype(np.float64)
    opens, closes, max_gaps = ladder_of(data, limits, ends)
    times = data.event_times()[data.scopes > 0]
    # Numbers that start alike in every sequence are its own clock, and no calendar.
    if data.clock.kind != "date" and (times[begins] == times[:1]).all():
        times = np.zeros_like(times)
    entity_ids = np.arange(len(data)) if entity_ids is None else entity_ids
    step_entities = np.repeat(entity_ids, np.diff(bounds))
    blocks = steps - (steps - begins) % max(_LEAST_BLOCK_STEPS, len(steps) // _BLOCKS)
    log = Log(
        begins,
        ends,
        _merge_blocks(blocks, step_entities, max_blocks_per_entity),
        _merge_blocks(blocks, step_entities, max_first_time_blocks),
        _periods(times),
        sizes,
        _size_classes(sizes, event_steps[leaves], data.items[leaves]),
        _contexts(steps - begins, steps + 1 == ends, times, data.clock),
        opens,
        closes,
        np.append(0, np.cumsum(events_by_item(data))),
        picked(event_steps, stable_order([data.items])),
        data.hierarchy.parents if data.hierarchy else np.empty(0, np.int32),
    )
    return log, max_gaps


def facts_of(log: Log) -> ItemFacts:
    items, is_first, visits = log.items, log.is_first, np.diff(log.item_starts)
    firsts = log.steps[is_first]
    holders = np.bincount(items[is_first], minlength=len(visits))
    opens_block = (np.diff(log.blocks[log.steps], prepend=-1) != 0) | np.roll(is_first, 1)
    return ItemFacts(
        holders,
        visits <= 2 * holders,
        np.bincount(items[opens_block & ~is_first], minlength=len(visits)),
        np.bincount(items[is_first], firsts - log.begins[firsts], len(visits)) / holders.clip(1),
    )


def _merge_blocks(blocks: Array, step_entities: Array, max_blocks_per_entity: int) -> Array:
    """Merge adjacent `blocks` until no entity has more than `max_blocks_per_entity`."""
    starts = np.flatnonzero(np.diff(blocks, prepend=-1)).astype(np.int32)
    entities = step_entities[starts]
    block_counts = np.bincount(entities)
    ranks = np.arange(len(starts)) - (np.cumsum(block_counts) - block_counts)[entities]
    groups = ranks * max_blocks_per_entity // block_counts[entities]
    starts = starts[(ranks == 0) | (np.diff(groups, prepend=0) > 0)]
    return np.repeat(starts, np.diff(starts, append=len(blocks)))


def _periods(times: Array) -> Array:
    """Stretches of the calendar with equally many steps."""
    count = min(PERIODS, len(times) // _LEAST_PERIOD_STEPS)
    edges = np.sort(times)[np.arange(1, count) * len(times) // max(count, 1)]
    return _ranks(np.searchsorted(edges, times, "right"))


def _contexts(positions: Array, is_last: Array, times: Array, clock: Clock) -> Array:
    """A column for each sort of context. The last says which steps end their sequences."""
    sorts, slots = [np.searchsorted(_PLACES, positions, "right")], [times]
    if clock.kind == "date":
        minutes = times // (60 * clock.ticks_per_unit)
        hours, days = minutes // 60, minutes // (24 * 60)
        sorts, slots = [*sorts, days % 7], [days, hours, minutes]
        if (hours % 24).any():
            sorts += [hours % 24, hours % (7 * 24)]
    for slot in slots:  # a short log has its spells in a finer unit
        spells = dense_ranks([slot])
        if (count := int(spells.max(initial=0)) + 1) >= _FEWEST_SPELLS:
            break
    columns = [*map(_ranks, sorts), spells // math.ceil(count / _MOST_SPELLS)]
    contexts = np.array([*(one for one in columns if one.any()), _ranks(is_last)], np.uint16)
    counts = contexts.max(axis=1, initial=0) + 1
    return np.ascontiguousarray(contexts.T + (counts.cumsum(dtype=np.uint16) - counts))


def _size_classes(sizes: Array, event_steps: Array, items: Array) -> Array:
    """Steps of like size, from single items up to the largest in equal ratios.

    Steps that are large only because the same few items fill them join the class below. Otherwise
    their size would explain why those items come together.
    """
    classes = _ranks(np.ceil((SIZE_CLASSES - 1) * (np.log(sizes) / np.log(sizes.max(initial=2)))))
    counts = crossed(classes[event_steps], items, (SIZE_CLASSES, items.max(initial=0) + 1))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    is_usual = counts > _USUAL * np.bincount(classes, minlength=SIZE_CLASSES)[:, None]
    fills = is_usual[1:] & (shares[1:] > 3 * shares[:-1])
    joins = (fills.sum(axis=1) > 1) & ((shares[1:] * fills).sum(axis=1) > 1 / 4)
    return _ranks(np.append(0, np.cumsum(~joins))[classes])


def crossed(
    rows: Array, columns: Array, shape: tuple[int, ...], weights: Array | None = None
) -> Array:
    """How often each row occurs with each column. The arrays are broadcast together."""
    cells = rows.astype(np.int64) * shape[1] + columns
    weights = None if weights is None else np.broadcast_to(weights, cells.shape).ravel()
    return np.bincount(cells.ravel(), weights, math.prod(shape)).reshape(shape).astype(np.float64)


def _ranks(small_numbers: Array) -> Array:
    """The numbers, with those that never occur skipped."""
    numbers = small_numbers.astype(np.uint8)
    ranks: Array = (np.cumsum(np.bincount(numbers) > 0) - 1).astype(np.uint8)[numbers]
    return ranks


@inlined
def window_open(log: Log, window: int, step: int) -> int:
    return int(step if window == SAME_STEP else log.opens[step])


@inlined
def visits_of(log: Log, item: int) -> slice:
    return slice(log.item_starts[item], log.item_starts[item + 1])


@inlined
def is_routine(observed: float, source: int, target: int, facts: ItemFacts) -> bool:
    """Whether most go on from this milestone to the target, and few get there without it."""
    enough = max(NEARLY_ALL * facts.holders[target], facts.holders[source] / 2)
    return bool(facts.is_milestone[source] and observed >= enough)
