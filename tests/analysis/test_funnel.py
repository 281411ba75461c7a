"""Conversion at each step, who missed the next one, and rows that bring their own limits."""

import io
import itertools

import polars as pl
import pytest

import seqmine
from tests import known_logs, naive
from tests.command import run
from tests.locations import DATA, needs_data
from tests.random_logs import random_log, seeded, some, store_of

# Each case's events, as item@time.
CASES = {
    "done": "a@0 b@1 c@2",
    "slow": "a@0 b@9",
    "again": "a@0 a@5 b@9",
    "tied": "a@0 b@0",
    "before": "b@0 a@1",
    "half": "a@0 b@2",
    "other": "c@0",
}


@pytest.fixture(scope="module")
def cases():
    rows = [
        (name, item, int(time), "north" if len(name) == 4 else None)
        for name, events in CASES.items()
        for item, time in (event.split("@") for event in events.split())
    ]
    log = pl.DataFrame(rows, ["sequence", "item", "time", "site"], orient="row")
    return seqmine.read(log, attributes="site")


def test_each_step_has_its_conversion_overall_and_by_group(cases):
    explained = seqmine.explain(cases, "a -> b -> c", max_gap=2)
    assert explained.steps["reached", "conversion"].rows() == [(6, 6 / 7), (2, 2 / 6), (1, 1 / 2)]
    assert explained.funnels["value", "step", "reached", "conversion"].rows() == [
        *[(None, 1, 2, 2 / 3), (None, 2, 0, 0), (None, 3, 0, None)],
        *[("north", 1, 4, 1), ("north", 2, 2, 1 / 2), ("north", 3, 1, 1 / 2)],
    ]
    assert "Of the 6 that began it, 17% finished." in repr(explained)


def test_those_who_missed_are_listed_by_their_nearest_miss(cases):
    missed = seqmine.explain(cases, "a -> b -> c", max_gap=2).missed
    assert sorted(missed.drop("site").rows()) == [
        ("again", 1, 5, "b", "late", 4),
        ("before", 1, 1, "b", "never", None),
        ("half", 2, 2, "c", "never", None),
        ("slow", 1, 0, "b", "late", 9),
        ("tied", 1, 0, "b", "same time", 0),
    ]
    early = seqmine.explain(cases, "a -> b", min_gap=2).missed.filter(came="early")
    assert early["sequence", "wait"].rows() == [("done", 1)]


@pytest.mark.parametrize("zero", [0, "0", "0steps"])
def test_a_min_gap_of_zero_admits_the_same_time(cases, zero):
    explained = seqmine.explain(cases, "a -> b", min_gap=zero, max_gap=2)
    assert sorted(explained.sequences["sequence", "span"].rows()) == [
        ("done", 1),
        ("half", 2),
        ("tied", 0),
    ]
    assert "same time" not in explained.missed["came"]


def plain_progress(steps, pattern, limits):
    """The steps reached, and whether the next one follows any match of those."""
    reached, ends = 0, []
    for count in range(1, len(pattern) + 1):
        matches = [
            places
            for places in itertools.combinations(range(len(steps)), count)
            if all(item in steps[at].items for at, (item, _) in zip(places, pattern, strict=False))
            and all(
                naive.scope_between(steps, one, other) == scope
                and steps[other].time - steps[one].time <= limits.get("max_gap", 99)
                for one, other, (_, scope) in zip(places, places[1:], pattern[1:], strict=False)
            )
            and steps[places[-1]].time - steps[places[0]].time <= limits.get("max_span", 99)
        ]
        if matches:
            reached, ends = count, [places[-1] for places in matches]
    if not 0 < reached < len(pattern):
        return None
    item, scope = pattern[reached]
    later = ((end, at) for end in ends for at in range(end + 1, len(steps)))
    return reached, any(
        item in steps[at].items and naive.scope_between(steps, end, at) == scope
        for end, at in later
    )


def test_missed_against_the_plain_reference():
    late = 0
    for rng in itertools.islice(seeded(), 80):
        log, depth = random_log(rng, depth=rng.randint(0, 1), events=12)
        limits = some(rng, 0.6, max_gap=[0, 1, 2], max_span=[2, 4])
        pattern = [(rng.choice("ab"), rng.randint(1, depth + 1)) for _ in range(3)]
        groups = [[]]
        for item, scope in pattern:
            groups += [[]] * (scope == 2 and groups != [[]])
            groups[-1].append([item])
        missed = seqmine.explain(
            store_of(log, depth), groups if depth else groups[0], **limits
        ).missed
        expected = [
            (str(number), *progress)
            for number, steps in enumerate(log, 1)
            if (progress := plain_progress(steps, pattern, limits))
        ]
        assert missed.select("sequence", "reached", pl.col("came") == "late").rows() == expected
        late += sum(row[-1] for row in expected)
    assert late > 10


@needs_data
def test_who_had_no_antibiotics_within_an_hour():
    path = DATA / "events/sepsis.csv"
    columns = ["--sequence", "Case ID", "--item", "Activity", "--time", "Complete Timestamp"]
    limits = ["--min-gap", "0", "--max-gap", "1h", "--table", "missed", "--format", "csv"]
    ended = run("explain", path, "ER Sepsis Triage -> IV Antibiotics", *columns, *limits)
    came = pl.read_csv(io.StringIO(ended.out))["came"]
    assert dict(came.value_counts().rows()) == {"late": 481, "never": 226}


@pytest.mark.parametrize("limits", [{"max_gap": 2}, {"max_span": 1}, {"min_gap": 0}])
def test_a_row_is_explained_with_the_limits_that_it_was_mined_with(cases, limits):
    found = seqmine.frequent(cases, min_support=1, **limits)
    row = next(row for row in found if row["pattern"] == [["a"], ["b"]])
    assert seqmine.explain(cases, row).support == row["support"]
    unlimited = seqmine.explain(cases, row["pattern"]).support
    assert unlimited == 4 and (row["support"] < 4 or "min_gap" in limits)


@pytest.mark.parametrize("partitions", [None, 2])
def test_a_periodic_row_is_explained_by_its_regulars(partitions):
    log = seqmine.generate("shop", sequences=300)
    shop = seqmine.read(log, attributes="region", partitions=partitions)
    found = seqmine.periodic(shop, min_sequences=5, max_period="16d", contains="Cat food")
    for row in found:
        explained = seqmine.explain(shop, row, max_period="7d")
        regulars = row.alone().sequences().filter(lapsed=False)["sequence"]
        assert (explained.support, explained.share) == (row["support"], row["share"])
        assert explained.sequences["sequence"].equals(regulars)
        assert explained.groups["support"].sum() == explained.reverse_support == row["support"]
        assert f"Occurs regularly in {row['support']} of 300" in repr(explained)
    assert seqmine.explain(shop, found[0]["pattern"]).support > found[0]["support"]


def test_a_comparisons_row_is_explained_among_those_that_were_compared():
    log = known_logs.experiment(0, n=2000)
    found = seqmine.significant(log, outcome="buy", first="1d", within="15d")
    for data in (log, found.data):
        groups = seqmine.explain(data, found[0]).groups
        supports = dict(groups["value", "support"].rows())
        assert supports == {
            "buy": found[0]["support_positive"],
            "no buy": found[0]["support_negative"],
        }
    assert seqmine.explain(log, found[0]["pattern"]).support > found[0]["support"]


def test_a_count_of_units_is_not_called_a_utility():
    log = pl.DataFrame({"sequence": [1, 1], "item": ["a", "b"], "Qty": [1200, 3], "Cost": [2, 1]})
    units = repr(seqmine.explain(seqmine.read(log, quantity="Qty"), "a -> b"))
    assert "It covers 1,203 units" in units and "utility" not in units.lower()
    priced = seqmine.read(log, quantity="Qty", price="Cost")
    assert "Its Qty \u00d7 Cost is 2,403 in all" in repr(seqmine.explain(priced, "a -> b"))
