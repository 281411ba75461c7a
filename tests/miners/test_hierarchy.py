"""Hierarchies: every miner against the plain reference on random trees, and how groups read."""

import itertools
import pickle
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import polars as pl
import pytest

import seqmine
from seqmine.io.hierarchy import with_hierarchy
from tests import naive
from tests.messages import refused
from tests.miners.test_segments import plain_segments
from tests.random_logs import ITEMS, assert_same, random_log, seeded, some, store_of
from tests.statistics import reference

SHOP = pl.DataFrame(
    [
        (1, 1, "green", "tea", "drinks", 2),
        (1, 1, "black", "tea", "drinks", 3),
        (1, 5, "1042", "pots", "kitchen", 20),
        (2, 1, "black", "tea", "drinks", 3),
        (2, 2, "1042", "pots", None, 20),
        (3, 1, "spoon", None, "kitchen", 1),
    ],
    ["sequence", "time", "item", "kind", "aisle", "utility"],
    orient="row",
)
LEVELS = ["kind", "aisle"]


def random_tree(rng):
    """Each item's kind and aisle, with blanks, and one kind's name in several aisles."""
    return {item: (rng.choice(["x", "y", None]), rng.choice(["P", "Q", None])) for item in ITEMS}


def ancestors_in(tree):
    def kind_name(kind, aisle):
        namesakes = {other for name, other in tree.values() if name == kind}
        return f"kind={kind} ({aisle})" if aisle and len(namesakes) > 1 else f"kind={kind}"

    above = {}
    for item, (kind, aisle) in tree.items():
        line = [item] + [kind_name(kind, aisle)] * bool(kind) + [f"aisle={aisle}"] * bool(aisle)
        above |= {name: line[at + 1 :] for at, name in enumerate(line)}
    return above


def widened(log, above):
    def with_groups(step):
        items = Counter()
        for item, value in step.items.items():
            items.update(dict.fromkeys([item, *above[item]], value))
        return step._replace(items=dict(items))

    return [list(map(with_groups, steps)) for steps in log]


def chosen(rows, above, options):
    """The reference's rows for the widened log, less those that the hierarchy rules out."""

    def has_relatives(items):
        return any(one in above[other] for one, other in itertools.permutations(items, 2))

    def is_allowed(pattern):
        items = [item for item, _ in pattern]
        groups = [items] if options.get("no_repeats") else naive.itemsets(pattern)
        excluded = any(options.get("exclude") in above[item] for item in items)
        return not excluded and not any(map(has_relatives, groups))

    def generalisations(pattern):
        for names in itertools.product(*([item, *above[item]] for item, _ in pattern)):
            scopes = [scope for _, scope in pattern]
            steps = itertools.accumulate(scope > 0 for scope in scopes)
            ordered = [name for _, name in sorted(zip(steps, names, strict=True))]
            yield tuple(zip(ordered, scopes, strict=True))

    def key(row, pattern, segment=None):
        own = row.get("segment", {}) if segment is None else segment
        return pattern, tuple(own.items()), options.get("closed") and row["support"]

    rows = [row for row in rows if is_allowed(row["pattern"])]
    if options.get("closed") or options.get("maximal"):
        inside = {
            key(row, wider, segment)
            for row in rows
            for part in naive.parts(row["pattern"], "max_gap" in options)
            for wider in generalisations(part)
            for segment in (row.get("segment", {}), {})
            if key(row, wider, segment) != key(row, row["pattern"])
        }
        rows = [row for row in rows if key(row, row["pattern"]) not in inside]
    return rows[: options.get("top")]


def cases(depth=None, events=3, ordered=True):
    """Data, its widened log, each name's ancestors, options, and those that the reference takes."""
    for rng in itertools.islice(seeded(), 60):
        log, depth_used = random_log(rng, depth, events, negative=rng.random() < 0.3)
        tree = random_tree(rng)
        above = ancestors_in(tree)
        groups = pl.DataFrame(list(tree.values()), dict.fromkeys(LEVELS, pl.String), orient="row")
        data = with_hierarchy(store_of(log, depth_used), pl.Series(list(tree)), groups)
        names = sorted(above)
        options = some(rng, 0.25, max_length=[2, 3], contains=[[name] for name in names])
        if ordered:
            options |= some(rng, 0.25, no_repeats=[True], max_gap=[2], ends_with=[names[-2:]])
        plain = dict(options)
        options |= some(rng, 0.25, exclude=names, top=[1, 5])
        options |= rng.choice([{}, {"closed": True}, {"maximal": True}])
        plain |= {"exclude": [options["exclude"]]} if "exclude" in options else {}
        yield rng, data, widened(log, above), above, options, plain


@pytest.mark.parametrize("miner", ["frequent", "rules", "utility"])
def test_against_the_plain_reference(miner, jobs):
    for rng, data, log, above, options, plain in cases():
        least = {"min_support": rng.randint(1, 3)}
        least |= some(rng, 0.5 * (miner == "utility"), min_utility=[0, 15, 40])
        found = getattr(seqmine, miner)(data, jobs=jobs, **options, **least)
        assert_same(found, chosen(getattr(naive, miner)(log, **plain, **least), above, options))


def test_weighted_against_the_plain_reference():
    for rng, data, log, above, options, plain in cases():
        held = {name for steps in log for step in steps for name in step.items}
        given = {item: rng.randint(1, 4) for item in ITEMS} | some(rng, 0.5, **{"aisle=P": [2]})
        members = {name: [i for i in held & set(ITEMS) if name in above[i]] for name in held}
        means = {n: Fraction(sum(map(given.get, m)), len(m)) for n, m in members.items() if m}
        rule = {"rule": "weighted-support", "min_support": rng.randint(2, 6)}
        expected = chosen(naive.weighted(log, means | given, **plain, **rule), above, options)
        if held:
            assert_same(seqmine.weighted(data, weights=given, **options, **rule), expected)


def test_periodic_against_the_plain_reference():
    for rng, data, log, above, options, plain in cases(depth=0, events=14, ordered=False):
        tests = {"min_sequences": 1, "max_period": 3, "min_occurrences": 2}
        tests |= some(rng, 0.5, min_utility_ratio=["0.3"])
        # A filler takes the groups' utility back out of each sequence's total.
        for step in {id(step): step for steps in log for step in steps}.values():
            step.items["~"] = -sum(v for name, v in step.items.items() if name not in ITEMS)
        plain["exclude"] = [*plain.get("exclude", []), "~"]
        expected = chosen(naive.periodic(log, **plain, **tests), above, options)
        assert_same(seqmine.periodic(data, **options, **tests), expected)


def test_segments_against_the_plain_reference():
    for rng, data, log, above, options, plain in cases():
        cities = {"city": rng.choices(["x", "y", None], k=len(log))}
        data = replace(data, attributes=store_of([[]] * len(log), attributes=cities).attributes)
        rows = plain_segments(log, cities, **plain, min_support=2)
        found = seqmine.segments(data, **options, min_support=2)
        assert_same(found, chosen(rows, above, options))


def test_significant_against_the_plain_reference():
    reported = 0
    for rng, data, kinds, above, given, plain in cases():
        filters = {name: given[name] for name in plain}
        picks = rng.choices(range(len(kinds)), k=14)
        labels = [pick % 2 == 1 for pick in picks]
        if len(set(labels)) < 2:
            continue
        options = {"max_length": 3} | plain | {"min_support": 2}
        held = naive.holders([kinds[pick] for pick in picks], options)
        rows = naive.frequent([kinds[pick] for pick in picks], **options)
        patterns = [row["pattern"] for row in chosen(rows, above, filters)]
        tables = [(len(held[one]), sum(labels[at] for at in held[one])) for one in patterns]
        adjusted = reference.pooled(reference.fisher, 14, sum(labels), tables)
        passing = [(*table, p) for table, p in zip(tables, adjusted, strict=True) if 10 * p <= 3]
        found = seqmine.significant(data[picks], label=labels, positive=True, alpha=0.3, **options)
        ours = found.to_polars().select("support", "support_positive", "p_adjusted").rows()
        assert sorted(ours) == [pytest.approx((x, a, float(p))) for x, a, p in sorted(passing)]
        reported += len(found)
    assert reported > 100


def test_match_and_explain_agree_with_the_rows():
    for _, data, _, _, options, _ in cases():
        found = seqmine.frequent(data, min_support=1, **options)
        assert seqmine.match(data, found).sum(axis=0).tolist() == found["support"].to_list()
        for row in found[-2:]:
            assert seqmine.explain(data, row).support == row["support"]


def test_a_pattern_may_mix_levels():
    data = seqmine.read(SHOP, hierarchy=LEVELS)
    assert data.describe()[0].startswith("Read 3 sequences, 6 events and 4 items in 4 groups")
    found = seqmine.frequent(data, min_support=2, closed=True)
    assert found.to_polars(text=True)["pattern"].to_list() == ["aisle=kitchen", "black -> 1042"]
    assert seqmine.explain(data, "kind=tea -> aisle=kitchen").support == 2


def test_a_share_of_the_utility_counts_each_event_once():
    found = seqmine.utility(seqmine.read(SHOP, hierarchy=LEVELS), min_utility="97%")
    assert set(found["utility"]) == {48}


def test_a_number_is_shown_with_its_group_and_can_be_typed_so():
    data = seqmine.read(SHOP, hierarchy=LEVELS)
    found = seqmine.frequent(data, min_support=2, contains="1042", max_length=1)
    assert "1042 (pots)" in repr(found)
    assert found[0]["pattern"] == [["1042"]]
    assert seqmine.explain(data, 'black -> "1042 (pots)"').support == 2
    assert seqmine.match(data, ['"1042 (pots)"']).sum() == 2


def test_an_item_with_two_parents_is_named():
    with refused("'black' has two parents: 'coffee' and 'tea'"):
        seqmine.read(SHOP.vstack(SHOP[1].with_columns(kind=pl.lit("coffee"))), hierarchy=LEVELS)


def test_a_fitted_group_is_found_in_a_log_that_names_it_otherwise():
    found = seqmine.frequent(seqmine.read(SHOP, hierarchy=LEVELS), min_support=2)
    tea = pickle.loads(
        pickle.dumps(found[[row for row in found if row["pattern"] == [["kind=tea"]]]])
    )
    towel = SHOP[5].with_columns(item=pl.lit("towel"), kind=pl.lit("tea"))
    later = seqmine.read(SHOP.vstack(towel), hierarchy=LEVELS)
    assert "kind=tea (drinks)" in later.item_names
    assert seqmine.match(later, tea).toarray().ravel().tolist() == [1, 1, 0]
    with refused("--hierarchy kind --hierarchy aisle"):
        seqmine.match(seqmine.read(SHOP), tea)
