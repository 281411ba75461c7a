"""Runs with no threshold: what they leave out, and how they fit their budget."""

import random

import polars as pl
import pytest

import seqmine
from seqmine.core.options.declare import declared
from seqmine.miners import rules
from seqmine.miners.request import Request, affordable_limits
from seqmine.results.description import Budget
from tests.known_logs import grocery, hosts, shop


def texts(found):
    return found.to_polars(text=True)["pattern"].to_list()


@pytest.mark.parametrize(
    ("miner", "options"),
    [("frequent", {}), ("utility", {}), ("weighted", {"weights": {"x": 9, "y": 1}})],
)
def test_only_patterns_of_different_items_are_shown(miner, options):
    log, mine = [list("xxx")] * 5 + [list("xy")] * 2, getattr(seqmine, miner)
    said = []
    assert texts(mine(log, on_note=said.append, **options)) == ["x -> y"]
    assert "leaves out single items" in said[0]
    for given in ({"min_length": 1}, {"max_length": 3}, {"min_support": 2}):
        assert len(mine(log, **options, **given)) == 5


def test_single_items_are_shown_where_there_is_nothing_else():
    found = seqmine.frequent([list("xx")] * 2)
    assert texts(found) == ["x", "x -> x"]
    assert "after all" in found.stats.notes[-1]


def test_an_item_and_its_ancestor_make_no_pattern_or_rule():
    steps = [("green", "tea"), ("green", "tea"), ("pot", None)]
    rows = [(who, at, *step) for who in range(30) for at, step in enumerate(steps)]
    rows += [(who, at, "mug", None) for who in range(30, 120) for at in range(3)]
    table = pl.DataFrame(rows, ["sequence", "time", "item", "kind"], orient="row")
    data = seqmine.read(table, hierarchy="kind")
    assert all("pot" in text for text in texts(seqmine.frequent(data)))
    assert texts(seqmine.rules(data)) == ["green -> pot", "kind=tea -> pot"]
    assert "green -> kind=tea" not in texts(seqmine.rules(data, max_length=2))
    assert "green -> kind=tea" in texts(seqmine.rules(data, min_support=2))


def test_a_rule_must_add_to_a_shorter_one():
    log = [list("abc")] * 40 + [list("a"), list("b")] * 60 + [list("xyz"), list("y")] * 40
    found = texts(seqmine.rules(log + [list("xy")] * 40))
    assert "a -> b -> c" in found
    assert "x -> z" in found and "x -> y -> z" not in found


def test_a_rule_does_not_repeat_its_antecedent():
    log = [[["cheese", "sushi"], ["sushi", "tea"]]] * 60
    log += [[["sushi", "rice"], ["fish", "soy"]], [["cheese", "ham"], ["bread", "jam"]]] * 120
    log += [[["milk", "oats"], ["milk", "oats"]]] * 900
    assert sorted(texts(seqmine.rules(log, contains="cheese", ends_with=["sushi", "tea"]))) == [
        *("(cheese, sushi) -> tea", "cheese -> sushi", "cheese -> tea")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_cause_of_an_error_leads_the_rules(seed):
    data = seqmine.read(hosts(seed, steps=2000))
    for count in ("sequences", "occurrences"):
        first = seqmine.rules(data, max_gap=1, count=count)[0]
        assert (first["antecedent"], first["consequent"]) == ([["timeout"]], [["ERROR"]])
        assert first["confidence"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("limit", [{}, {"max_gap": "30d"}, {"max_span": "90d"}])
def test_heavy_buyers_and_seasons_make_no_rule(limit):
    log, planted = shop(0, paths=3)
    found = seqmine.rules(log, **limit)
    paths = [{item for step in row["pattern"] for item in step} for row in found]
    assert all(any(row <= set(path) for path in planted) for row in paths)
    assert all(any(row <= set(path) for row in paths) for path in planted)
    assert not len(seqmine.rules(shop(0)[0], **limit))


def limits(log, budget, **options):
    given = dict.fromkeys(declared(rules.RulesOptions)) | options
    request = Request.of(rules.MINER, log, given | {"min_support": 2})
    return tuple(affordable_limits(request, 2, budget).values())


def test_limits_shorten_before_the_support_rises():
    rng = random.Random(0)
    log = [rng.sample("abcdefghijklmnopqrst", 6) for _ in range(100)]

    def count(length, support):
        return len(seqmine.frequent(log, min_support=support, max_length=length))

    assert limits(log, Budget(count(3, 2))) == (3, 2)
    assert limits(log, Budget(count(3, 2) - 1)) == (2, 2)
    assert limits(log, Budget(count(2, 2) - 1)) == (3, 4)
    matches = seqmine.frequent(log, min_support=2, max_length=3)["support"].sum()
    assert limits(log, Budget(10**6, matches - 1)) == (2, 2)
    assert limits(log, Budget(count(3, 2) - 1), max_length=3) == (3, 4)


def test_a_dense_log_gets_shorter_rules_and_says_so():
    said = []
    found = seqmine.rules(grocery(0, n=60).filter(pl.col("item") < 400), on_note=said.append)
    assert (len(found), found.stats.complete) == (0, True)
    assert "max_length=2" in said[0] and "too many" in said[0]


def test_one_incident_makes_no_rule():
    log = [[*"abcdefgh" * 200, *"x" * 12, "!", *"abcdefgh" * 200]]
    found = seqmine.rules(log, count="occurrences", max_gap=3)
    assert len(found) and not any("!" in text.split()[-1] for text in texts(found))
