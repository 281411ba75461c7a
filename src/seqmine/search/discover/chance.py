"""How often each item would be in each step if no item depended on another.

An item's first time in a sequence and its repeats each have a table of expected counts, step by
item. A table is a product of factors, so it is never stored. Iterative proportional fitting makes
its totals match the log's: for each step, for each item in each period and in each size of step,
and for repeats also for each item in each sequence.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel, unsigned
from seqmine.core.parallel import in_threads
from seqmine.core.progress import report
from seqmine.core.sorting import picked, stable_order
from seqmine.search.discover.lanes import add_scaled
from seqmine.search.discover.log import SIZE_CLASSES, Log, crossed

FIRST, REPEAT = 0, 1
# The row of `paces` for repeats of groups.
_GROUP_REPEAT = 2
ROUNDS = 4


class Chance(NamedTuple):
    """The factors. Those by step or by item have a row for `FIRST` and one for `REPEAT`."""

    paces: Array  # by step
    seasons: Array  # by item and period
    size_fits: Array  # by item and size class
    habits: Array  # by visit: the factor of its item in its sequence
    is_group: Array
    context_rows: Array  # by item: its row below, or 0 if it stands out in no context
    context_fits: Array  # by that row and context


@inlined
def rate(log: Log, chance: Chance, kind: int, item: int, step: int) -> float:
    """The expected count where this kind can happen. For repeats, multiply it by the habit."""
    pace = chance.paces[_GROUP_REPEAT if kind and chance.is_group[item] else kind, step]
    season = chance.seasons[kind, item, log.periods[step]]
    return float(pace * season * chance.size_fits[kind, item, log.size_classes[step]])


class _Table(NamedTuple):
    """A table being fitted. A *holding* is an item in a sequence; they come in order of steps."""

    items: Array  # by holding
    since: Array  # by holding: the step of its first time
    habits: Array  # by holding
    seasons: Array
    size_fits: Array
    paces: Array


class _Totals(NamedTuple):
    """A table's sums, shaped as the factors that they fit."""

    habits: Array
    seasons: Array
    size_fits: Array


def fit_chance(log: Log, is_group: Array, threads: int) -> Chance:
    chance = Chance(
        np.array([log.sizes] * 3),
        np.zeros((2, len(is_group), int(log.periods.max(initial=0)) + 1)),
        np.ones((2, len(is_group), SIZE_CLASSES)),
        np.zeros(len(log.steps)),
        is_group,
        np.zeros((2, len(is_group)), np.int32),
        np.ones((1, 1)),
    )

    def fit(kind: int) -> None:
        # A group is in a step once however many members are, so steps keep their items' totals.
        for groups in (False, True)[: 1 + is_group.any()]:
            _fit_table(log, chance, kind, groups)

    list(in_threads(fit, (FIRST, REPEAT), threads, 2))
    return chance


def _fit_table(log: Log, chance: Chance, kind: int, groups: bool) -> None:
    items, is_first = log.items, log.is_first
    firsts = np.flatnonzero(is_first)
    visits = np.diff(firsts, append=len(items))
    own = chance.is_group == groups
    held = np.flatnonzero(own[items[firsts]] & (visits > kind))
    held = picked(held, stable_order([log.steps[firsts[held]]]))
    counted = own[items] & (is_first == (kind == FIRST))
    steps, items, holdings = log.steps[counted], items[counted], items[firsts[held]]
    observed = _Totals(
        visits[held] - 1.0,
        crossed(items, log.periods[steps], chance.seasons.shape[1:]),
        crossed(items, log.size_classes[steps], chance.size_fits.shape[1:]),
    )
    table = _Table(
        holdings,
        log.steps[firsts[held]],
        np.ones(len(held)),
        observed.seasons.copy(),
        np.ones_like(observed.size_fits),
        chance.paces[_GROUP_REPEAT if kind and groups else kind],
    )
    step_counts = np.bincount(steps, minlength=len(log.sizes))
    for factor in _Totals._fields[kind == FIRST :] * ROUNDS:
        report(0)
        if not groups:
            table.paces[:] = _ratio(step_counts, _step_totals(log, table, kind))
        expected = getattr(_item_totals(log, table, kind), factor)
        getattr(table, factor)[:] *= _ratio(getattr(observed, factor), expected)
    chance.seasons[kind][own] = table.seasons[own]
    chance.size_fits[kind][own] = table.size_fits[own]
    if kind == REPEAT:
        habits = np.zeros(len(firsts))
        habits[held] = table.habits
        chance.habits[:] += np.repeat(habits, visits)


def _ratio(observed: Array, expected: Array) -> Array:
    ratio: Array = observed / np.maximum(expected, 1e-12)
    return ratio


def _step_totals(log: Log, table: _Table, kind: int) -> Array:
    """Each step's total, at a pace of 1. First times take what the items held already leave."""
    held = np.zeros(len(log.sizes))
    _add_up_steps(log, table, held, np.zeros(SIZE_CLASSES))
    if kind == REPEAT:
        return held
    whole: Array = np.einsum("ip,ic->pc", table.seasons, table.size_fits)
    return np.asarray(whole[log.periods, log.size_classes] - held)


def _item_totals(log: Log, table: _Table, kind: int) -> _Totals:
    seasons, size_fits = table.seasons, table.size_fits
    held = _Totals(*map(np.zeros_like, (table.habits, seasons, size_fits)))
    _add_up_items(log, table, held, np.zeros(SIZE_CLASSES))
    held.size_fits[:] *= size_fits
    if kind == REPEAT:
        return held
    paces = crossed(log.periods, log.size_classes, (seasons.shape[1], SIZE_CLASSES), table.paces)
    return held._replace(
        seasons=seasons * np.einsum("pc,ic->ip", paces, size_fits) - held.seasons,
        size_fits=size_fits * np.einsum("ip,pc->ic", seasons, paces) - held.size_fits,
    )


@kernel
def _add_up_steps(log: Log, table: _Table, totals: Array, by_class: Array) -> None:
    """Sum over the items that each step's sequence holds already, anew in each period."""
    oldest = summed = held = 0
    for step in range(len(totals)):
        while held < len(table.since) and table.since[held] < step:
            held += 1
        if step == log.begins[step]:
            oldest = held
        if step == log.begins[step] or log.periods[step] != log.periods[step - 1]:
            summed = oldest
            for size in range(SIZE_CLASSES):
                by_class[size] = 0
        for holding in range(summed, held):
            item = unsigned(table.items[holding])
            weight = table.habits[holding] * table.seasons[item, log.periods[step]]
            add_scaled(by_class, table.size_fits[item], weight)
        summed = held
        totals[step] = by_class[log.size_classes[step]]


@kernel
def _add_up_items(log: Log, table: _Table, totals: _Totals, paces: Array) -> None:
    """Sum over the steps after each holding's first. `paces` has those left in the period."""
    held = len(table.since)
    for step in range(len(table.paces) - 1, -1, -1):
        period, begin = log.periods[step], log.begins[step]
        while held and table.since[held - 1] == step:
            held -= 1
            _credit(table, totals, held, period, paces)
        paces[log.size_classes[step]] += table.paces[step]
        if step == begin or period != log.periods[step - 1]:
            holding = held - 1
            while holding >= 0 and table.since[holding] >= begin:
                _credit(table, totals, holding, period, paces)
                holding -= 1
            for size in range(SIZE_CLASSES):
                paces[size] = 0


@inlined
def _credit(table: _Table, totals: _Totals, holding: int, period: int, paces: Array) -> None:
    item = unsigned(table.items[holding])
    weight, total = table.habits[holding] * table.seasons[item, period], 0.0
    for size in range(SIZE_CLASSES):
        total += table.size_fits[item, size] * paces[size]
    add_scaled(totals.size_fits[item], paces, weight)  # the caller multiplies by the fits
    totals.seasons[item, period] += weight * total
    totals.habits[holding] += weight * total
