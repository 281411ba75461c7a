"""The mistakes in examples/pitfalls.md, which other miners make."""

import re
import subprocess
import sys

import polars as pl
import pytest

import seqmine


def log(text):
    """`;` ends a sequence, `(a b)` is one itemset, and `a@3` has time 3."""
    rows = []
    for sequence, steps in enumerate(text.split(";")):
        for position, step in enumerate(re.findall(r"\(.*?\)|\S+", steps)):
            for event in step.strip("()").split():
                item, _, time = event.partition("@")
                rows.append((sequence, time or str(position), item))
    return seqmine.read(pl.DataFrame(rows, ["sequence", "time", "item"], orient="row"))


def supports(data, **options):
    found = seqmine.frequent(data, **options).to_polars(text=True)
    return dict(zip(found["pattern"], found["support"], strict=True))


@pytest.mark.parametrize(
    ("text", "options", "answer"),
    [
        ("(a b) c; a c", {"min_support": 2}, {"a": 2, "c": 2, "a -> c": 2}),
        (
            "(p q) r; (p q) r",
            {"min_support": 2, "max_itemset_size": 1},
            dict.fromkeys(["p", "q", "r", "p -> r", "q -> r"], 2),
        ),
        ("a b; a; a; c", {"min_support": 0.5}, {"a": 3}),
        ("k; k m", {"min_support": 2}, {"k": 2}),
        ("a b c; a c b", {"min_support": 2, "max_gap": 1}, dict.fromkeys("abc", 2)),
        ("a@0.1 b@1.9", {"min_support": 1, "max_gap": 1}, {"a": 1, "b": 1}),
        (
            "x y z; x y z",
            {"min_support": 2, "max_length": 2, "closed": True},
            dict.fromkeys(["x -> y", "x -> z", "y -> z"], 2),
        ),
        (
            "a c; a c; a b c; a b c",
            {"min_support": 2, "max_gap": 1, "closed": True},
            {"a": 4, "c": 4, "a -> c": 2, "a -> b -> c": 2},
        ),
        (
            "a c; a c; a b c; a b c",
            {"min_support": 2, "max_gap": "1step", "maximal": True},
            {"a -> c": 2, "a -> b -> c": 2},
        ),
    ],
)
def test_whole_answers(text, options, answer):
    assert supports(log(text), **options) == answer


@pytest.mark.parametrize("origin", [0, -5, 1_700_000_000_000])
def test_any_occurrence_may_meet_the_gap(origin):
    text = " ".join(
        f"{item}@{origin + time}" for item, time in zip("abbc", (0, 1, 2, 4), strict=True)
    )
    found = supports(log(text), min_support=1, max_gap=2)
    assert "a -> b -> c" in found
    assert "a -> c" not in found


@pytest.mark.parametrize("option", ["closed", "maximal"])
def test_segment_containment_is_contiguous_under_max_gap(option):
    sequences = [list("ac"), list("ac"), list("abc"), list("abc")]
    cities = dict.fromkeys(seqmine.read(sequences).sequence_ids(), "x")
    result = seqmine.segments(
        sequences, by={"city": cities}, min_support=2, min_length=2, max_gap=1, **{option: True}
    )
    assert list(result.to_polars(text=True)["pattern"]) == ["a -> c", "a -> b -> c"]
    assert result["segment"].to_list() == [{"city": "x"}] * 2


def test_itemsets_are_extended():
    found = supports(log("(a b) c; (a b) c"), min_support=2)
    assert (len(found), found["(a, b) -> c"]) == (7, 2)


@pytest.mark.parametrize("share", ["7%", 0.07])
def test_shares_are_exact(share):
    assert supports([["a", "b"]] * 7 + [["c"]] * 93, min_support=share)["a -> b"] == 7


def test_items_repeat():
    assert supports(log("a a b; a a b"), min_support=2)["a -> a"] == 2


def test_long_sequences():
    found = seqmine.frequent([["a"] * 1200] * 2, min_support=2)
    assert found["length"].to_list() == list(range(1, 1201))


@pytest.mark.parametrize("text", ["a@1 b@1 c@2", "b@1 a@1 c@2"])
def test_equal_times_have_no_order(text):
    found = supports(log(text), min_support=1)
    assert "(a, b) -> c" in found
    assert not {"a -> b", "b -> a"} & found.keys()


def test_names_are_never_split():
    found = supports([["SOFT DRINKS", "BEEF"]] * 2, min_support=2)
    assert list(found) == ["BEEF", "SOFT DRINKS", "SOFT DRINKS -> BEEF"]


def test_confidence_counts_every_antecedent():
    [rule] = seqmine.rules(log("a late; a; a b late; b"), min_support=2)
    assert (rule["antecedent"], rule["consequent"], rule["support"]) == ([["a"]], [["late"]], 2)
    assert rule["confidence"] == 2 / 3


@pytest.mark.parametrize(
    ("miner", "support", "options"),
    [
        ("frequent", "min_support", {}),
        ("utility", "min_support", {"max_period": 2}),
        ("periodic", "min_sequences", {"min_occurrences": 1}),
        ("weighted", "min_support", {"weights": {"a": 1, "b": 1}}),
        ("segments", "min_support", {}),
        ("rules", "min_support", {}),
    ],
)
def test_an_empty_result_has_the_usual_columns(miner, support, options):
    table = pl.DataFrame({"sequence": [1, 1], "item": ["a", "b"], "city": ["x", "x"]})
    data, mine = seqmine.read(table, attributes=["city"]), getattr(seqmine, miner)
    some, none = (mine(data, **options, **{support: count}).to_polars() for count in (1, 5))
    assert (len(some) > 0, len(none)) == (True, 0)
    assert none.schema == some.schema


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import seqmine\nprint(len(seqmine.frequent([['a', 'b']] * 2, min_support=2)))"
    )
    assert subprocess.check_output([sys.executable, script], stderr=subprocess.STDOUT) == b"3\n"
