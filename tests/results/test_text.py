import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqmine.results import text as pattern_text
from seqmine.results.parsing import parse_pattern
from seqmine.results.text import pattern_texts
from tests.messages import refused
from tests.results.made import AWKWARD_NAMES, made

names = (
    st.text(max_size=4) | st.text('ab ->,()[]"\\\n=', max_size=4) | st.sampled_from(AWKWARD_NAMES)
)


def nested_patterns(depth):
    group = st.sets(names, min_size=1, max_size=3).map(sorted)
    for _ in range(depth + 1):
        group = st.lists(group, min_size=1, max_size=2)
    return group


def texts(result):
    return pattern_texts(result.patterns, result.data).to_list()


@pytest.mark.parametrize(
    ("nested", "depth", "text"),
    [
        ([["a", "b"], ["c"]], 0, "(a, b) -> c"),
        ([["a"]], 0, "a"),
        ([[["a"], ["b"]], [["c"]]], 1, "[a -> b] -> [c]"),
        ([[[["a", "b"]], [["c"]]], [[["d", "e"]]]], 2, "[[(a, b)] -> [c]] -> [[(d, e)]]"),
        ([["SOFT DRINKS"], ['7" FRAME'], ["T-LIGHT"]], 0, 'SOFT DRINKS -> 7" FRAME -> T-LIGHT'),
        ([["a,b"], ["x->y"], [" z"], [""]], 0, '"a,b" -> "x->y" -> " z" -> ""'),
        ([["=1"], ["\x1b\n"], ['"\\']], 0, r'"=1" -> "\u001b\n" -> "\"\\"'),
    ],
)
def test_text_reads_as_documented(nested, depth, text):
    assert texts(made([nested], depth=depth)) == [text]


@given(st.data(), st.integers(0, 3), st.sampled_from([2, 7, 1000]))
def test_any_pattern_survives_text_and_lists(data, depth, batch_tokens):
    patterns = data.draw(st.lists(nested_patterns(depth), max_size=4))
    result = made(patterns, depth=depth)[::-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pattern_text, "BATCH_TOKENS", batch_tokens)
        assert result["pattern"].to_list() == patterns[::-1]
        parsed = [parse_pattern(text, depth) for text in texts(result)]
    assert parsed == [parse_pattern(pattern, depth) for pattern in patterns[::-1]]


def test_pairs_follow_the_stores_scopes():
    assert parse_pattern("[(b,a,b)->c]->[ d ]", 1) == [("a", 2), ("b", 0), ("c", 1), ("d", 2)]
    assert parse_pattern("(b, a)", 2) == [("a", 3), ("b", 0)]
    assert parse_pattern(["a", ("c", "b"), 7], 0) == [("a", 1), ("b", 1), ("c", 0), ("7", 1)]


@pytest.mark.parametrize(
    ("pattern", "depth", "message"),
    [
        ("", 0, "an item's name at the end"),
        ("a ->", 0, "an item's name at the end"),
        ("a, b", 0, r"character 2\. Write items together as \(a, b\)"),
        ("(a, b", 0, "at the end"),
        ('"a', 0, "Close the quotes"),
        ("[a] -> [b]", 0, "Each level"),
        ("a -> b", 1, r"like \[a -> b\] -> \[c\]"),
        (r'"\ud800"', 0, "Unicode"),
        ("a" + " -> a" * 10_000, 0, "at most 10,000"),
        ([], 0, "no list empty"),
        ([[["a"]]], 0, "does not fit"),
        ([["a"]], 1, "does not fit"),
        (None, 0, "does not fit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_patterns_are_explained(pattern, depth, message):
    with refused(message):
        parse_pattern(pattern, depth)
