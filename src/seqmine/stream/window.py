"""The test of one window, and what has changed since the one before."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.messages import counted, option
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.tokens import token_item, token_scope
from seqmine.core.units import time_text
from seqmine.miners.comparison.compare import compare
from seqmine.miners.comparison.groups import CHECKS
from seqmine.miners.comparison.outcome import within_note
from seqmine.miners.request import Request
from seqmine.results.patterns import Patterns, SearchInterrupted, SearchStopped
from seqmine.stream.description import FLIPPED, GONE, KEPT, MINER, NEW
from seqmine.stream.options import Schedule, schedule_of
from seqmine.stream.records import FINE_TICKS
from seqmine.stream.state import ReportedRow, State


def examine(
    data: Sequences,
    number: int,
    before: list[ReportedRow],
    state: State,
    options: Mapping[str, Any],
) -> tuple[Patterns, list[ReportedRow]]:
    """Test a window, and change nothing. With no sequences, the result has only the columns."""
    assert data.label is not None
    positive, schedule = (
        state.positive or "".join(data.label.values),
        schedule_of(options, state.horizon),
    )
    request, level = Request(MINER, data, options, is_window=True), schedule.level(number)
    request.record(**{name: options[name] for name in ("window", "step", "scope")})
    request.record(horizon=state.horizon)
    request.notes.append(_scope_note(schedule))
    if state.within is not None:
        ticks = state.within * data.clock.ticks_per_unit / FINE_TICKS
        within = options["within"] or time_text(
            ticks / data.clock.ticks_per_reported_unit, data.clock
        )
        request.notes.append(within_note(options["outcome"], within))
        request = request.but(within=within)
    place = _place(data, number, level)
    try:
        found = compare(request, positive, level)
    except (SearchStopped, SearchInterrupted) as stopped:
        message = f"Window {number:,} was not tested. " + stopped.args[0]
        raise type(stopped)(message, _placed(stopped.partial[:0], [], place.clear())) from None
    reported = _reported_in(found, positive)
    now, then = (
        {tuple(map(tuple, row["pattern"])): row["favours_positive"] for row in rows}
        for rows in (reported, before)
    )
    changes = [
        NEW if pattern not in then else KEPT if then[pattern] == side else FLIPPED
        for pattern, side in now.items()
    ]
    if gone := [pattern for pattern in then if pattern not in now and options["gone"]]:
        found = _with_patterns(found, [*now, *gone])
    return _placed(found, changes + [GONE] * len(gone), place), reported


def _scope_note(schedule: Schedule) -> str:
    alpha, horizon = schedule.alpha, schedule.horizon
    if not schedule.whole_stream:
        alone = f"Each window alone has at most a {alpha:g} chance of a false report ("
        return alone + option("scope", "window") + "). Over many windows, expect some."
    levels = f"window t is tested at {alpha:g} / (t (t + 1))"
    if horizon is not None:
        levels = f"{counted(horizon, 'window')} at level {schedule.level(1):.3g} each"
    return f"The whole stream has at most a {alpha:g} chance of a false report: {levels}."


def _place(data: Sequences, number: int, level: float) -> pl.DataFrame:
    """The window's own row, or none if it is empty."""
    ids, count = data.sequence_ids().to_list(), min(len(data), 1)
    columns = [
        pl.Series("window", [number] * count, pl.Int64),
        pl.Series("first_sequence", ids[:1], pl.String),
        pl.Series("last_sequence", ids[-1:], pl.String),
        pl.Series("level", [level] * count, pl.Float64),
    ]
    if data.times is not None:
        ordered = np.sort(data.times)
        for name, time in (("first_time", ordered[:1]), ("last_time", ordered[-1:])):
            shown = data.clock.as_written(pl.Series(name, time))
            columns.append(shown if data.clock.kind == "date" else shown.cast(pl.Float64))
    return pl.DataFrame(columns)


def _placed(found: Patterns, changes: list[str], place: pl.DataFrame) -> Patterns:
    """Every window gets the same columns, so that their rows can share a file."""
    own, count = found.measures.to_dict(), len(changes)
    checks = [own.pop(name, pl.Series(name, [None] * count, pl.Boolean)) for name in CHECKS]
    shared = [*place, pl.Series("scope", [found.stats.thresholds["scope"]])]
    repeated = [one.new_from_index(0, count) if count else one.clear() for one in shared]
    measures = [*own.values(), *checks, pl.Series("change", changes, pl.String), *repeated]
    return replace(found, measures=pl.DataFrame(measures), windows=place)


def _reported_in(found: Patterns, positive: str) -> list[ReportedRow]:
    names, patterns = found.data.item_names.to_list(), found.patterns.packed()
    pairs = [(names[token_item(token)], token_scope(token)) for token in patterns.tokens.tolist()]
    sides = found["favours"].to_list()
    rows = zip(patterns.starts.tolist(), patterns.lengths.tolist(), sides, strict=True)
    return [
        ReportedRow(pattern=pairs[start : start + length], favours_positive=side == positive)
        for start, length, side in rows
    ]


def _with_patterns(found: Patterns, patterns: list[Any]) -> Patterns:
    """The result's patterns and then more, with no measures. The window may lack their items."""
    data, present = found.data, found.data.item_names.to_list()
    names = sorted({*present, *(name for pattern in patterns for name, _ in pattern)})
    codes = {name: code for code, name in enumerate(names)}
    items = np.array([codes[name] for name in present], np.int32)[data.items]
    blanks = pl.Series("support", [None] * (len(patterns) - len(found)), pl.Int64)
    return replace(
        found,
        data=replace(data, items=items, item_names=pl.Series("item", names)),
        patterns=PatternList.from_pairs(
            [(codes[name], scope) for name, scope in pattern] for pattern in patterns
        ),
        measures=pl.concat([found.measures, blanks.to_frame()], how="diagonal"),
    )
