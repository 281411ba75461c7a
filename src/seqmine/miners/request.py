"""One call of a miner: its data, and the options that all miners share, resolved.

With no threshold it chooses limits, from the data and the options alone, never from the machine.
"""

import math
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np

from seqmine.core.clock import TimeLimits
from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.memory import thread_count
from seqmine.core.messages import counted, option, settings, worded
from seqmine.core.options.amounts import support_count
from seqmine.core.options.declare import declared
from seqmine.core.options.mining import ChoiceOptions, default_support, limited_length
from seqmine.core.options.partitions import cluster_in
from seqmine.core.store import Sequences, count_steps
from seqmine.io.lookup import did_you_mean
from seqmine.io.read import Source, read_for
from seqmine.io.table import folded
from seqmine.miners.matching import TIME_LIMITS
from seqmine.results.description import Budget, Miner
from seqmine.search.constraints import ENDS, EXCLUDED, REQUIRED, STARTS, UNLIMITED, Constraints
from seqmine.search.running.collector import Ranking
from seqmine.search.running.protocol import Batch
from seqmine.search.running.runner import Resources, run_search
from seqmine.search.running.stops import Interrupted, Stop
from seqmine.search.support.support_search import support_search

_ROLES = {"exclude": EXCLUDED, "contains": REQUIRED, "starts_with": STARTS, "ends_with": ENDS}
_DEFAULT_TOP = 50
# Closed and maximal patterns are chosen from all the others, so a top cannot prune for them.
_FILTERED = Budget(patterns=1_000_000)
_SUPPORT_FACTORS = (1, 2, 5, 10, 20, 50, 75)
_SAMPLED_SEQUENCES = 5000
# Extending a pattern costs this plus the number of frequent items, in each sequence that holds it.
_ROW_COST = 200
_MOST_COST = 1.2e10  # for each million events: a second or two


@dataclass(frozen=True)
class Request:
    miner: Miner
    data: Sequences
    options: Mapping[str, Any]  # checked, with every default filled in, and read-only
    # No threshold was given, so the limits are defaults, and rows that say nothing may be dropped.
    has_default_limits: bool = False
    # No length was given either, so rows of one item are dropped.
    selective: bool = False
    # The data is one window of a stream.
    is_window: bool = False
    # What `Stats` will show: the miner adds its own resolved thresholds and notes.
    thresholds: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    @classmethod
    def of(cls, miner: Miner, source: Sequences | Source, options: Mapping[str, Any]) -> "Request":
        _refuse_contradictions(options)
        try:
            data = read_for(source, options, **reading_for_count({}, options)).with_groups()
        except MissingColumn as error:
            error.add_note(
                f"Name the columns first: seqmine.{miner.name}(seqmine.read(source, item=...))"
            )
            raise
        request = cls(miner, data, MappingProxyType(dict(options)))
        has_threshold = any(options[name] is not None for name in miner.thresholds)
        return request if has_threshold else _with_default_limits(request)

    def but(self, data: Sequences | None = None, **options: Any) -> "Request":
        """The same run, and its notes, with other data or options."""
        data = self.data if data is None else data
        return replace(self, data=data, options=MappingProxyType({**self.options, **options}))

    @property
    def jobs(self) -> int:
        return thread_count(self.options["jobs"])

    @property
    def filters_after(self) -> bool:
        """Whether rows can only be judged once all are found."""
        return bool(self.options["closed"] or self.options["maximal"])

    @property
    def counts_occurrences(self) -> bool:
        return self.options.get("count") == "occurrences"

    @property
    def total(self) -> int:
        """The most that a support can be: the sequences, or for occurrences the steps."""
        return count_steps(self.data) if self.counts_occurrences else len(self.data)

    @property
    def limits(self) -> dict[str, Any]:
        """The gap and span options, as they were given."""
        return {name: self.options.get(name) for name in TIME_LIMITS}

    @property
    def time_limits(self) -> TimeLimits:
        return self.data.clock.time_limits(*self.limits.values())

    def record(self, **thresholds: Any) -> None:
        """Note resolved thresholds for `Stats`, as plain numbers and text."""
        for name, value in thresholds.items():
            if isinstance(value, Fraction | Decimal):
                value = int(value) if value == int(value) else float(value)
            if value is not None and value is not False:
                self.thresholds[name] = list(value) if isinstance(value, tuple) else value

    def min_support(self) -> int:
        """The miner's least support, as a count."""
        name, total = self.miner.thresholds[0], self.total
        given = self.options[name]
        count = 1 if given is None else support_count(given, total, option(name))
        if count > total:
            noun = "step" if self.counts_occurrences else "sequence"
            has = f" is {count:,}, but the data has {counted(total, noun)}."
            self.notes.append(option(name) + has)
        self.record(**{name: count}, count=self.counts_occurrences and "occurrences")
        return count

    def constraints(self, min_support: int) -> Constraints:
        """The length and item options, for a kernel."""
        options = self.options
        self.record(**{name: options.get(name) for name in declared(ChoiceOptions)})
        roles = np.zeros(len(self.data.item_names), np.uint8)
        for name, role in _ROLES.items():
            roles[self._codes(name)] |= role
        hierarchy = self.data.hierarchy
        if hierarchy and options["exclude"]:
            roles[hierarchy.beneath(np.flatnonzero(roles & EXCLUDED))] |= EXCLUDED
        starters = np.flatnonzero(roles & STARTS)
        return Constraints(
            roles=roles,
            min_support=min(min_support, self.total + 1),
            min_length=min(options["min_length"] or 1, UNLIMITED),
            max_length=min(options["max_length"] or UNLIMITED, UNLIMITED),
            max_itemset_size=min(options.get("max_itemset_size") or UNLIMITED, UNLIMITED),
            no_repeats=bool(options.get("no_repeats")),
            required=len(options["contains"] or ()),
            limits_start=bool(options.get("starts_with")),
            last_start_item=int(starters.max(initial=-1)),
            limits_end=bool(options.get("ends_with")),
            parents=hierarchy.parents if hierarchy else np.empty(0, np.int32),
        )

    def _codes(self, keyword: str) -> list[int]:
        codes = {name: self.data.item_code(name) for name in self.options.get(keyword) or ()}
        for name in (name for name, code in codes.items() if code is None):
            names = self.data.item_names
            hint = did_you_mean(name, names)
            message = option(keyword) + f" names {name!r}, but the data has no such item.{hint}"
            if "," in name:
                several = worded(python=" Give a list", command=" Repeat the flag")
                message += several + " for several items."
            # An item may well be absent from one sample or window, but this is a slip.
            if not self.is_window and folded(name) in map(folded, names):
                raise SeqmineError(message)
            self.notes.append(message)
        return [code for code in codes.values() if code is not None]


def reading_for_count(reading: dict[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """When occurrences are counted, a log needs no id column."""
    return reading | {"one_sequence": True} if options.get("count") == "occurrences" else reading


def _with_default_limits(request: Request) -> Request:
    """The request with its limits set, and a note that says them."""
    miner, options = request.miner, request.options
    name, length = miner.thresholds[0], limited_length(options)
    support = default_support(len(request.data)) if name == "min_support" else 2
    if request.counts_occurrences:
        support = max(2, math.ceil(math.sqrt(request.total) / 10))
    usual: dict[str, Any] = {"max_length": length, name: support}
    limits, budget = usual, miner.budget or (_FILTERED if request.filters_after else None)
    if budget and name == "min_support":
        limits = affordable_limits(request, support, budget)
    limits = {"top": options["top"] or _DEFAULT_TOP} | limits
    note = "No threshold was given, so this uses " + settings(**limits) + "."
    if any(limits[key] != value for key, value in usual.items()):
        note += f" Longer or rarer {miner.noun}s are too many to search quickly."
    selective = miner.selective and not (options["min_length"] or options["max_length"])
    if selective:
        left_out = "rules that repeat an item, or add nothing to chance or a shorter one"
        left_out = left_out if miner.finds_rules else "single items, and repeats of one"
        note += f" It leaves out {left_out}; " + option("min_length", 1) + " keeps them."
    request.notes.append(note)
    return replace(request.but(**limits), has_default_limits=True, selective=selective)


def affordable_limits(request: Request, support: int, budget: Budget) -> dict[str, Any]:
    """The first limits whose patterns fit the budget: the usual, then shorter, then commoner."""
    shortest = request.options["max_length"] or limited_length(request.options, default=2)
    for factor in _SUPPORT_FACTORS:
        least = max(support, min(support * factor, request.total))
        if (length := _longest_that_fits(request, least, budget)) >= shortest:
            break
    return {"max_length": max(length, shortest), "min_support": least}


def _longest_that_fits(request: Request, support: int, budget: Budget) -> int:
    """Count the patterns in a sample, one length after another, until they are too many."""
    size, longest = len(request.data), limited_length(request.options)
    sample = request.data[:: max(1, -(-size // _SAMPLED_SEQUENCES))].in_memory()
    share, millions = len(sample) / max(size, 1), sample.lengths.sum() / 1e6
    # These choose what is reported, but spare little of the search.
    unfiltered = dict.fromkeys(("min_length", "contains", "starts_with", "ends_with"))
    trial = replace(request, notes=[], thresholds={}).but(sample, **unfiltered)
    constraints = trial.constraints(math.ceil(support * share))
    search, database = support_search(
        sample,
        constraints,
        trial.time_limits,
        by_occurrences=request.counts_occurrences,
        antecedents=request.miner.finds_rules,
    )
    resources = Resources(request.options["jobs"])
    scale, matches, items = max(share, millions), 0, 0
    for length in range(1, longest + 1):
        meter = _Meter(Budget(budget.patterns, budget.matches * scale))
        metered = replace(search.shortened(length), refine=meter)
        stopped = run_search(metered, database, Ranking(""), resources).stopped
        if isinstance(stopped, Interrupted):
            raise KeyboardInterrupt
        if stopped:
            return length - 1
        if meter.matches == matches:  # no pattern is this long
            break
        matches, items = meter.matches, items or meter.patterns
        if length > 1 and matches * (_ROW_COST + items) > _MOST_COST * scale:
            return length
    return longest


class _Meter:
    """Counts rows in place of keeping them, and stops the search once they are too many."""

    def __init__(self, budget: Budget) -> None:
        self.budget, self.patterns, self.matches, self.lock = budget, 0, 0, threading.Lock()

    def __call__(self, batch: Batch) -> Iterable[Batch]:
        with self.lock:
            self.patterns += len(batch)
            self.matches += int(batch.columns["occurrences"].sum())
            if self.patterns > self.budget.patterns or self.matches > self.budget.matches:
                raise Stop
        return [batch.take(np.arange(0)).packed()]


def _refuse_contradictions(options: Mapping[str, Any]) -> None:
    if options["closed"] and options["maximal"]:
        both = option("closed") + " or " + option("maximal")
        raise SeqmineError("Give ", both, ", not both. Every maximal pattern is closed.")
    if options.get("count") == "occurrences" and options["max_gap"] is options["max_span"] is None:
        limits = option("max_gap", "1step") + " or " + option("max_span", "1h")
        raise SeqmineError(option("count", "occurrences"), " needs a limit, such as ", limits, ".")
    if options["scheduler"] and options["client"] is not None:
        raise SeqmineError("Give scheduler or client, not both.")
    if options["jobs"] and cluster_in(options) is not None:
        raise SeqmineError(
            option("jobs"), " has no meaning on a cluster, whose workers set their threads."
        )
    longest, required = options["max_length"] or UNLIMITED, options["contains"] or ()
    if options["max_length"] and (options["min_length"] or 1) > longest:
        shortest = option("min_length", options["min_length"])
        raise SeqmineError(shortest, " is above ", option("max_length", longest), ".")
    if len(required) > longest:
        named = option("contains") + f" names {len(required)} items, but "
        raise SeqmineError(named, option("max_length"), f" is {longest}.")
    for name in ("contains", "starts_with", "ends_with"):
        if shared := set(options.get(name) or ()) & set(options["exclude"] or ()):
            both = option(name) + " and " + option("exclude")
            raise SeqmineError(both, f" both name {min(shared)!r}.")
