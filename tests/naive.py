"""Slow, plain answers, straight from the definitions. They share no code with the engine.

A log is a list of sequences, and a sequence a list of `Step`s. A pattern is a tuple of
(item, scope) pairs, which opens with the top scope.
"""

import itertools
import math
import statistics
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple


class Step(NamedTuple):
    groups: tuple  # the day, the visit and so on, outermost first
    time: int
    items: dict  # each one's utility


def scope_between(steps, earlier, later):
    if earlier == later:
        return 0
    pairs = list(zip(steps[earlier].groups, steps[later].groups, strict=True))
    return 1 + max((len(pairs) - at for at, (a, b) in enumerate(pairs) if a != b), default=0)


def within_limits(steps, places, options):
    """Whether these steps meet the gap and span limits, which are in time or like "2steps"."""
    for name in ("min_gap", "max_gap", "max_span"):
        limit, marks = options.get(name), [steps[at].time for at in places]
        if isinstance(limit, str):
            limit, marks = int(limit.removesuffix("steps")), places
        lengths = [marks[-1] - marks[0]] if name == "max_span" else differences(marks)
        if limit is not None and any(
            n < limit if name == "min_gap" else n > limit for n in lengths
        ):
            return False
    return True


def matches(steps, limits):
    """Every choice of events that meets the limits, as (pattern, utility, places of its steps)."""
    events = [(at, item) for at, step in enumerate(steps) for item in sorted(step.items)]
    for size in range(1, len(events) + 1):
        for chosen in itertools.combinations(events, size):
            places = [at for at, _ in chosen]
            if within_limits(steps, sorted(set(places)), limits):
                scopes = [scope_between(steps, *pair) for pair in itertools.pairwise(places)]
                scopes.insert(0, len(steps[0].groups) + 1)
                pattern = tuple(zip((item for _, item in chosen), scopes, strict=True))
                yield pattern, sum(steps[at].items[item] for at, item in chosen), places


def occurrences(steps, **limits):
    return (found[:2] for found in matches(steps, limits))


def timed_occurrences(steps, **limits):
    """Each match as (pattern, utility, time of its start, time of its end)."""
    for pattern, utility, places in matches(steps, limits):
        yield pattern, utility, steps[places[0]].time, steps[places[-1]].time


def starts(log, options):
    """For every pattern, the distinct steps at which a match starts."""
    found = defaultdict(set)
    for number, steps in enumerate(log):
        for pattern, _, places in matches(steps, options):
            found[pattern].add((number, places[0]))
    return found


def holders(log, options):
    """For every pattern, its best utility in each sequence that holds it."""
    limits = {name: options.get(name) for name in ("min_gap", "max_gap", "max_span")}
    found = defaultdict(dict)
    for number, steps in enumerate(log):
        for pattern, utility in occurrences(steps, **limits):
            found[pattern][number] = max(utility, found[pattern].get(number, utility))
    return found


def itemsets(pattern):
    sets = []
    for item, scope in pattern:
        sets += [set()] * (scope > 0)
        sets[-1].add(item)
    return sets


def passes(pattern, options):
    items, sets = [item for item, _ in pattern], itemsets(pattern)
    return (
        options.get("min_length", 1) <= len(items) <= options.get("max_length", len(items))
        and max(map(len, sets)) <= options.get("max_itemset_size", len(items))
        and set(options.get("contains", ())) <= set(items)
        and not set(options.get("exclude", ())) & set(items)
        and bool(sets[0] & set(options.get("starts_with", items)))
        and bool(sets[-1] & set(options.get("ends_with", items)))
        and not (options.get("no_repeats") and len(set(items)) < len(items))
    )


def parts(pattern, contiguous=False):
    """Every pattern that lies inside this one, itself included.

    With `contiguous`, only those that skip no itemset between their first and their last.
    """
    itemset_indexes = list(itertools.accumulate(scope > 0 for _, scope in pattern))
    for size in range(1, len(pattern) + 1):
        for places in itertools.combinations(range(len(pattern)), size):
            gaps = differences([itemset_indexes[index] for index in places])
            if contiguous and max(gaps, default=0) > 1:
                continue
            scopes = [pattern[0][1]] + [
                max(scope for _, scope in pattern[earlier + 1 : later + 1])
                for earlier, later in itertools.pairwise(places)
            ]
            yield tuple(zip((pattern[at][0] for at in places), scopes, strict=True))


def chosen(rows, measure, options):
    """Apply the filters, then closed or maximal, then the result order and the top."""
    rows = [row for row in rows if passes(row["pattern"], options)]
    if options.get("closed") or options.get("maximal"):

        def key(row, pattern, segment):
            count = row["occurrences" if options.get("count") == "occurrences" else "support"]
            return pattern, frozenset(segment), options.get("closed") and count

        inside = set()
        for row in rows:
            segment = tuple(row.get("segment", {}).items())
            wider = [s for n in range(len(segment) + 1) for s in itertools.combinations(segment, n)]
            others = itertools.product(parts(row["pattern"], "max_gap" in options), wider)
            inside |= {key(row, *other) for other in others if other != (row["pattern"], segment)}
        rows = [r for r in rows if key(r, r["pattern"], r.get("segment", {}).items()) not in inside]

    def order(row):
        names, scopes = zip(*row["pattern"], strict=True)
        return -row[measure], len(names), names, scopes, row.get("segment_order")

    return sorted(rows, key=order)[: options.get("top")]


def frequent(log, **options):
    if options.get("count") == "occurrences":
        rows = [
            {"pattern": pattern, "support": len({n for n, _ in at}), "occurrences": len(at)}
            for pattern, at in starts(log, options).items()
            if len(at) >= options["min_support"]
        ]
        return chosen(rows, "occurrences", options)
    rows = [
        {"pattern": pattern, "support": len(held)}
        for pattern, held in holders(log, options).items()
        if len(held) >= options["min_support"]
    ]
    return chosen(rows, "support", options)


def lability(periods, max_period):
    values = itertools.accumulate(
        periods, lambda value, period: max(0, value + period - max_period), initial=0
    )
    return max(values)


def differences(values):
    return [later - earlier for earlier, later in itertools.pairwise(values)]


def clock_for(options):
    """What calendar periods see of a time in days: its date, if the limits are in days."""
    names = ("max_lability", "max_std", "min_period", "min_avg_period", "max_avg_period")
    by_date = any(Fraction(options.get(name, 0)) >= 1 for name in names)
    if "max_period" in options:
        by_date = options["max_period"] >= 1 and options["max_period"] % 1 == 0
    return math.floor if by_date else Fraction


def calendar_periods(log, options):
    """For every pattern, the waits up to each time that it starts, and from each that it ends."""
    seen = clock_for(options)
    limits = {name: options.get(name) for name in ("min_gap", "max_gap", "max_span")}
    times = [seen(step.time) for steps in log for step in steps]
    starts, ends = defaultdict(set), defaultdict(set)
    for steps in log:
        for pattern, _, start, end in timed_occurrences(steps, **limits):
            starts[pattern].add(seen(start))
            ends[pattern].add(seen(end))
    return {
        pattern: (
            differences([min(times), *sorted(starts[pattern])]),
            differences([*sorted(ends[pattern]), max(times)]),
        )
        for pattern in starts
    }


def utility(log, calendar=False, **options):
    rows, by_calendar = [], calendar and calendar_periods(log, options)
    for pattern, held in holders(log, options).items():
        before, periods = [], differences([0, *sorted(number + 1 for number in held), len(log)])
        between = periods[1:-1]
        if calendar:
            before, periods = by_calendar[pattern]
            between = periods[:-1]
        row = {
            "pattern": pattern,
            "support": len(held),
            "utility": sum(held.values()),
            "min_period": min(between, default=None),
            "avg_period": Fraction(sum(periods), len(periods)),
            "max_period": max(before + periods),
        }
        if "max_period" in options:
            row["lability"] = max(lability(one, options["max_period"]) for one in (before, periods))
        average = row["avg_period"]
        if (
            row["support"] >= options.get("min_support", 1)
            and row["utility"] >= options.get("min_utility", row["utility"])
            and row.get("lability", 0) <= options.get("max_lability", 0)
            and all(gap >= options.get("min_period", 0) for gap in between)
            and options.get("min_avg_period", 0)
            <= average
            <= options.get("max_avg_period", average)
        ):
            rows.append(row)
    return chosen(rows, "utility", options)


def weighted(log, weights, rule, min_support, min_weight=0, weight_range=None, **options):
    weights = {item: Fraction(weights[item]) for steps in log for s in steps for item in s.items}
    if weight_range and weights:
        (low, high), least, most = map(Fraction, weight_range), *sorted_ends(weights.values())
        for item, weight in weights.items():
            place = (weight - least) / (most - least) if most > least else Fraction(1, 2)
            weights[item] = low + place * (high - low)
    rows, min_weight = [], Fraction(min_weight)
    for pattern, held in holders(log, options).items():
        support, weight = len(held), statistics.mean(weights[item] for item, _ in pattern)
        if rule == "wspan":
            light = support < min_support and weight < min_weight
            kept = not light and support * max(weights.values()) >= min_support
        else:
            kept = support * weight >= min_support and weight >= min_weight
        row = {"support": support, "weight": weight, "weighted_support": support * weight}
        rows += [{"pattern": pattern, **row}] * kept
    return chosen(rows, "weighted_support", options)


def sorted_ends(values):
    return min(values), max(values)


def rules(log, min_confidence=0, min_lift=0, **options):
    found, started, rows = holders(log, options), starts(log, options), []
    timed = "max_gap" in options or "max_span" in options
    counted = started if timed else found
    for pattern, held in found.items():
        cut = len(pattern) - len(itemsets(pattern)[-1])
        count = len(started[pattern] if options.get("count") == "occurrences" else held)
        if cut and count >= options["min_support"]:
            confidence = Fraction(len(counted[pattern]), len(counted[pattern[:cut]]))
            if timed:
                usual = share_followed(log, pattern[cut:], options)
            else:
                consequent = ((pattern[cut][0], pattern[0][1]), *pattern[cut + 1 :])
                usual = Fraction(len(found[consequent]), len(log))
            lift = confidence / usual
            row = {"pattern": pattern, "support": len(held), "confidence": confidence, "lift": lift}
            row |= {"occurrences": len(started[pattern])} if timed else {}
            rows += [row] * (confidence >= Fraction(min_confidence) and lift >= Fraction(min_lift))
    return chosen(rows, "lift", options)


def share_followed(log, consequent, options):
    """The share of all steps that the itemset follows, at its scope and within the limits."""
    items, scope = {item for item, _ in consequent}, consequent[0][1]
    followed = [
        any(
            items <= steps[later].items.keys()
            and scope_between(steps, at, later) == scope
            and within_limits(steps, [at, later], options)
            for later in range(at + 1, len(steps))
        )
        for steps in log
        for at in range(len(steps))
    ]
    return Fraction(sum(followed), len(followed))


def regular_in(steps, items, calendar, options):
    """The itemset's measures in one sequence, or None if it does not qualify there."""
    places = [at for at, step in enumerate(steps) if set(items) <= step.items.keys()]
    marks = [clock_for(options)(s.time) if calendar else at for at, s in enumerate(steps, 1)]
    held = sorted({marks[at] for at in places})
    if len(held) < options.get("min_occurrences", 3):
        return None
    periods = differences([marks[0] if calendar else 0, *held, marks[-1]])
    gaps = periods[1:-1] if calendar else periods
    if calendar and sum(periods) < options.get("max_period", 0):
        return None
    variance = statistics.pvariance(map(Fraction, gaps or [0]))
    total = sum(sum(step.items.values()) for step in steps)
    earned = sum(steps[at].items[item] for at in places for item in items)
    ratio = Fraction(earned, total) if total > 0 else None
    least_ratio = options.get("min_utility_ratio")
    if (
        Fraction(len(held), len(set(marks))) < Fraction(options.get("min_support_ratio", 0))
        or lability(periods, options.get("max_period", max(periods)))
        > options.get("max_lability", 0)
        or ("max_std" in options and variance > Fraction(options["max_std"]) ** 2)
        or (least_ratio is not None and (ratio is None or ratio < Fraction(least_ratio)))
    ):
        return None
    measures = {
        "avg_period": statistics.mean(gaps or periods),
        "period_std": float(variance) ** 0.5,
    }
    return {"utility_ratio": ratio, **measures, "periods": periods}


def periodic(log, calendar=False, **options):
    names = sorted({item for steps in log for step in steps for item in step.items})
    rows = []
    for size in range(1, len(names) + 1):
        for items in itertools.combinations(names, size):
            verdicts = [regular_in(steps, items, calendar, options) for steps in log]
            if len(regulars := list(filter(None, verdicts))) >= options["min_sequences"]:
                pattern = tuple((item, int(item == items[0])) for item in items)
                row = {"pattern": pattern, "support": len(regulars)}
                for name in ("utility_ratio", "avg_period", "period_std"):
                    values = [one[name] for one in regulars if one[name] is not None]
                    row[name] = statistics.mean(values) if values else None
                rows.append(row)
    return chosen(rows, "support", options)
