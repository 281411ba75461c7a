import io
import json
import subprocess

import polars as pl
import pytest

from tests.command import SEQMINE, run
from tests.significance.logs import as_frame, drifting

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LOG = as_frame(drifting(170)).write_csv()
STREAM = ["stream", "log.csv", "--label", "label", "--window", "40"]
PIPED = ["stream", "-", *STREAM[2:], "--positive", "yes"]


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)


def test_a_files_horizon_is_its_windows_and_a_pipe_has_none():
    def levels(ended):
        return pl.read_csv(io.StringIO(ended.out))["level"].unique(maintain_order=True).to_list()

    assert levels(run(*STREAM, "--format", "csv")) == [0.0125]
    assert levels(run(*PIPED, "--format", "csv", stdin=LOG)) == pytest.approx(
        [0.05 / 2, 0.05 / 6, 0.05 / 12, 0.05 / 20]
    )


def test_tables_name_each_window_and_what_has_gone():
    ended = run(*STREAM, "--max-length", 2)
    assert "Window 2: sequences s41 to s80, tested at level 0.0125 (scope: stream)" in ended.out
    assert "Gone: a -> b" in ended.out
    assert max(map(len, ended.out.splitlines())) <= 80
    assert ended.err.count("The whole stream has at most a 0.05 chance") == 1
    assert "The last 10 sequences did not fill a window." in ended.err


def test_a_window_from_which_all_have_gone_is_told_of():
    log = as_frame(drifting(40) + [(["q"], "yes"), (["q"], "no")] * 20)
    ended = run(*PIPED, "--format", "csv", stdin=log.write_csv())
    assert (ended.status, "Window 2: 0 patterns (" in ended.err) == (0, True), ended.err


@pytest.mark.parametrize("gone", [[], ["--gone"]])
def test_every_format_holds_the_same_rows(tmp_path, gone):
    (tmp_path / "out.csv").write_text("old\n")
    for suffix in ("csv", "jsonl", "spmf", "parquet", "xlsx", "html"):
        assert run(*STREAM, *gone, "-o", f"out.{suffix}").status == 0
    printed = run(*STREAM, *gone, "--format", "csv").out
    assert (tmp_path / "out.csv").read_text() == printed
    rows = pl.read_parquet(tmp_path / "out.parquet").to_dicts()
    assert rows == list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert len(rows) == printed.count("\n") - 1 == (tmp_path / "out.spmf").read_text().count("\n")
    assert any(row["change"] == "gone" for row in rows) == bool(gone)
    assert "Tested 4 windows of log.csv" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "html"])
def test_too_few_sequences_give_the_columns_and_a_hint(tmp_path, suffix):
    ended = run(*STREAM[:-1], 500, "-o", f"out.{suffix}")
    assert (ended.status, "lower --window" in ended.err) == (0, True)
    if suffix != "html":
        written = getattr(pl, f"read_{suffix}")(tmp_path / f"out.{suffix}")
        assert written.shape[0] == 0 and written.columns[0] == "window"


def test_input_past_the_horizon_is_not_passed_over_in_silence():
    ended = run(*STREAM, "--horizon", 2, "--format", "jsonl", "--quiet")
    assert {json.loads(line)["window"] for line in ended.out.splitlines()} == {1, 2}
    assert (ended.status, "planned for 2 windows" in ended.err) == (3, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (PIPED[:-2], "--positive"),
        ([*PIPED, "--method", "westfall-young"], "unknown length"),
        ([*STREAM, "--step", 1, "--method", "westfall-young"], "Raise --permutations to 2619"),
        ([*STREAM, "--positive", "Yes"], "The labels are"),
        ([*STREAM, "--outcome", "a"], "either --label"),
        ([*STREAM, "--max-gap", "2d", "--state", "s.json"], "no dates"),
        ([*STREAM, "--state", "log.csv"], "it is an input"),
        ([*STREAM, "--state", "out.csv"], "same file"),
        ([*STREAM, "--min-utility", 3], "no meaning for stream"),
    ],
)
def test_a_refused_run_changes_no_file(tmp_path, words, message):
    (tmp_path / "out.csv").write_text("old\n")
    ended = run(*words, "-o", "out.csv", stdin=LOG)
    assert (ended.status, message in ended.err) == (2, True), ended.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "log.csv": LOG,
        "out.csv": "old\n",
    }


def test_a_live_pipe_gets_each_window_at_once_and_may_close():
    lines = LOG.splitlines(keepends=True)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*SEQMINE, *PIPED, "--format", "jsonl", "--quiet"]
    with subprocess.Popen(command, text=True, **pipes) as process:
        # The header, a window, and the row which shows that its last sequence is whole.
        process.stdin.write("".join(lines[:122]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["window"] == 1
        process.stdout.close()
        process.stdin.write("".join(lines[122:]))
        process.stdin.flush()
        assert (process.wait(), process.stderr.read()) == (0, "")
