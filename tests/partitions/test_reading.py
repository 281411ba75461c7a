"""A log that is read into partitions is the log that is read whole."""

import json
import random

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.core.partitioned import Partitioned
from seqmine.io.partitions import layout, sources
from seqmine.synthetic.planted import SHOP_COLUMNS
from tests.command import run
from tests.locations import EXAMPLES
from tests.messages import refused

EXPORTS = json.loads((EXAMPLES / "exports" / "cases.json").read_text())["cases"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(layout.PartitionLayout, "batch_events", 7)
    monkeypatch.setattr("seqmine.io.loading.PART_ROWS", 7)
    monkeypatch.setattr(sources, "PART_BYTES", 200)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each customer's rows are spread over three files."""
    folder = tmp_path_factory.mktemp("shop")
    rows = seqmine.generate("shop", sequences=300)
    for number in range(3):
        rows[number::3].write_parquet(folder / f"part-{number}.parquet")
    return folder


def contents(data):
    arrays = (data.offsets, data.items, data.scopes, data.times, data.utilities, data.first_times())
    return (
        [None if one is None else one.tolist() for one in arrays],
        [data.item_names.to_list(), data.sequence_ids().to_list()],
        [one.texts().to_list() for one in data.attributes_and_label],
        [data.clock, data.utility_scale, data.levels, data.summary.columns],
        [data.summary.rows, data.summary.left_out, sorted(data.summary.notes)],
        data.describe()[0],
    )


def assert_read_alike(source, count=3, **options):
    divided = seqmine.read(source, partitions=count, **options)
    assert isinstance(divided, Partitioned)
    for found, expected in zip(
        contents(divided.in_memory()), contents(seqmine.read(source, **options)), strict=True
    ):
        assert found == expected


@pytest.mark.parametrize("case", EXPORTS, ids=lambda case: case["args"][1])
def test_real_exports(case, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "exports")
    command = (*case["args"], "--format", "csv")
    divided, whole = run(*command, "--partitions", "3"), run(*command)
    assert (divided.status, divided.out) == (whole.status, whole.out), divided.err


def untidy_rows(rng):
    """Ids in two spellings, blanks, returns, and values whose spelling few rows give away."""
    rows = [
        {
            "sequence": rng.choice(["{}", "{}.0", " {}"] * 4 + [""]).format(rng.randint(8, 19)),
            "shop": rng.choice("xy"),
            "when": f"{rng.randint(1, 3):02}/{rng.randint(1, 2):02}/2024",
            "tick": rng.choice(["1", "2", "3", "7", "2.5" if rng.random() < 0.1 else "4"]),
            "item": (item := rng.choice(["a", "b", "c", "é", "B"])),
            "kind": "vowel" if item in "aé" else "other",
            "quantity": rng.choice(["1", "2", "-1"]),
            "price": rng.choice(["3", "5", "0,25" if rng.random() < 0.1 else "1"]),
            "age": rng.choice(["young", "old", ""]),
        }
        for _ in range(40)
    ]
    return pl.DataFrame([*rows, rows[0] | {"when": "25/01/2024", "sequence": "9"}])


@pytest.mark.parametrize(
    "options",
    [
        {"time": "when", "attributes": "age"},
        {"time": "when", "sequence": ["shop", "sequence"], "hierarchy": "kind"},
        {"time": "tick", "session_gap": 2, "where": "shop=x"},
        {"time": "tick", "ties": "file-order", "levels": "shop"},
        {"ties": "file-order"},
    ],
    ids=str,
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_untidy_tables(options, suffix, tmp_path, small_batches):
    for seed in range(4):
        rng, path = random.Random(seed), tmp_path / f"log.{suffix}"
        getattr(untidy_rows(rng), f"write_{suffix}")(path)
        assert_read_alike(path, rng.randint(1, 7), **options)


def test_baskets_paths_and_lazy_frames(small_batches):
    rows = pl.LazyFrame(
        {"sequence": [1, 2, 3] * 9, "item": ["a;b", "c", "b;c;a", "b"] * 6 + [*"abc"]}
    )
    assert_read_alike(rows, split=";")
    assert_read_alike(rows.select(steps="item"), path="steps", split=";")


def test_a_sequence_file(tmp_path, small_batches):
    path = tmp_path / "log.spmf"
    path.write_text(
        "@ITEM=1=tea\n" + "".join(f"{n % 9}[2] -1 {n}[1.{n // 50}] -1 -2\n" for n in range(99))
    )
    assert_read_alike(path)


def test_a_budget_alone_brings_partitions(shop):
    whole, small = (
        seqmine.read(shop, **SHOP_COLUMNS),
        seqmine.read(shop, memory="1MB", **SHOP_COLUMNS),
    )
    assert not isinstance(whole, Partitioned)
    assert len(small.sizes) > 2
    assert contents(small.in_memory()) == contents(whole)


def test_info_explain_and_reports(shop, tmp_path):
    whole, divided = (seqmine.info(shop, partitions=count) for count in (None, 4))
    for name in ("summary", "items", "sizes", "outliers", "groups"):
        assert getattr(divided, name).equals(getattr(whole, name)), name
    assert divided.commands["python"].to_list() == whole.commands["python"].to_list()[1:]
    logs = [seqmine.read(shop, partitions=count, **SHOP_COLUMNS) for count in (None, 4)]
    expected, found = (seqmine.explain(log, "Flour -> Cake tin", max_gap="30d") for log in logs)
    assert found.support > 0
    for name, table in expected.tables.items():
        assert found.tables[name].equals(table) or name == "summary", name
    for miner in ("frequent", "rules", "utility", "periodic", "segments", "significant"):
        expected, found = (getattr(seqmine, miner)(log) for log in logs)
        assert found.to_polars().equals(expected.to_polars())
        found.write(tmp_path / "report.html")
    with refused("discover needs the whole log in memory"):
        seqmine.discover(logs[1])


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.csv", {}), ("a.spmf", {}), ("a.spmf", {"plain_utility": True}), ("a.parquet", {})],
)
def test_convert(shop, tmp_path, name, options):
    written = []
    for memory in (None, "1MB"):
        seqmine.convert(shop, path := tmp_path / name, memory=memory, **SHOP_COLUMNS, **options)
        written.append(pl.read_parquet(path).rows() if name == "a.parquet" else path.read_bytes())
    assert written[0] == written[1]


def test_an_error_names_its_file_and_row(tmp_path, small_batches):
    for name, price in (("a.csv", "1"), ("b.csv", "free")):
        prices = ["1"] * 30 + [price]
        pl.DataFrame({"sequence": range(31), "item": "a", "price": prices}).write_csv(
            tmp_path / name
        )
    with refused("b.csv, row 32, column 'price': 'free'"):
        seqmine.read(tmp_path / "*.csv", partitions=3)


def test_what_needs_all_the_rows_is_refused(small_batches):
    rows = pl.DataFrame({"sequence": [*range(20)], "item": [*"ab" * 9, "c", "Total"], "price": 1})
    with refused("row 20, column 'item': 'Total' may be a total"):
        seqmine.read(rows, partitions=2)
    with refused("--fill-down needs a table that fits in memory"):
        seqmine.read(rows, partitions=2, fill_down="sequence", missing="")
    with refused("needs the whole log in memory"):
        np.sum(seqmine.read(rows, partitions=2, missing="").items)


def test_a_sequence_beyond_the_budget():
    rows = pl.LazyFrame({"sequence": ["bot"] * 5000 + ["ann"], "item": "a"})
    with refused(
        "The sequence 'bot' has more than .* rows, the most that fit in 1 MB. Raise --memory"
    ):
        seqmine.read(rows, memory="1MB")


def test_wide_rows_count_towards_the_budget(tmp_path):
    rows = pl.DataFrame({"sequence": range(3000), "item": "a", "remark": "x" * 2000})
    rows.write_csv(tmp_path / "log.csv")
    data = seqmine.read(tmp_path / "log.csv", memory="20MB")
    assert isinstance(data, Partitioned)
    assert len(data) == 3000


@pytest.mark.parametrize("role", ["sequence", "levels"])
@pytest.mark.parametrize("other", ["guest", "1.5", "7"])
def test_one_late_id_decides_how_all_are_spelled(role, other, small_batches):
    ids = ["1", "1.0", "2.0", "10", "2", "9.00"] * 4 + [other]
    owners = [number // 6 for number in range(len(ids))]
    rows = pl.DataFrame({"id": ids, "owner": owners, "time": 1, "item": [*"abcde"] * 5})
    for count in (2, 5):
        assert_read_alike(rows, count, **{"sequence": "owner", role: "id"})


@pytest.mark.parametrize("amounts", [{}, {"price": [1.0] * 4 + [2.0] + [1.0] * 8}])
@pytest.mark.parametrize("name", ["Total", "ann Total", "Total Fitness"])
def test_a_row_that_may_be_a_total_is_read_alike_or_refused(name, amounts, small_batches):
    ids = ["bob", "cy", "ann", "ann", name, *["di", "ed"] * 4]
    rows = pl.DataFrame({"sequence": ids, "item": [*"ab" * 6, "c"], **amounts})
    for count in range(1, 8):
        try:
            assert_read_alike(rows, count)
        except seqmine.SeqmineError as error:
            assert "row 5" in str(error) and "may be a total" in str(error)
        assert_read_alike(rows, count, where=f"sequence!={name}")
        assert_read_alike(rows, count, missing="")


def test_a_plain_total_is_left_out_of_partitions_too(small_batches):
    rows = pl.DataFrame(
        {"sequence": [*"abcd" * 3, "Total"], "item": [*"xy" * 6, "All"], "price": 1}
    )
    assert_read_alike(rows)
    assert seqmine.read(rows, partitions=3).summary.left_out == {"total": 1}


def test_a_small_table_is_doubted_as_a_whole():
    """No partition has enough of these cells to show that they are baskets."""
    rows = pl.DataFrame({"sequence": range(3), "item": ["a|b", "b|c", "c|a"]})
    for count in (None, 20):
        with refused("looks like several items"):
            seqmine.read(rows, partitions=count)
