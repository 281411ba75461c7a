"""What a comparison tells the user."""

from collections.abc import Iterator

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.messages import Advice, Message, counted, option, settings
from seqmine.miners.comparison.groups import BEYOND_LENGTH, Groups, sequence_lengths
from seqmine.miners.comparison.options import SHUFFLING
from seqmine.miners.request import Request
from seqmine.search.running.protocol import Batch

_NEARLY_ALL = 0.9


def describe_entities(entity_ids: Array) -> str:
    """The note on the unit of a test. `entity_ids` is from `get_entity_ids`."""
    users = counted(int(entity_ids.max()) + 1, "user")
    return f"The {len(entity_ids):,} sequences come from {users}, so the test's unit is the user."


def on_groups(request: Request, groups: Groups) -> Iterator[str]:
    if request.is_window and groups.entity_ids is not None:
        yield "Some sequences come from the same user, so the test's unit is the user."
    if request.is_window or not groups.has_both:
        return
    yield (
        f"Comparing {counted(groups.positives, 'positive sequence')} ({groups.positive}) with "
        f"{groups.size - groups.positives:,} negative ({groups.negative})."
    )
    if groups.entity_ids is not None:
        yield describe_entities(groups.entity_ids)
    if groups.strata is not None:
        count, idle = int(groups.strata.max()) + 1, groups.in_one_sided_strata()
        within = f"They are compared within {count:,} {'stratum' if count == 1 else 'strata'}."
        idlers = (
            f" Those with only one label count for nothing, and hold {counted(idle, 'sequence')}."
        )
        yield within + idlers * bool(idle)


def on_test(request: Request, groups: Groups, level: float, rows: Batch) -> Iterator[str]:
    """What was tested, and if nothing passed, what to change."""
    if not groups.has_both:
        amount = "every" if groups.positives else "no"
        alone = (
            f"{amount} sequence is labelled {groups.positive!r}, so there is nothing to compare."
        )
        yield f"In a window, {alone}" if request.is_window else alone[0].upper() + alone[1:]
        if request.is_window:
            check = "There was one group. Check " + option("positive")
            yield Advice(check, ", and that the input is not sorted by label.")
        return
    names = ["method", "strata", "alpha", "min_support", "max_length"]
    names += ["permutations", "seed"] * (request.options["method"] == SHUFFLING)
    used = request.thresholds
    tested = f"Tested {counted(len(rows), 'pattern')} with "
    if request.is_window:
        tested = f"Testing {groups.positive!r} against the rest with "
    yield tested + settings(**{name: used[name] for name in names if name in used}) + "."
    if not (rows.columns["p_adjusted"] <= level).any():
        yield Advice(_advice(request, groups, rows))


def on_too_many(budget: int) -> str:
    return Message(
        f"There are more than {budget:,} patterns to test. Raise ",
        *(option("min_support"), ", lower ", option("max_length")),
        *(", or raise ", option("max_patterns"), "."),
    )


def on_checks(
    request: Request, groups: Groups, level: float, rows: Batch, made: list[str]
) -> Iterator[str]:
    """How the groups differ apart from their patterns, and how many rows hold all the same."""
    if not len(rows):
        return
    alike, eased, lowest = [], "", 1 / (request.options["permutations"] + 1)
    if lowest > level and not request.is_window:
        eased = f" (at {lowest:.3g}, the lowest that " + option("permutations") + " allows)"
    for check in groups.checks:
        cause = "length" if check == BEYOND_LENGTH else "the calendar"
        alike.append("of like length" if check == BEYOND_LENGTH else "that began at about one time")
        differ = _difference(request, groups, check)
        if check not in made:
            yield f"{differ}, so {cause} alone may explain some rows."
        elif groups.strata is not None and groups.checks[check].max() == groups.strata.max():
            yield f"{differ}, which " + option("strata") + " allows for."
        else:
            passing = f"{int(rows.columns[check].sum()):,} of {counted(len(rows), 'row')}"
            marks = f"{check} marks the {'rows' if request.is_window else passing} that also pass"
            yield f"{differ}, so {marks} among sequences {' '.join(alike)}" + eased + "."


def _difference(request: Request, groups: Groups, check: str) -> str:
    if request.is_window:
        how = "length" if check == BEYOND_LENGTH else "when they began"
        return f"In some windows the groups differ in {how}"
    if check != BEYOND_LENGTH:
        return "The groups differ in when they began, and patterns come and go with the calendar"
    lengths = sequence_lengths(request.data)
    means = (lengths[rows].mean() for rows in (groups.labels, ~groups.labels))
    return (
        "Positive sequences average {:,.1f} items and negative ones {:,.1f}. "
        "Longer ones hold more of every pattern"
    ).format(*means)


def _advice(request: Request, groups: Groups, rows: Batch) -> str:
    thresholds, total = request.thresholds, groups.size
    more = "a larger " + option("window") if request.is_window else "more sequences"
    if groups.entity_ids is not None and not request.is_window:
        more = "more users"
    if 2 * (idle := groups.in_one_sided_strata()) > total:
        lacking = "No stratum holds" if idle == total else "Few sequences are in a stratum with"
        return f"{lacking} both labels. Give " + option("strata") + " a column with fewer values."
    if thresholds.get("testable_support", 0) > total:
        return "These groups are too small for any pattern to pass. It takes " + more + "."
    if not len(rows):
        if (support := thresholds["min_support"]) > thresholds.get("testable_support", 1):
            lower = "Try lowering " + option("min_support")
            return lower + f" (now {support:,}), or loosening the other limits."
        return (
            "No pattern is common enough to pass. Try " + more + ", or looser limits on patterns."
        )
    if np.median(rows.columns["support"]) > _NEARLY_ALL * total:
        return Message(
            "Most of them occur in nearly every sequence, so they cannot separate the groups. ",
            "Try more specific ones: a higher " + option("max_length"),
            ", with a short " + option("max_gap") + ".",
        )
    return Message(
        f"No adjusted p-value came below {rows.columns['p_adjusted'].min():.2g}. ",
        "A weak difference takes " + more + " to show, or fewer patterns to correct for ",
        "(a higher " + option("min_support") + ", a lower " + option("max_length") + "). ",
        "Each new try on the same data adds its own chance of a false report.",
    )
