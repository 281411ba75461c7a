"""Input that is easy to misread gives the true answer or a named refusal, in every reading mode."""

import datetime
import json
import sqlite3
from collections import namedtuple
from contextlib import closing
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seqmine
from seqmine.core.options.declare import checked
from seqmine.core.options.reading import ReadOptions
from seqmine.core.partitioned import Partitioned
from seqmine.io.partitions import layout, sources
from seqmine.stream.reading import Reader
from tests.command import run
from tests.io.plain import contents, steps, utilities
from tests.io.test_exports import assert_right
from tests.io.test_several_files import save
from tests.locations import EXAMPLES
from tests.messages import refused

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.xdist_group("ambiguous")]

INPUTS = EXAMPLES / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_text())["misreads"]
REFUSAL_CAUSES = {
    "yymmdd.csv": "--date-format %y%m%d",
    "syslog.csv": "--time Month --time Date --time Time",
    "mixed-field.jsonl": "field 'MESSAGE' mixes text and lists",
    "id-lists.csv": "looks like a list of ids",
    "no-year.csv": "may have 28 or 29 days",
}
LOG = pl.DataFrame({"sequence": [1, 1, 2], "time": [1, 2, 1], "item": ["a", "b", "c"]})


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["memory", "partitions", "dask", "stream"])
def read_batches(request, monkeypatch):
    """A function that reads files in one mode, in tiny batches, and returns a list of stores."""
    monkeypatch.setattr(layout.PartitionLayout, "batch_events", 2)
    monkeypatch.setattr(sources, "PART_BYTES", 40)
    monkeypatch.setattr("seqmine.io.loading.PART_BYTES", 40)
    mode_options = {} if request.param == "memory" else {"partitions": 2}
    if request.param == "dask":
        mode_options["client"] = request.getfixturevalue("client")

    def read(source, **options):
        if request.param == "stream":
            return list(Reader(source, checked(ReadOptions, options, "")).batches())
        data = seqmine.read(source, **options, **mode_options)
        return [data.in_memory() if isinstance(data, Partitioned) else data]

    return read


@pytest.fixture
def read_steps(read_batches):
    return lambda *args, **options: [
        text for batch in read_batches(*args, **options) for text in steps(batch)
    ]


@pytest.fixture
def read_utilities(read_batches):
    return lambda *args, **options: [
        value for batch in read_batches(*args, **options) for value in utilities(batch)
    ]


@pytest.fixture
def write_file(tmp_path):
    return lambda content, name="log.csv": tmp_path / save(tmp_path, {name: content})[0]


def make_csv(*rows, header="sequence,time,item"):
    return "\n".join([header, *rows, ""])


def make_xes(*traces, declaration=""):
    """Each trace is a name or None, and a list of (item, day of January)."""
    lines = [declaration + "<log>"]
    for name, events in traces:
        lines.append("<trace>" + f'<string key="concept:name" value="{name}"/>' * bool(name))
        lines += (
            f'<event><string key="concept:name" value="{item}"/>'
            f'<date key="time:timestamp" value="2024-01-{day:02}T00:00:00Z"/></event>'
            for item, day in events
        )
        lines.append("</trace>")
    return "\n".join([*lines, "</log>\n"])


@pytest.mark.parametrize("mode", ["memory", "partitions", "dask"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["args"][1])
def test_example_files(case, mode, request):
    command, name, *flags = case["args"]
    if mode != "memory":
        flags += ["--partitions", "2"]
    if mode == "dask":
        flags += ["--scheduler", request.getfixturevalue("client").scheduler.address]
    result = run(command, INPUTS / name, *flags, "--format", "csv")
    if case.get("or_refused"):
        assert result.status == 2
        assert REFUSAL_CAUSES[name] in " ".join(result.err.split())
    else:
        assert_right(result, case)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yymmdd.csv", {"sequence": "Pid", "item": "EventId", "time": ["Date", "Time"]}),
        ("syslog.csv", {"sequence": "PID", "item": "EventId"}),
        ("mixed-field.jsonl", {"sequence": "_BOOT_ID", "item": "MESSAGE"}),
        ("id-lists.csv", {"sequence": "ocel:type:items", "item": "ocel:activity"}),
        ("no-year.csv", {}),
    ],
)
def test_refusals_hold_across_batches(read_steps, name, options):
    with refused(REFUSAL_CAUSES[name]):
        read_steps(INPUTS / name, **options)


@pytest.mark.parametrize("date_type", [pl.String, pl.Int64])
def test_compact_dates_are_read_with_their_format(write_file, read_batches, date_type):
    table = pl.read_csv(INPUTS / "yymmdd.csv", infer_schema=False).cast({"Date": date_type})
    options = {"sequence": "Pid", "item": "EventId", "time": ["Date", "Time"]}
    batches = read_batches(write_file(table, "log.parquet"), **options, date_format="%y%m%d")
    times = np.concatenate([batch.times for batch in batches]).astype("M8[us]").astype("M8[s]")
    assert list(map(str, times[2:4])) == ["2008-11-09T23:59:50", "2008-11-10T00:00:15"]


@pytest.mark.parametrize("time", ["081109 20:36:15", "120324 10:00", "1109 10:00", "1022024 10:00"])
def test_compact_dates_in_one_column_are_rejected(write_file, time):
    with refused("which digits are the year.*--date-format"):
        seqmine.read(write_file(make_csv(f"1,{time},a")))


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Month,Date,Time", "Jun,30,23:00:00", "Jul,1,01:00:00"),
        ("Month,Date,Time", "Jun,14.0,23:00:00", "Jun,15.0,01:00:00"),
        ("Year,Month,Day,Time", "2023,12,31,23:00", "2024,1,1,1:00"),
        ("Year,Month,Day,Time", "2023,Feb,28,2300", "2023,Mar,1,100"),
    ],
)
def test_date_in_several_columns(write_file, read_batches, header, first, second):
    path = write_file(make_csv(f"1,a,{first}", f"1,b,{second}", header=f"sequence,item,{header}"))
    columns = header.split(",")
    with refused("Try: --time " + " --time ".join(columns)):
        read_batches(path)
    [data] = read_batches(path, time=columns)
    assert (steps(data), np.diff(data.times).tolist()) == (["a b"], [2 * 3600 * 10**6])
    assert steps(seqmine.info(path).data) == ["a b"]


def test_times_of_day_need_a_date_or_an_explicit_format(write_file, read_steps):
    path = write_file(make_csv("1,11:59:50 PM,a", "1,12:20:00 AM,b"))
    with refused("order across midnight is unknown.*--date-format %H:%M"):
        read_steps(path)
    assert read_steps(path, date_format="%H:%M") == ["b a"]


def test_yearless_dates_are_checked_across_sequences(write_file, read_steps):
    rows = [f"{day},Feb {day} 10:00,a" for day in range(20, 29)] + ["1,Mar  1 10:00,b"]
    with refused("28 or 29 days"):
        read_steps(write_file(make_csv(*rows)))
    with refused("may cross a New Year"):
        read_steps(write_file(make_csv(*rows[:-1], "1,Dec 31 10:00,b")))
    assert len(read_steps(write_file(make_csv(*rows, "2,Mar 2 1:00,b", "3,Feb 29 1:00,c")))) == 12


@pytest.mark.parametrize(
    "options", [{"time_unit": "week"}, {"time_zone": "Europe/Paris"}, {"until": "2024-06-01"}]
)
def test_options_that_need_the_year_are_rejected_without_one(write_file, options):
    with refused("has no year, which --"):
        seqmine.read(write_file(make_csv("1,Jun 14 10:00,a")), **options)


def test_month_and_day_before_a_time_of_day_are_not_a_month_and_year(write_file):
    with refused("--date-format"):
        seqmine.read(write_file(make_csv("1,Jun-14 10:00,a")))


NANOSECONDS = [1_704_067_200_000_000_000 + offset for offset in (900, 100, 100, 1001)]


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (pl.Series(NANOSECONDS).cast(pl.Datetime("ns")), {}),
        (pl.Series(NANOSECONDS).cast(pl.Datetime("ns", "Asia/Tokyo")), {}),
        (pl.Series(NANOSECONDS).cast(pl.Datetime("ns")).dt.to_string("%FT%T%.9fZ"), {}),
        (pl.Series(NANOSECONDS).cast(pl.Datetime("ns")).dt.to_string("%d.%m.%Y %T,%9f"), {}),
        (
            pl.Series([f"1704067200.{n % 10**9:09}" for n in NANOSECONDS]),
            {"date_format": "epoch-s"},
        ),
        (pl.Series([n % 10**9 for n in NANOSECONDS]).cast(pl.Duration("ns")), {}),
        (pl.Series([9e-12, 1e-12, 1e-12, 1e-11]), {}),
    ],
    ids=range(7),
)
def test_nanoseconds_order_events(write_file, read_steps, times, options):
    table = pl.DataFrame({"sequence": 1, "time": times, "item": [*"cabd"]})
    assert read_steps(write_file(table, "log.parquet"), **options) == ["a+b c d"]


def test_nanoseconds_with_other_sources_and_options(write_file):
    times = pd.to_datetime(NANOSECONDS)
    table = pd.DataFrame({"sequence": 1, "time": times, "item": [*"cabd"], "day": 1})
    offset = datetime.timezone(datetime.timedelta(minutes=330))
    assert steps(seqmine.read(table.assign(time=times.tz_localize(offset)))) == ["a+b c d"]
    assert steps(seqmine.read(table, time="day", then_by="time")) == ["a+b c d"]
    assert steps(seqmine.read(table, ties="file-order", since="2024-01-01")) == ["a b c d"]
    assert steps(seqmine.read(table, time_unit="second")) == ["a+b+c+d"]
    lines = [f'{{"sequence":1,"time":1704067200.00000000{n},"item":{n}}}\n' for n in (2, 1)]
    assert steps(seqmine.read(write_file("".join(lines), "log.jsonl"))) == ["1 2"]


def test_blank_amounts_add_no_utility(write_file, read_utilities):
    rows = ["1,a,3,2.5", "1,b,400,", "2,a,,9"]
    path = write_file(make_csv(*rows, header="sequence,item,quantity,price"))
    assert read_utilities(path) == [7.5, 0, 0]


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("utility", ["4e-7", "1.4e-6", "1000"], [4e-7, 1.4e-6, 1000]),
        ("utility", ["0.00123456789", "0.123456789", "3e-15"], [0.00123457, 0.123457, 3e-15]),
        ("quantity,price", ["1234,0.00000015", "2,2e-13"], [0.0001851, 4e-13]),
        # Floating-point noise must not use up the range that the total needs.
        ("utility", ["5.5e-17", "0", "900000000000.25"], [0, 0, 900000000000.25]),
    ],
)
def test_small_utilities_keep_their_digits(write_file, read_utilities, header, values, expected):
    rows = [f"{index},a,{value}" for index, value in enumerate(values)]
    path = write_file(make_csv(*rows, header=f"sequence,item,{header}"))
    assert read_utilities(path) == pytest.approx(expected, rel=1e-15, abs=1e-16)


def test_partitions_drop_the_same_decimals_when_the_total_is_large():
    values = np.random.default_rng(0).random(200) * np.tile([1e7, -1e-4], 100)
    table = pl.DataFrame({"sequence": range(200), "item": "a", "utility": values})
    data = seqmine.read(table)
    assert data.utility_scale == 10**8
    assert contents(seqmine.read(table, partitions=30).in_memory()) == contents(data)


def test_small_utilities_are_mined_and_converted(write_file):
    data = seqmine.read([[{"a": 4e-7}, {"b": 1e-7}]] * 2)
    patterns = seqmine.utility(data, min_utility=9e-7)
    assert patterns.to_polars().select("pattern", "utility").rows() == [([["a"], ["b"]], 1e-6)]
    for name in ("out.csv", "out.spmf", "out.parquet", "out.jsonl"):
        seqmine.convert(data, name)
        assert utilities(seqmine.read(name)) == utilities(data)
    shared = seqmine.read({"sequence": [1], "item": ["a;b"], "utility": [1e-7]}, split=";")
    assert contents(shared)[0][1][0][3] == Fraction(5, 10**8)
    for amounts in ({"utility": [1e-20]}, {"quantity": [1e-10], "price": [1e-10]}):
        with refused("too small"):
            seqmine.read({"sequence": [1], "item": ["a"], **amounts})


@pytest.mark.parametrize("name", ["Sum", "Total", "Gesamtschule"])
def test_customer_named_like_a_total_is_kept(write_file, read_steps, name):
    assert read_steps(write_file(make_csv("Lee,1,a", f"{name},2,All Bran"))) == ["a", "All Bran"]
    path = write_file(make_csv("Lee,1,a", f"{name},2,b", f"{name},3,All"))
    assert read_steps(path) == ["a", "b All"]


@pytest.mark.parametrize("ids", ['[""1"",""2""]', "{1,2}", "['1' '2']", "[]"])
def test_list_of_ids_is_rejected(write_file, read_steps, ids):
    path = write_file(make_csv("1,1,a", "2,2,a", f'"{ids}",3,b'))
    with refused("row 4.*looks like a list of ids"):
        read_steps(path)


def test_delimited_ids_are_lists_only_if_their_parts_are_ids(write_file):
    path = write_file(make_csv("i1; i2,1,place", "i1,2,pick", "i2,3,pick"))
    with refused("looks like a list of ids"):
        seqmine.read(path)
    assert len(seqmine.read(path, missing="")) == 3
    assert len(seqmine.read(path, where="item=pick")) == 2
    for ids in (["Lee, Ann", "Lee", "Ng, Bo"], ["1,234", "1", "234"], ["u1 | 1", "u1 | 2"]):
        assert len(seqmine.read({"sequence": ids, "item": "a"})) == len(ids)


def test_unused_field_may_mix_text_and_lists(read_steps):
    sequences = read_steps(INPUTS / "mixed-field.jsonl", sequence="_BOOT_ID", item="PRIORITY")
    assert sequences == ["4 4 4", "4 4", "4 4 4"]


@pytest.mark.parametrize("make_table", [dict, pd.DataFrame])
def test_column_that_mixes_text_and_lists(make_table):
    table = make_table({"sequence": [1, 1], "item": ["a,b", ["c", "d"]]})
    with refused("mixes text and lists.*--split ''"):
        seqmine.read(table)
    assert steps(seqmine.read(table, split="")) == ["a,b c+d"]
    assert steps(seqmine.read(table, split=",")) == ["a+b c+d"]


@pytest.mark.parametrize("separator", [None, ","])
def test_token_lines_may_start_with_a_comment_marker(write_file, read_steps, separator):
    lines = ["#ai data", "@bob hello", "%rate up"]
    text = "".join(line.replace(" ", separator or " ") + "\n" for line in lines)
    options = {"input_format": "tokens", "separator": separator}
    assert read_steps(write_file("@CONVERTED_FROM_TEXT\n" + text, "log.txt"), **options) == lines
    path = write_file(text + "# note\n", "log.txt")
    with refused("line 4: '# note' may be a comment"):
        read_steps(path, **options)
    assert read_steps(path, **options, missing="") == [*lines, "# note"]


def test_tokens_are_detected_with_their_marked_lines():
    assert steps(seqmine.read(INPUTS / "hashtags.txt"))[:2] == ["#ai #ml data", "@bob hello there"]


def test_xes_trace_order_breaks_ties(write_file, read_steps):
    path = write_file(make_xes(("1", [("c", 1), ("a", 1), ("b", 2)])), "log.xes")
    assert read_steps(path) == ["c a b"]
    assert read_steps(path, ties="together") == read_steps(path, time_unit="day") == ["a+c b"]


@pytest.mark.parametrize("names", [("1", "1", "1 (2)"), (None, None, "#2")])
def test_traces_of_several_files_stay_separate(write_file, read_steps, names):
    paths = [
        write_file(make_xes((name, [(f"a{day}", day), ("b", 9)])), f"{day}.xes")
        for day, name in enumerate(names, 1)
    ]
    assert read_steps(paths) == ["a1 b", "a2 b", "a3 b"]


def test_baskets_of_several_files_stay_separate(write_file, read_steps):
    paths = [write_file("a,b\n", "1.txt"), write_file("c,d\n", "2.txt")]
    assert read_steps(paths, input_format="baskets") == ["a+b", "c+d"]


@pytest.mark.parametrize("encoding", ["Shift_JIS", "EUC-JP", "GB18030", "UTF-16", "UTF-8"])
def test_xes_encodings(write_file, read_steps, encoding):
    declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
    text = make_xes(("1", [("受付", 1), ("表示", 2)]), declaration=declaration)
    assert read_steps(write_file(text.encode(encoding), "log.xes")) == ["受付 表示"]


@pytest.mark.parametrize("declared", ["Shift_JIS", "x-unknown", "hex"])
def test_xes_with_a_wrong_encoding_declaration(write_file, declared):
    declaration = f"<?xml version='1.0' encoding='{declared}'?>"
    path = write_file(make_xes(("1", [("①", 1)]), declaration=declaration).encode("cp932"), "a.xes")
    with refused("--encoding"):
        seqmine.read(path)
    assert steps(seqmine.read(path, encoding="cp932")) == ["①"]


def test_database_cursors_and_rows_are_rejected():
    query = "select 1, 'a' union all select 1, 'b'"
    with closing(sqlite3.connect(":memory:")) as database:
        with refused("database cursor"):
            seqmine.frequent(database.execute(query))
        rows = database.execute(query).fetchall()
        database.row_factory = sqlite3.Row
        named_rows = database.execute("select 'u1', 'a'").fetchall()
    for source in (rows, named_rows, [namedtuple("Event", "user page")("u1", "a")]):
        with refused("looks like a row of a table"):
            seqmine.read(source)
    assert steps(seqmine.read([("a", "b"), (1, 2), [1, "a"]])) == ["a b", "1 2", "1 a"]


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", "a Delta table"),
        ("metadata/v1.metadata.json", "an Iceberg table"),
        (".hoodie/hoodie.properties", "a Hudi table"),
    ],
)
def test_no_part_of_a_managed_table_is_read(tmp_path, read_steps, marker, message):
    part = "lake/table/data/day=1/0.parquet"
    save(tmp_path, {part: LOG, f"lake/table/{marker}": "{}"})
    (tmp_path / "link.parquet").symlink_to(tmp_path / part)
    for source in ("lake", "lake/table", "lake/table/data", "lake/**/*.parquet", part, "link.*"):
        with refused(message):
            read_steps(tmp_path / source)


def test_parquet_parts_are_found_by_content(tmp_path, read_steps):
    names = ["000000_0", "1.PARQUET", "2.parq", "3.parquet.gzip", "_day=4/0.parquet"]
    paths = [*(f"log/{name}" for name in names), "elsewhere/0.parquet"]
    parts = {path: LOG[2:].with_columns(sequence=pl.lit(path), _day=pl.lit("4")) for path in paths}
    save(tmp_path, parts | {"log/README": "text"})
    (tmp_path / "log/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "log/cycle").symlink_to(tmp_path / "log")
    assert read_steps(tmp_path / "log") == ["c"] * 6
    save(tmp_path, {"log/1.PARQUET.bak": LOG})
    with refused(r"1\.PARQUET\.bak may be a part of the log or a copy"):
        read_steps(tmp_path / "log")
