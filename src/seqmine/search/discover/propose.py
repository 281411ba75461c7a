"""The search for links: each tested item in turn is the target, and every other a source.

Of the rival links into a target, the strongest is chosen, its exposed steps are set aside, and the
rest are scored again, so that no case is explained twice. That score takes the expected counts to
shrink alike; a link is counted exactly before it is chosen.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record, inlined, kernel, unsigned
from seqmine.core.parallel import in_threads, pieces_of
from seqmine.core.sorting import first_from
from seqmine.search.constraints import are_related
from seqmine.search.discover.chance import FIRST, REPEAT, Chance
from seqmine.search.discover.log import (
    MIN_CASES,
    NEARLY_ALL,
    ItemFacts,
    Log,
    is_routine,
    visits_of,
    window_open,
)
from seqmine.search.discover.screen import (
    Counts,
    Sources,
    count_cases,
    count_expected,
    expected_at_least,
    new_counts,
    sources_of,
)
from seqmine.search.discover.tally import evidence, passes, tally
from seqmine.search.discover.windows import MOST_WINDOWS, SAME_STEP

# What a source is to its target. It leads to it, or is in its step; or is in its step along with
# one that is chosen; or it comes before nearly all the target's first times, whatever the lift.
LEADS, JOINS, ACCOMPANIES, PRECEDES = 1, 2, 3, 4
PROPOSAL = np.dtype([("source", "i4"), ("target", "i4"), ("role", "i4")], align=True)
_MOST_LINKS = 32  # for one target

_RIVAL = np.dtype(
    [
        *[(name, "i8") for name in ("source", "row", "window")],
        *[(name, "f8") for name in ("observed", "expected")],  # with nothing set aside
        *[(name, "f8") for name in ("evidence", "exact")],  # `exact`: expected now, once counted
    ]
)
# A link with this share of the best evidence may stand in for the best.
_RIVALRY = 0.25
_LONGEST_DETOUR = 8
# Two links are compared on at most this many cases, evenly spaced.
_SAMPLE = 200
_MOST_MILESTONES = 8
_VISITS_PER_PIECE, _MOST_TARGETS_PER_PIECE = 60_000_000, 100


class _Target(NamedTuple):
    item: int
    kind: int
    bar: float
    room: int  # how many proposals there may be once it is done


class _Work(NamedTuple):
    """`rivals` and `explained` have a row for links in one step, and one for the others."""

    counts: Counts
    rivals: Array
    explained: Array  # by step: the last target that was explained there
    cases: Array  # the target's steps of this kind that are not yet explained
    spare: Array  # room for as many steps
    proposals: Array
    written: Array  # the number of proposals


def propose_links(
    log: Log, chance: Chance, facts: ItemFacts, tested: Array, bar: float, threads: int
) -> Iterator[Array]:
    """Links among the tested items, a piece at a time."""
    sources = sources_of(log, chance, tested[np.argsort(-facts.lateness[tested])], bar, threads)
    lengths = sources.step_starts[log.ends] - sources.step_starts[log.begins]
    scanned = np.bincount(log.items, lengths[log.steps] * log.is_first, len(facts.holders))
    most = _VISITS_PER_PIECE + 4 * len(log.sizes)
    costs = scanned[tested] + most / _MOST_TARGETS_PER_PIECE

    def search(piece: slice) -> Array:
        targets = tested[piece]
        most_cases = np.diff(log.item_starts)[targets].max(initial=0)
        work = _Work(
            new_counts(log, sources),
            np.empty((2, len(tested) * len(log.closes)), _RIVAL),
            np.full((2, len(log.sizes)), -1, np.int32),
            np.empty(most_cases, np.int32),
            np.empty(most_cases, np.int32),
            np.empty(len(targets) * _MOST_LINKS, PROPOSAL),
            np.zeros(1, np.int64),
        )
        _search(log, chance, sources, facts, targets, bar, work)
        return work.proposals[: work.written[0]].copy()

    pieces = pieces_of(costs, most)
    return in_threads(search, pieces, threads, len(pieces))


@kernel
def _search(
    log: Log,
    chance: Chance,
    sources: Sources,
    facts: ItemFacts,
    targets: Array,
    bar: float,
    work: _Work,
) -> None:
    for item in targets:
        room = work.written[0] + _MOST_LINKS
        # With one observation for each block, repeats in fewer blocks cannot pass.
        for kind in range(FIRST, REPEAT + (facts.repeat_blocks[item] >= 2 * bar)):
            target = _Target(item, kind, bar, room)
            cases = _list_cases(log, target, work)
            count_cases(log, sources, work.cases[:cases], work.counts)
            count_expected(log, chance, sources, item, kind, work.counts)
            listed = _list_rivals(log, chance, sources, facts, target, work)
            for later in range(2):
                if listed[later]:
                    rivals = work.rivals[later, : listed[later]]
                    _choose_links(log, chance, sources, target, rivals, work)


@inlined
def _list_rivals(
    log: Log, chance: Chance, sources: Sources, facts: ItemFacts, target: _Target, work: _Work
) -> tuple[int, int]:
    """List the links that could pass, in one step and across steps, and zero the counts.

    The sources come latest first, so the first milestones are those nearest to the target.
    """
    joined = later = 0
    counts, milestones = work.counts, _MOST_MILESTONES * (target.kind == FIRST)
    for row, source in enumerate(sources.items):
        ever = counts.observed[row, unsigned(len(log.closes) - 1)]
        is_met = max(ever, counts.observed[row, SAME_STEP]) >= MIN_CASES
        if is_met and not are_related(source, target.item, log.parents):
            if milestones and is_routine(ever, source, target.item, facts):
                _propose(source, target, PRECEDES, work)
                milestones -= 1
            due = 0.0
            for window in range(len(log.closes)):
                seen = counts.observed[row, window]
                # A wider window has at least the expected count of a narrower one.
                least, most = due if window > 1 else 0.0, sources.most_expected[seen]
                adds_none = window > 1 and seen == counts.observed[row, window - 1]
                if seen < MIN_CASES or adds_none or least > most:
                    due = least
                    continue
                due = counts.expected[row, window] * sources.units[target.item]
                if target.kind == FIRST:
                    enough = sources.most_expected[ever if window else seen]
                    due = expected_at_least(chance, sources, target.item, row, window, due, enough)
                if due <= most:
                    rival = work.rivals[min(window, 1), later if window else joined]
                    rival.source, rival.row, rival.window = source, row, window
                    rival.observed, rival.expected = seen, max(due, 1e-12)
                    joined, later = joined + (window == SAME_STEP), later + (window != SAME_STEP)
        for window in range(MOST_WINDOWS):
            counts.observed[row, window] = 0
        for window in range(MOST_WINDOWS):
            counts.expected[row, window] = 0
    return joined, later


@inlined
def _propose(source: int, target: _Target, role: int, work: _Work) -> None:
    if work.written[0] < target.room:
        proposal = work.proposals[work.written[0]]
        proposal.source, proposal.target, proposal.role = source, target.item, role
        work.written[0] += 1


@inlined
def _list_cases(log: Log, target: _Target, work: _Work) -> int:
    count, previous = 0, -1
    for step in log.steps[visits_of(log, target.item)]:
        work.cases[count] = step
        count += (previous >= log.begins[step]) == (target.kind == REPEAT)
        previous = step
    return count


@inlined
def _choose_links(
    log: Log, chance: Chance, sources: Sources, target: _Target, rivals: Array, work: _Work
) -> None:
    """The observed counts start and end at zero. Meanwhile they hold the cases set aside."""
    explained = work.explained[min(rivals[0].window, 1)]
    total = left = _list_cases(log, target, work)
    expected_left = float(total)
    while work.written[0] < target.room:
        left = _set_aside(log, sources, target, explained, left, work)
        _score(target, rivals, expected_left / total, work.counts)
        place = _next_link(log, chance, target, rivals, work.cases[:left], work)
        if place < 0:
            break
        link = rivals[place]
        _propose(link.source, target, JOINS if link.window == SAME_STEP else LEADS, work)
        _mark_exposed(log, link, explained, target.item)
        expected_left, link.observed = max(expected_left - link.exact, 1.0), 0
    for row in range(len(sources.items) if left < total else 0):
        for window in range(MOST_WINDOWS):
            work.counts.observed[row, window] = 0


@inlined
def _set_aside(
    log: Log, sources: Sources, target: _Target, explained: Array, count: int, work: _Work
) -> int:
    """Returns how many cases are left."""
    left = gone = 0
    for place in range(count):
        step = work.cases[left] = work.spare[gone] = work.cases[place]
        left, gone = (
            left + (explained[step] != target.item),
            gone + (explained[step] == target.item),
        )
    count_cases(log, sources, work.spare[:gone], work.counts)
    return left


@inlined
def _score(target: _Target, rivals: Array, share_left: float, set_aside: Counts) -> None:
    for place in range(len(rivals)):
        rival = rivals[place]
        seen = rival.observed - set_aside.observed[rival.row, rival.window]
        due = rival.expected * share_left
        # The least spread is that of cases which each have a block to themselves.
        could_pass = passes(seen, due, (seen - due) ** 2 / max(seen, 1), target.kind, target.bar)
        rival.evidence, rival.exact = evidence(seen, due) if could_pass else 0.0, 0.0


@inlined
def _next_link(
    log: Log, chance: Chance, target: _Target, rivals: Array, cases: Array, work: _Work
) -> int:
    """The place of the strongest link or of a nearer one, if it passes when counted, or -1."""
    while True:
        best = 0
        for place in range(len(rivals)):
            best = place if rivals[place].evidence > rivals[best].evidence else best
        if not rivals[best].evidence:
            return -1
        if rivals[best].exact:
            best = _nearest(log, target, rivals, best, cases, work)
            if rivals[best].exact:
                return best
        link = rivals[best]
        source = log.steps[visits_of(log, link.source)], log.steps[:0]
        explained = work.explained[min(link.window, 1)]
        seen, due, spread = tally(
            log, chance, source, target.item, link.window, target.kind, explained
        )
        link.exact = due
        if not passes(seen, due, spread, target.kind, target.bar):
            link.evidence = link.observed = 0


@inlined
def _nearest(log: Log, target: _Target, rivals: Array, best: int, cases: Array, work: _Work) -> int:
    """A rival that stands between the best link and the target is the middle of a path."""
    least = rivals[best].evidence * _RIVALRY
    for _ in range(_LONGEST_DETOUR):
        link, most = rivals[best], 0.0
        count = _list_exposed(log, link, cases, work.spare)
        sample = work.spare[: count : 1 + count // _SAMPLE]
        for place in range(len(rivals)):
            rival = rivals[place]
            if rival.evidence > max(least, most) and not are_related(
                rival.source, link.source, log.parents
            ):
                shared, nearer = _overlap(log, link, rival, sample)
                if link.window == SAME_STEP and 2 * shared >= len(sample):
                    _propose(rival.source, target, ACCOMPANIES, work)
                if shared >= NEARLY_ALL * len(sample) and 2 * nearer > shared:
                    best, most = place, rival.evidence
        if not most:
            break
    return best


@inlined
def _list_exposed(log: Log, link: Record, cases: Array, into: Array) -> int:
    count = place = 0
    for step in cases:
        into[count] = step
        exposer, place = _exposer(log, link, step, place)
        count += exposer >= 0
    return count


@inlined
def _overlap(log: Log, link: Record, rival: Record, cases: Array) -> tuple[int, int]:
    """Of the link's cases, those that the rival shares, and those to which it is nearer."""
    shared = nearer = own_place = place = 0
    for seen, step in enumerate(cases):
        if 2 * (seen - shared) > len(cases):
            break
        other, place = _exposer(log, rival, step, place)
        if other >= 0:
            own, own_place = _exposer(log, link, step, own_place)
            shared, nearer = shared + 1, nearer + (own < other)
    return shared, nearer


@inlined
def _exposer(log: Log, link: Record, step: int, place: int) -> tuple[int, int]:
    """The source's latest step that exposes this one, or -1, and where to look on from."""
    steps = log.steps[visits_of(log, link.source)]
    place = first_from(steps, place, len(steps), log.begins[step])
    while place < len(steps) and window_open(log, link.window, steps[place]) <= step:
        place += 1
    exposes = place > 0 and log.closes[link.window, steps[place - 1]] > step
    return steps[place - 1] if exposes else -1, place


@inlined
def _mark_exposed(log: Log, link: Record, explained: Array, item: int) -> None:
    done = 0
    for source in log.steps[visits_of(log, link.source)]:
        stop = log.closes[link.window, source]
        for step in range(max(done, window_open(log, link.window, source)), stop):
            explained[step] = item
        done = max(done, stop)
