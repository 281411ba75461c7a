import pickle

import polars as pl
import pytest

from tests.results.made import made

SEGMENTS = [{"city": "Chicago", "age": "young"}, {"city": None, "age": None}]


def test_rows_slices_and_columns():
    found = made(["a", "(a, b) -> c", "b -> a"])
    row = {"pattern": [["a", "b"], ["c"]], "length": 3, "support": 2, "share": 0.5}
    assert found[1] == found[-2] == found.to_dicts()[1] == list(found)[1] == row
    assert found.columns == list(row)
    assert found[1:].head(1).to_dicts() == [row]
    assert found["length"].to_list() == [1, 3, 2]
    assert pickle.loads(pickle.dumps(found)).to_dicts() == found.to_dicts()
    with pytest.raises(IndexError):
        found[3]


@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("text", [False, True])
def test_an_empty_result_has_the_usual_types(depth, text):
    full, empty = made(["a"], depth=depth), made([], depth=depth)
    assert empty.to_polars(text=text).schema == full.to_polars(text=text).schema
    assert list(empty.to_pandas(text=text).columns) == full.columns
    assert empty.to_dicts() == []


def test_a_segment_names_only_what_is_not_a_wildcard():
    found = made(["a", "b"], miner="segments", segment=SEGMENTS)
    assert [row["segment"] for row in found] == [SEGMENTS[0], {}]
    assert found.to_polars()["segment"].to_list() == SEGMENTS
    assert found.to_polars(text=True)["segment"].to_list() == ["city=Chicago, age=young", "(all)"]
    assert found.to_pandas().to_dict("records") == found.to_dicts()
    assert found[:0].to_dicts() == []
    assert found[:0].to_polars(text=True).schema["segment"] == pl.String


def test_a_rule_is_split_before_its_last_itemset():
    found = made(["a -> b -> (c, d)", "(a, b) -> a"], miner="rules", lift=[2.0, 1.0])
    assert found.columns[4:] == ["antecedent", "consequent", "lift"]
    assert found["antecedent"].to_list() == [[["a"], ["b"]], [["a", "b"]]]
    assert found["consequent"].to_list() == [[["c", "d"]], [["a"]]]
    assert found[:0].to_polars().schema == found.to_polars().schema


def test_a_window_leads_its_row():
    window = {"window": [1], "first_sequence": ["1"], "last_sequence": ["9"], "level": [0.05]}
    found = made(["a"], miner="stream", change=["new"], **window)
    assert found.columns == [*window, "pattern", "length", "support", "share", "change"]


def test_lengths_are_read_without_building_the_patterns(monkeypatch):
    found = made(["a -> b", "c"])
    monkeypatch.setattr("seqmine.results.frames.nest", None)
    assert found["length"].to_list() == [2, 1]
