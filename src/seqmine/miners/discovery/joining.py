"""Joining links into paths and itemsets, so that each effect is one finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import merge
from itertools import combinations, islice, pairwise, permutations, product
from typing import NamedTuple

from seqmine.core.compiled import Array
from seqmine.miners.discovery.judge import Count, Judge, Link, Order, Pattern
from seqmine.search.constraints import Constraints, are_related
from seqmine.search.discover.log import MIN_CASES
from seqmine.search.discover.windows import SAME_STEP

_LONGEST = 32
_MOST_TRIED = 4
# Of any link's cases, so that a rare pattern cannot borrow the evidence of common links.
_LEAST_SHARE = 0.3
_DIRECTED = (Order.IN_ORDER, Order.UNCLEAR)


class Sprout(NamedTuple):
    """A pattern that has grown from one link, its seed."""

    pattern: Pattern
    links: tuple[Link, ...]  # the seed last
    weight: float = 0  # how many cases it accounts for

    @property
    def items(self) -> list[int]:
        return [item for step in self.pattern for item in step]

    @property
    def ties(self) -> list[tuple[int, int]]:
        """The pairs of items about which it says something."""
        is_path = len(self.pattern) > 1
        return list(pairwise(self.items) if is_path else combinations(self.items, 2))


def paths(judge: Judge, links: list[Link], constraints: Constraints) -> list[Sprout]:
    """Each link, and each path that grows backwards from it and keeps half of its cases."""
    into: dict[int, list[Link]] = defaultdict(list)
    for link in links:
        into[link.target] += [link] * (link.order in _DIRECTED)

    def longer(sprout: Sprout) -> Iterator[Sprout]:
        *others, last = sprout.items
        if sprout.links[-1].order not in _DIRECTED or others[0] == last:
            return
        for link in into[others[0]]:
            closes_cycle = link.source == last and not constraints.no_repeats
            if _is_new(link.source, others if closes_cycle else sprout.items, judge):
                yield Sprout(((link.source,), *sprout.pattern), (link, *sprout.links))

    def weighed(sprouts: list[Sprout]) -> list[Sprout]:
        windows = [max(link.window for link in sprout.links[:-1]) for sprout in sprouts]
        rests, seeds = [one.pattern[:-1] for one in sprouts], [one.links[-1] for one in sprouts]
        counts = zip(sprouts, seeds, judge.counts(rests, windows, seeds), strict=True)
        return [sprout._replace(weight=_weight(seed, count)) for sprout, seed, count in counts]

    seeds = [Sprout(((link.source,), (link.target,)), (link,)) for link in links]
    weights = {link: _weight(link, link) for link in links}
    return _grown(seeds, weights, longer, weighed, constraints.max_length)


def itemsets(
    judge: Judge, links: list[Link], companions: list[Link], constraints: Constraints
) -> list[Sprout]:
    """Each link, and each itemset that grows from it and keeps half of its steps."""

    def steps_with(patterns: list[Pattern]) -> list[int]:
        return judge.supports(patterns, [SAME_STEP] * len(patterns), by_step=True)

    every = list(dict.fromkeys(links + companions))
    pairs: list[Pattern] = [(tuple(sorted(link[:2])),) for link in every]
    steps = dict(zip(every, steps_with(pairs), strict=True))
    around = defaultdict(list)
    for link in sorted(every, key=lambda link: -link.evidence):
        around[link.source].append(link)
        around[link.target].append(link)

    def larger(sprout: Sprout) -> Iterator[Sprout]:
        items = sprout.items
        met = set(items)
        for link in merge(*(around[item] for item in items), key=lambda link: -link.evidence):
            item = link.target if link.source in items else link.source
            if item not in met and _is_new(item, items, judge):
                yield Sprout((tuple(sorted([item, *items])),), (link, *sprout.links))
            met.add(item)

    def weighed(sprouts: list[Sprout]) -> list[Sprout]:
        counts = steps_with([sprout.pattern for sprout in sprouts])
        return [one._replace(weight=count) for one, count in zip(sprouts, counts, strict=True)]

    seeds = [Sprout(pair, (link,)) for link, pair in zip(links, pairs, strict=False)]
    longest = min(constraints.max_length, constraints.max_itemset_size)
    return _grown(seeds, steps, larger, weighed, longest)


def _weight(seed: Link, count: Count | Link) -> float:
    return count.observed - (0 if seed.is_routine else count.expected)


def _is_new(item: int, items: list[int], judge: Judge) -> bool:
    return not any(are_related(item, other, judge.log.parents) for other in items)


def _grown(
    seeds: list[Sprout],
    weights: Mapping[Link, float],
    extended: Callable[[Sprout], Iterable[Sprout]],
    weighed: Callable[[list[Sprout]], list[Sprout]],
    longest: int,
) -> list[Sprout]:
    """Each sprout takes, round by round, the extension that keeps the most cases."""

    def least(sprout: Sprout) -> float:
        commonest = max(weights[link] for link in sprout.links)
        return max(weights[sprout.links[-1]] / 2, commonest * _LEAST_SHARE, MIN_CASES)

    found: dict[Pattern, Sprout] = {}
    growing = [seed._replace(weight=weights[seed.links[0]]) for seed in seeds]
    for length in range(2, min(longest, _LONGEST) + 1):
        if length > 2:
            tried = [one for sprout in growing for one in islice(extended(sprout), _MOST_TRIED)]
            kept = (one for one in weighed(tried) if one.weight >= least(one))
            best = {one.links[-1]: one for one in sorted(kept, key=lambda one: one.weight)}
            growing = list(best.values())
        found |= {sprout.pattern: sprout for sprout in growing}
    return list(found.values())


class Ties:
    """Ordered pairs of items, each with a weight. A pair also stands for those of its relatives.

    Two items are related just when the marks of one meet the probes of the other. ~g is "under g".
    """

    def __init__(self, parents: Array) -> None:
        self._parents = parents
        self._weights: dict[tuple[int, int], float] = {}

    def add(self, source: int, target: int, weight: float) -> None:
        for tie in product(self._marks(source), self._marks(target)):
            self._weights[tie] = max(self._weights.get(tie, 0), weight)

    def weight(self, source: int, target: int) -> float:
        """The greatest weight of a related pair, or 0."""
        ties = product(self._probes(source), self._probes(target))
        return max(self._weights.get(tie, 0) for tie in ties)

    def _marks(self, item: int) -> list[int]:
        return [item, *(~group for group in self._ancestors(item))]

    def _probes(self, item: int) -> list[int]:
        return [item, ~item, *self._ancestors(item)]

    def _ancestors(self, item: int) -> Iterator[int]:
        while len(self._parents) and (item := int(self._parents[item])) >= 0:
            yield item


def once_each(links: list[Link], parents: Array) -> list[Link]:
    """The strongest of the links that differ only in their levels, or in a direction unproven.

    An effect of one member is diluted in its group, and a group's is split among its members, so
    the evidence is greatest at the level where the effect lies.
    """
    kept, taken = [], Ties(parents)
    for link in sorted(links, key=lambda link: (-link.evidence, link.source, link.target)):
        is_mutual = link.order in (Order.EITHER, Order.TOGETHER)
        if not (taken.weight(*link[:2]) or (is_mutual and taken.weight(link.target, link.source))):
            kept.append(link)
            taken.add(link.source, link.target, link.evidence)
    return kept


def distinct(sprouts: list[Sprout], parents: Array) -> list[Sprout]:
    """Those that say something new. An item more is worth half of the cases.

    A tie has been said once a kept sprout holds it in half as many cases. A rare branch of a kept
    sprout goes without the trunk, which a shorter sprout offers.
    """
    kept, held = [], Ties(parents)
    for sprout in sorted(sprouts, key=lambda one: (-one.weight * 2 ** len(one.links), one.pattern)):
        before = [held.weight(*tie) for tie in sprout.ties]
        is_new = 2 * sum(cases >= sprout.weight / 2 for cases in before) <= len(before)
        if is_new and max(before) <= 2 * sprout.weight:
            kept.append(sprout)
            pairs = combinations if len(sprout.pattern) > 1 else permutations
            for source, target in pairs(sprout.items, 2):
                held.add(source, target, sprout.weight)
    return kept
