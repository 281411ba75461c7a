"""`get_entity_ids` gives each sequence's user, from `entity` or from `session_gap`."""

import pickle

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.io.entities import get_entity_ids
from tests.messages import refused

LOG = pl.DataFrame(
    {
        "visit": [1, 1, 2, 3, 4, 5, 6],
        "device": ["d1", "d1", "d2", "d1", "d3", "d3", "d4"],
        "user": [None, "zoe", "al", "zoe", None, None, "al"],
        "time": [0, 1, 100, 200, 300, 400, 500],
        "item": list("abcdefg"),
    }
)


@pytest.mark.parametrize("partitions", [None, 3])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sequence": "visit", "entity": "user"}, [0, 1, 0, 2, 3, 1]),
        ({"sequence": "visit", "entity": "user", "label": "device"}, [0, 1, 0, 2, 3, 1]),
        ({"sequence": "visit", "entity": {1: "x", 6: "x"}}, [0, 1, 2, 3, 4, 0]),
        ({"sequence": "device", "session_gap": 10}, [0, 1, 0, 2, 2, 3]),
        ({"sequence": "device", "session_gap": 10, "entity": "user"}, [0, 1, 0, 2, 2, 1]),
    ],
)
def test_entity_ids_count_from_zero_in_order_of_appearance(options, expected, partitions):
    data = seqmine.read(LOG, partitions=partitions, **options)
    assert get_entity_ids(data).tolist() == expected
    assert get_entity_ids(data.in_memory()).tolist() == expected
    subset = data.take(np.array([2, 1, 0]))
    assert get_entity_ids(data.take(np.array([0, 1]))) is None
    if expected[0] == expected[2]:
        assert get_entity_ids(subset).tolist() == [0, 1, 0]


@pytest.mark.parametrize("options", [{}, {"entity": "visit"}, {"session_gap": 10}])
def test_there_are_no_entity_ids_if_each_sequence_is_independent(options):
    assert get_entity_ids(seqmine.read(LOG, sequence="visit", **options)) is None


def test_the_sessions_of_a_single_entity_are_the_units():
    data = seqmine.read(LOG, one_sequence=True, session_gap=10)
    assert len(data) == 6
    assert get_entity_ids(data) is None


def test_a_missing_entity_column_is_an_error():
    with refused("no column 'usr' for --entity"):
        seqmine.read(LOG, sequence="visit", entity="usr")


def test_a_pickled_result_holds_no_entity_names():
    result = seqmine.frequent(seqmine.read(LOG, sequence="visit", entity="user"), min_support=1)
    assert b"zoe" not in pickle.dumps(result)


@pytest.mark.parametrize("partitions", [None, 3])
@pytest.mark.parametrize(
    ("file_name", "options", "column"),
    [
        ("log.csv", {"sequence": "visit", "entity": "user"}, "user"),
        ("log.spmf", {"sequence": "visit", "entity": "user"}, "user"),
        ("log.parquet", {"sequence": "device", "session_gap": 10}, "entity"),
        ("log.spmf", {"sequence": "device", "session_gap": 10}, "entity"),
        ("log.csv", {"sequence": "device", "session_gap": 10, "entity": "user"}, "user"),
    ],
)
def test_convert_keeps_the_entities(file_name, options, column, partitions, tmp_path):
    written = seqmine.convert(LOG, tmp_path / file_name, partitions=partitions, **options)
    assert f"entity={column!r}" in written.summary.notes[-1]
    actual = get_entity_ids(seqmine.read(tmp_path / file_name, entity=column))
    assert actual.tolist() == get_entity_ids(seqmine.read(LOG, **options)).tolist()


def build_visit_log():
    visit = np.repeat(np.arange(200), 3)
    return pl.DataFrame(
        {
            "session_id": visit,
            "page": np.resize(list("abcde"), len(visit)),
            "user_agent": visit % 70,
            "new_user": visit % 2,
            "user_id": visit % 40,
        }
    )


@pytest.mark.parametrize("sequence", ["session_id", ["user_id", "session_id"]])
@pytest.mark.parametrize("label", [None, "new_user"])
def test_info_suggests_the_entity(sequence, label, tmp_path):
    build_visit_log().write_csv(path := tmp_path / "log.csv")
    info = seqmine.info(path, sequence=sequence, item="page", label=label)
    assert info.guessed["entity"] == "user_id"
    assert "user_id" not in info.guessed.get("attributes", ())
    assert all("--entity user_id" in command for command in info.commands["command"])


def test_info_suggests_no_entity_that_is_not_a_repeated_user_id():
    log = build_visit_log()
    for table, sequence in (
        (log, "user_id"),
        (log.drop("user_id"), "session_id"),
        (log.with_columns(user_id="session_id"), "session_id"),
        (log.with_columns(user_id=pl.int_range(pl.len()) % 40), "session_id"),
    ):
        assert "entity" not in seqmine.info(table, sequence=sequence, item="page").guessed
