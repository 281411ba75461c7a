"""The keys of the state file, and the frozen files of version 3."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from seqmine.core.options.declare import checked, declared
from seqmine.core.options.reading import ReadOptions
from seqmine.stream import options
from seqmine.stream.state import Checkpoint
from tests.command import run
from tests.significance.test_sessions import PURCHASES, SETTINGS, WATCHING, visits

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def split_log(log, row_index):
    """`log` as CSV in three parts. The last starts inside the first character of that row."""
    log = log.with_columns(
        pl.col("sequence").str.replace("u", "ü"),
        # Only the first part has dates that show which number is the day.
        (pl.col("time") - timedelta(hours=2)).dt.strftime("%d/%m/%Y %H:%M"),
    )
    content, offset = log.write_csv().encode(), len(log[:row_index].write_csv().encode()) + 1
    return content[:1000], content[1000:offset], content[offset:]


# The last 70 events come after a pause, so that the first two wait for the clock's leap.
_PAUSE = pl.when(pl.int_range(pl.len()) >= 200).then(timedelta(days=1)).otherwise(timedelta())
# Each file was made by piping the first two parts to a run each, with these arguments.
# Never make them again: they stand for the files that users already have.
FIXTURES = {
    "state-version-3-sessions.json": (
        WATCHING,
        split_log(PURCHASES.with_columns(pl.col("time") + _PAUSE), 202),
    ),
    "state-version-3-sequences.json": (
        ["stream", "-", *SETTINGS, "--sequence", "visit", "--entity", "sequence"],
        split_log(visits(), 122),
    ),
}


@pytest.mark.parametrize("name", FIXTURES)
def test_a_version_3_file_resumes_inside_a_character(name):
    arguments, parts = FIXTURES[name]
    shutil.copy(Path(__file__).with_name(name), "state.json")
    tested_count = json.loads(Path("state.json").read_text())["tested"]
    resumed = run(*arguments, "--format", "csv", "--state", "state.json", "--flush", stdin=parts[2])
    whole = run(*arguments, "--format", "csv", stdin=b"".join(parts))
    rows, expected = (pl.read_csv(ended.out.encode()) for ended in (resumed, whole))
    assert tested_count > 0 and rows.height > 0
    assert rows.equals(expected.filter(pl.col("window") > tested_count))


@pytest.mark.parametrize("name", FIXTURES)
def test_saving_a_version_3_file_again_keeps_every_key_and_value(name):
    def load_fields():
        fields = json.loads(Path("state.json").read_text())
        # Parquet's bytes name the version of its writer.
        for buffer in (fields["input"]["buffer"], fields["input"]["previous"]["prepended"]):
            del buffer["open_rows"], buffer["last_row"]
        return fields | {"checksum": None}

    shutil.copy(Path(__file__).with_name(name), "state.json")
    expected, checkpoint = load_fields(), Checkpoint("state.json")
    state = checkpoint.load()
    state.later_field = state.trail.later_field = state.sessions.later_field = 1
    checkpoint.save(state)
    assert load_fields() == expected


def test_a_help_heading_does_not_decide_which_options_are_recorded(monkeypatch):
    reading = checked(ReadOptions, {"encoding": "cp1252", "ties": "file-order"}, "stream")
    regrouped = {
        name: (annotation, option._replace(panel="Another heading"))
        for name, (annotation, option) in declared(ReadOptions).items()
    }
    monkeypatch.setattr(options, "declared", lambda _: regrouped)
    assert options.reading_of(reading) == {"ties": "file-order"}
