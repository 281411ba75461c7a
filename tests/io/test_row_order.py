"""With no time column named, an unused one must not contradict the order of the rows."""

import polars as pl
import pytest

import seqmine
from tests.messages import refused

EVENTS = {"sequence": ["u", "v", "u", "v"], "item": ["buy", "buy", "view", "view"]}


def get_pattern(data):
    return seqmine.frequent(data, min_support=2, min_length=2)[0]["pattern"]


@pytest.mark.parametrize("partitions", [None, 2])
@pytest.mark.parametrize(
    "columns",
    [
        {"created": ["2024-03-04", "2024-03-03", "2024-03-02", "2024-03-01"]},
        {"timestamp": [40, 30, 20, 10]},
        {"date": ["2024-03-01"] * 4, "clock": ["12:00", "11:00", "10:00", "09:00"]},
    ],
)
def test_rows_that_contradict_an_unused_time_column_are_refused(columns, partitions, tmp_path):
    pl.DataFrame(EVENTS | columns).write_csv(path := tmp_path / "log.csv")
    with refused("add --time " + " --time ".join(columns)):
        seqmine.read(path, partitions=partitions)
    by_time = seqmine.read(path, time=list(columns), partitions=partitions)
    by_row = seqmine.read(path, ties="file-order", partitions=partitions)
    assert get_pattern(by_time) == [["view"], ["buy"]] == get_pattern(by_row)[::-1]


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": [30, 10, 40, 20]},
        {"signup": ["2024-03-04", "2024-03-03", "2024-03-04", ""]},
        {"time_on_page": [40, 30, 20, 10]},
    ],
)
def test_other_unused_columns_leave_the_row_order(columns):
    assert get_pattern(seqmine.read(pl.DataFrame(EVENTS | columns))) == [["buy"], ["view"]]


def test_a_log_in_several_batches_is_refused_too(monkeypatch):
    monkeypatch.setattr("seqmine.io.partitions.layout.PartitionLayout.batch_events", 7)
    log = pl.LazyFrame({"sequence": 1, "item": "a", "timestamp": range(30, 0, -1)})
    with refused("add --time timestamp"):
        seqmine.read(log, partitions=2)
