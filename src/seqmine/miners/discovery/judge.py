"""How any pattern compares with chance. `discover` and `explain` both take their figures here."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import combinations, pairwise, product
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.compiled import Array
from seqmine.core.memory import thread_count
from seqmine.core.pattern_list import PatternList
from seqmine.core.progress import report
from seqmine.core.store import Sequences
from seqmine.miners.entity_sample import select_entity_sample
from seqmine.search.discover.chance import FIRST, REPEAT, fit_chance
from seqmine.search.discover.contexts import with_contexts
from seqmine.search.discover.log import MIN_CASES, facts_of, is_routine, log_of
from seqmine.search.discover.order import leans
from seqmine.search.discover.tally import Questions, evidence, passes, tallies
from seqmine.search.discover.windows import MOST_WINDOWS, SAME_STEP
from seqmine.search.gaps import windows_of
from seqmine.search.matching.holders import match_ends, match_patterns

DEFAULT_ALPHA = 0.05
MOST_ITEMS = 20_000
BOTH = (FIRST, REPEAT)
_LEANING, _ONE_WAY = 0.5, 0.8

Pattern: TypeAlias = tuple[tuple[int, ...], ...]
# A source, a target, and whether they are in one step.
Pair: TypeAlias = tuple[int, int, bool]


class Order(StrEnum):
    """From the strongest claim to the weakest. Only `explain` ever says `REVERSED`."""

    IN_ORDER = "in order"
    UNCLEAR = "unclear"
    EITHER = "either"
    REVERSED = "reversed"
    TOGETHER = "together"


class Link(NamedTuple):
    source: int
    target: int
    window: int
    kinds: tuple[int, ...]  # of the cases that are counted: first times, repeats or both
    observed: float
    expected: float
    evidence: float
    passes: bool
    order: Order = Order.TOGETHER
    is_routine: bool = False  # it passes by its order alone

    @property
    def lift(self) -> float:
        return self.observed / self.expected if self.expected else math.nan


class Count(NamedTuple):
    """The cases of a pattern's last item that follow or join the rest of it."""

    observed: float
    expected: float
    base: int  # the sequences that hold the rest


class Judge:
    """A log, what chance would put in it, and the bars that a finding must clear."""

    def __init__(
        self, data: Sequences, limits: Mapping[str, Any], alpha: float, jobs: int | None = None
    ) -> None:
        sample = select_entity_sample(data)
        self.full_data, self.notes = data, sample.notes
        self.data, self.limits = sample.data, limits
        self.threads = thread_count(jobs)
        self.log, self.max_gaps = log_of(
            sample.data,
            limits,
            sample.entity_ids,
            sample.max_blocks_per_entity,
            1 if sample.has_many_entities else sample.max_blocks_per_entity,
        )
        self.visits = np.diff(self.log.item_starts)
        is_group = data.hierarchy.is_group if data.hierarchy else np.zeros(len(self.visits), bool)
        self.facts = facts_of(self.log)
        chance = fit_chance(self.log, is_group, self.threads)
        self.chance = with_contexts(self.log, chance, self.facts, self.threads)
        # The filters have no say in the bars, so that they change no link's verdict.
        tested = min(max(int((self.visits >= MIN_CASES).sum()), 2), MOST_ITEMS)
        chance_each = alpha / (tested**2 * MOST_WINDOWS)
        self.bar = -math.log(chance_each / len(BOTH))
        self._least_z = -NormalDist().inv_cdf(chance_each)
        self._links: dict[Pair, Link] = {}

    def _time_limits(self, window: int) -> TimeLimits:
        max_gap = self.max_gaps[window if window != SAME_STEP else -1]
        min_gap, max_span = self.limits.get("min_gap"), self.limits.get("max_span")
        return self.data.clock.time_limits(min_gap, max_gap, max_span)

    def links(self, pairs: Iterable[Pair]) -> list[Link]:
        """Each pair's link in the window that suits it best. In one step, either may be source."""
        asked = [(b, a, same) if same and b < a else (a, b, same) for a, b, same in pairs]
        if new := [pair for pair in dict.fromkeys(asked) if pair not in self._links]:
            self._add_links(new)
        return [self._links[pair] for pair in asked]

    def verdicts(self, patterns: Sequence[Pattern]) -> list[tuple[list[Link], Count]]:
        """For patterns of two items or more: the links that tie each together, and its cases."""
        self.links(pair for pattern in patterns for pair in _pairs_in(pattern))
        trees = [self._tree(pattern) for pattern in patterns]
        widest = [max(link.window for link in links) for links, _ in trees]
        lasts = [
            links[-1]._replace(target=last, window=window if links[-1].window else SAME_STEP)
            for (links, last), window in zip(trees, widest, strict=True)
        ]
        rests = [
            (*pattern[:-1], tuple(item for item in pattern[-1] if item != last.target))
            for pattern, last in zip(patterns, lasts, strict=True)
        ]
        counts = self.counts(rests, widest, lasts)
        if len(self.data) < len(self.full_data):
            bases = self.supports(rests, widest)
            counts = [count._replace(base=base) for count, base in zip(counts, bases, strict=True)]
        return [(links, count) for (links, _), count in zip(trees, counts, strict=True)]

    def counts(
        self, rests: Sequence[Pattern], windows: Sequence[int], lasts: Sequence[Link]
    ) -> list[Count]:
        """Each last link's cases, with a whole pattern, matched in that window, as its source."""
        found: dict[int, Count] = {}
        for rows, starts, steps in self._matched(match_ends, self.data, rests, windows):
            _, targets, own = _columns([lasts[row] for row in rows])
            questions = Questions(starts[:-1], starts[1:], targets, own, steps)
            if self.limits.get("max_span") is not None:
                ends = self._deadlines([rests[row] for row in rows], windows[rows[0]])
                questions = questions._replace(deadlines=np.concatenate([last for _, last in ends]))
            counted = tallies(self.log, self.chance, questions, self.threads)
            for place, row in enumerate(rows):
                observed, expected, _ = counted[place, list(lasts[row].kinds)].sum(0).tolist()
                begins = self.log.begins[steps[starts[place] : starts[place + 1]]]
                base = int(np.count_nonzero(begins[1:] != begins[:-1])) + bool(len(begins))
                found[row] = Count(observed, expected, base)
        return [found[row] for row in range(len(rests))]

    def supports(
        self, patterns: Sequence[Pattern], windows: Sequence[int], by_step: bool = False
    ) -> list[int]:
        """How many sequences hold each pattern in its window, or at how many steps it ends.

        Sequences are counted in the whole log, and steps in the part that is tested.
        """
        counts = np.zeros(len(patterns), np.int64)
        match, data = (match_ends, self.data) if by_step else (match_patterns, self.full_data)
        for rows, starts, _ in self._matched(match, data, patterns, windows):
            counts[rows] = np.diff(starts)
        return list(counts.tolist())

    def _matched(
        self,
        match: Callable[..., tuple[Array, Array]],
        data: Sequences,
        patterns: Sequence[Pattern],
        windows: Sequence[int],
    ) -> Iterator[tuple[list[int], Array, Array]]:
        for window in set(windows):
            report(0)
            rows = [row for row, own in enumerate(windows) if own == window]
            coded = pattern_list(patterns[row] for row in rows)
            yield rows, *match(data, coded, self._time_limits(window))

    def _deadlines(self, patterns: list[Pattern], window: int) -> list[tuple[Array, Array]]:
        """The steps at which each pattern ends, and the last step within the span of each."""
        limits, whole = self._time_limits(window), [tuple(filter(None, one)) for one in patterns]
        span_last = windows_of(self.data, limits).span_last
        prefixes = sorted({one[: n + 1] for one in whole for n in range(len(one))}, key=len)
        starts, steps = match_ends(self.data, pattern_list(prefixes), limits)
        found: dict[Pattern, tuple[Array, Array]] = {}
        for prefix, ends in zip(prefixes, np.split(steps, starts[1:-1]), strict=True):
            if len(prefix) == 1:
                found[prefix] = ends, span_last[ends] if len(span_last) else self.log.ends[ends]
            else:  # the latest match that it can extend has the latest start
                earlier, deadlines = found[prefix[:-1]]
                latest = np.searchsorted(self.log.opens[earlier], ends, "right") - 1
                found[prefix] = ends, deadlines[latest]
        return [found[one] for one in whole]

    def _tree(self, pattern: Pattern) -> tuple[list[Link], int]:
        """The strongest links that tie all its items together, and the item that is tied last."""
        links: list[Link] = []
        for place, step in enumerate(pattern):
            if place:
                between = product(pattern[place - 1], step, [False])
                links.append(max(self.links(between), key=_strength))
            inside = self.links((*pair, True) for pair in combinations(step, 2))
            tied = [max(inside, key=_strength).source if inside else step[0]]
            while len(tied) < len(step):
                ties = (link for link in inside if (link.source in tied) != (link.target in tied))
                links.append(link := max(ties, key=_strength))
                tied.append(link.target if link.source in tied else link.source)
        return links, tied[-1]

    def _add_links(self, pairs: list[Pair]) -> None:
        joined, later = ([pair[:2] for pair in pairs if pair[2] == same] for same in (True, False))
        ways = self._measured([way for pair in joined for way in (pair, pair[::-1])], [SAME_STEP])
        for pair, (one,), (other,) in zip(joined, ways[::2], ways[1::2], strict=True):
            self._links[*pair, True] = max(one, other, key=_strength)
        for link in self._ordered(self._measured(later, range(1, len(self.max_gaps)))):
            self._links[link.source, link.target, False] = link

    def _tallies(self, pairs: list[tuple[int, int]], windows: Sequence[int]) -> Array:
        """For each pair in each window."""
        sources, targets, own = _columns([(*pair, window) for pair in pairs for window in windows])
        starts = self.log.item_starts
        questions = Questions(starts[sources], starts[sources + 1], targets, own, self.log.steps)
        return tallies(self.log, self.chance, questions, self.threads)

    def _measured(self, pairs: list[tuple[int, int]], windows: Sequence[int]) -> list[list[Link]]:
        counts = iter(self._tallies(pairs, windows).tolist())
        return [[self._link(*pair, window, next(counts)) for window in windows] for pair in pairs]

    def _link(
        self, source: int, target: int, window: int, counts: list[tuple[float, float, float]]
    ) -> Link:
        """Only the kinds of cases in which the link passes count, or else all do."""
        kinds = tuple(kind for kind in BOTH if passes(*counts[kind], kind, self.bar))
        observed, expected = (sum(counts[kind][part] for kind in kinds or BOTH) for part in (0, 1))
        total = sum(evidence(*counts[kind][:2]) for kind in kinds) or evidence(observed, expected)
        return Link(source, target, window, kinds or BOTH, observed, expected, total, bool(kinds))

    def _ordered(self, ladders: list[list[Link]]) -> list[Link]:
        """The best of each pair's windows, with its order. With no pass, that is the widest."""
        best = [
            max((link for link in ladder if link.passes), key=_strength, default=ladder[-1])
            for ladder in ladders
        ]
        links = [link._replace(order=self._order(*lean)) for link, lean in self._leans(best)]
        routine = {link[:2]: link for link in self._routine(links)}
        return [max(link, routine.get(link[:2], link), key=_strength) for link in links]

    def _routine(self, links: list[Link]) -> Iterator[Link]:
        """A step that nearly everyone takes at one point has no lift, so its order is the test."""
        pairs = [link[:2] for link in links if self.facts.is_milestone[link.source]]
        widest = len(self.max_gaps) - 1
        counts = self._tallies(pairs, [widest])[:, FIRST].tolist()
        common = [
            Link(*pair, widest, (FIRST,), observed, expected, 0, True, Order.IN_ORDER, True)
            for pair, (observed, expected, _) in zip(pairs, counts, strict=True)
            if is_routine(observed, *pair, self.facts)
        ]
        for link, (mean, z) in self._leans(common):
            if mean >= _ONE_WAY and z >= self._least_z:
                yield link._replace(evidence=z**2 / 2)

    def _leans(self, links: list[Link]) -> Iterable[tuple[Link, tuple[float, float]]]:
        found = leans(self.log, *_columns(links), self.threads)
        return zip(links, found[["mean", "z"]].tolist(), strict=True)

    def _order(self, mean: float, z: float) -> Order:
        if z >= self._least_z:
            return Order.IN_ORDER
        if abs(mean) < _LEANING:
            return Order.EITHER
        return Order.UNCLEAR if mean > 0 else Order.REVERSED


def pattern_list(patterns: Iterable[Pattern]) -> PatternList:
    return PatternList.from_pairs(
        [(item, int(not place)) for step in pattern for place, item in enumerate(sorted(step))]
        for pattern in patterns
    )


def _pairs_in(pattern: Pattern) -> Iterable[Pair]:
    for step in pattern:
        yield from ((*pair, True) for pair in combinations(step, 2))
    for before, after in pairwise(pattern):
        yield from product(before, after, [False])


def _strength(link: Link) -> tuple[bool, float]:
    return link.passes, link.evidence


def _columns(links: Sequence[tuple[Any, ...]]) -> tuple[Array, Array, Array]:
    sources, targets, windows = np.array([link[:3] for link in links], np.int64).reshape(-1, 3).T
    return sources.copy(), targets.copy(), windows.copy()
