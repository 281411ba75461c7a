from fractions import Fraction

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmine
from tests.io.logs import NAMES, logs
from tests.io.plain import contents

quick = settings(max_examples=50)


def netted(rows):
    """Each return takes units off the latest purchases, one at a time."""
    order = ("time", "is_return", "visit_rank", "price", "quantity")
    purchases = []
    for row in sorted(rows, key=lambda row: [row[key] for key in order]):
        if row["quantity"] >= 0:
            purchases.append(row | {"left": row["quantity"]})
        for _ in range(-row["quantity"]):
            same = [p for p in purchases if p["item"] == row["item"] and p["left"]]
            if same:
                same[-1]["left"] -= 1
    return [p | {"quantity": p["left"]} for p in purchases if p["left"] or not p["quantity"]]


def plain_sequence(rows, options):
    """The items of one sequence with their utilities, by time and visit."""
    visits = sorted({row["visit"] for row in rows})
    visits.sort(key=lambda visit: min(row["time"] for row in rows if row["visit"] == visit))
    rows = [
        row
        | {
            "visit_rank": visits.index(row["visit"]) if "levels" in options else 0,
            "is_return": row.get("quantity", 1) < 0,
            "price": Fraction(row.get("price", 1)),
        }
        for row in rows
    ]
    has_utilities = "quantity" in rows[0]
    events = {}
    for row in netted(rows) if has_utilities and "returns" not in options else rows:
        key = (row["time"], row["visit_rank"], row["item"])
        events[key] = events.get(key, 0) + row["price"] * row["quantity"] if has_utilities else 1
    previous, result = None, []
    for key, utility in sorted(events.items()):
        if previous is None:
            scope = 2 if "levels" in options else 1
        else:
            scope = 2 if key[1] != previous[1] else int(key[0] != previous[0])
        result.append((scope, key[2], utility))
        previous = key
    return result


@settings(max_examples=150)
@given(logs())
def test_reading_agrees_with_a_plain_reference(log):
    frame, options = log
    groups = {key[0]: rows.to_dicts() for key, rows in frame.group_by("sequence")}
    ids = sorted(groups, key=int if all(map(str.isdecimal, groups)) else str)
    ids.sort(key=lambda one: min(row["time"] for row in groups[one]))
    found = contents(seqmine.read(frame, **options))
    assert [name for name, _, _ in found] == ids
    for name, events, values in found:
        rows = groups[name]
        assert [(s, item, u) for s, _, item, u in events] == plain_sequence(rows, options)
        city = min((row["time"], row["city"]) for row in rows)[1]
        assert values.get("city") == (city if "attributes" in options else None)
        assert values.get("group") == (rows[0]["group"] if "label" in options else None)


@quick
@given(logs(), st.integers(0, 99))
def test_shuffling_rows_changes_nothing(log, seed):
    frame, options = log
    first = seqmine.read(frame, **options)
    second = seqmine.read(frame.sample(fraction=1.0, shuffle=True, seed=seed), **options)
    assert (contents(first), first.describe()) == (contents(second), second.describe())


@quick
@given(logs(), st.permutations(NAMES))
def test_renaming_items_changes_only_their_names(log, others):
    def itemsets(data, names):
        found = []
        for _, events, _ in contents(data):
            for scope, time, item, utility in events:
                found += [(scope, time, {})] if scope else []
                found[-1][2][names.get(item, item)] = utility
        return found

    frame, options = log
    names = dict(zip(NAMES, others, strict=True))
    renamed = seqmine.read(frame.with_columns(pl.col("item").replace(names)), **options)
    assert itemsets(renamed, {}) == itemsets(seqmine.read(frame, **options), names)
