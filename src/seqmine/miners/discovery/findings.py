"""The whole run: from a log to its findings, or to the best so far if it is stopped."""

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.progress import stage
from seqmine.miners.discovery.figures import SCHEMA, figures
from seqmine.miners.discovery.joining import Sprout, distinct, itemsets, once_each, paths
from seqmine.miners.discovery.judge import MOST_ITEMS, Judge, Link, Order, Pattern
from seqmine.miners.request import Request
from seqmine.search.constraints import ENDS, EXCLUDED, REQUIRED, STARTS, Constraints
from seqmine.search.discover.log import MIN_CASES, NEARLY_ALL
from seqmine.search.discover.propose import (
    ACCOMPANIES,
    JOINS,
    LEADS,
    PRECEDES,
    PROPOSAL,
    propose_links,
)
from seqmine.search.running.stops import Interrupted, Stop, time_limit

# A stopped run makes findings of this many of its links, so that it ends at once.
_LINKS_WHEN_STOPPED = 300


def search(
    request: Request, constraints: Constraints
) -> tuple[list[Pattern], pl.DataFrame, Stop | None]:
    options, judge, proposed = request.options, None, [np.empty(0, PROPOSAL)]
    try:
        with time_limit(options["timeout"]):
            with stage("Working out what chance would give"):
                judge = Judge(request.data, request.limits, options["alpha"], options["jobs"])
            request.notes.extend(judge.notes)
            tested = _testable_items(judge, constraints)
            if len(tested) > MOST_ITEMS:
                request.notes.append(f"Only the {MOST_ITEMS:,} commonest items were tested.")
            model = judge.log, judge.chance, judge.facts
            with stage("Searching for links"):
                for piece in propose_links(*model, tested[:MOST_ITEMS], judge.bar, judge.threads):
                    proposed.append(piece)
            return *_findings(judge, np.concatenate(proposed), constraints), None
    except (Stop, KeyboardInterrupt) as reason:
        stop = reason if isinstance(reason, Stop) else Interrupted()
    if judge is None:
        return [], SCHEMA.to_frame(), stop
    return *_findings(judge, np.concatenate(proposed)[:_LINKS_WHEN_STOPPED], constraints), stop


def _testable_items(judge: Judge, constraints: Constraints) -> Array:
    """The commonest first."""
    visits, parents = judge.visits, judge.log.parents
    wanted = (visits >= MIN_CASES) & (judge.facts.holders >= constraints.min_support)
    wanted &= constraints.roles & EXCLUDED == 0
    # A group that is never there without one of its members says no more than that member.
    members = np.flatnonzero(parents >= 0)
    wanted[parents[members[visits[members] == visits[parents[members]]]]] = False
    items = np.flatnonzero(wanted)
    return items[np.argsort(-visits[items], kind="stable")]


@stage("Joining the links")
def _findings(
    judge: Judge, proposed: Array, constraints: Constraints
) -> tuple[list[Pattern], pl.DataFrame]:
    def passing(role: int) -> list[Link]:
        pairs = proposed[proposed["role"] == role][["source", "target"]].tolist()
        links = judge.links((a, b, role in (JOINS, ACCOMPANIES)) for a, b in pairs)
        return [one for one in dict.fromkeys(links) if one.passes and one.order != Order.REVERSED]

    later, holders, parents = passing(LEADS), judge.facts.holders, judge.log.parents
    explained = {one.target for one in later if one.observed >= NEARLY_ALL * holders[one.target]}
    for link in passing(PRECEDES):
        if link.order == Order.IN_ORDER and link.target not in explained:
            explained.add(link.target)
            later.append(link)
    patterns = [
        sprout.pattern
        for sprouts in (
            paths(judge, once_each(later, parents), constraints),
            itemsets(judge, once_each(passing(JOINS), parents), passing(ACCOMPANIES), constraints),
        )
        for sprout in distinct(_wanted(judge, sprouts, constraints), parents)
    ]
    return patterns, figures(judge, patterns).drop("beyond_chance")


def _wanted(judge: Judge, sprouts: list[Sprout], constraints: Constraints) -> list[Sprout]:
    """The filters apply before `distinct`, so that a part stands in for a whole that fails."""
    sprouts = [sprout for sprout in sprouts if _meets(sprout.pattern, constraints)]
    windows = [max(link.window for link in sprout.links) for sprout in sprouts]
    supports = judge.supports([sprout.pattern for sprout in sprouts], windows)
    return [
        sprout
        for sprout, support in zip(sprouts, supports, strict=True)
        if support >= constraints.min_support
    ]


def _meets(pattern: Pattern, constraints: Constraints) -> bool:
    roles, items = constraints.roles, [item for step in pattern for item in step]
    return (
        len(items) >= constraints.min_length
        and sum(roles[item] & REQUIRED > 0 for item in set(items)) == constraints.required
        and (not constraints.limits_start or any(roles[item] & STARTS for item in pattern[0]))
        and (not constraints.limits_end or any(roles[item] & ENDS for item in pattern[-1]))
    )
