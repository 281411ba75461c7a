"""Each way that a command can end: its status, its message, and what it leaves on disk."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.command import SEQMINE, run
from tests.locations import EXAMPLES

LOG = EXAMPLES / "wspan.csv"


@pytest.fixture
def runaway(tmp_path):
    """Two copies of 30 distinct items hold 2^30 - 1 frequent patterns."""
    path = tmp_path / "runaway.txt"
    path.write_text(("".join(f"{item} -1 " for item in range(30)) + "-2\n") * 2)
    return path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frequent absent.csv", "absent.csv"),
        ("frequent LOG --item nothing", "no column 'nothing'"),
        ("frequent LOG --min-support 0", "above zero"),
        ("frequent LOG --min-support 150%", "between 0 and 100%"),
        ("frequent LOG --min-support 2.5", "a count such as 40"),
        ("frequent LOG --top many", "whole number"),
        ("frequent LOG --min-length 3 --max-length 2", "above --max-length"),
        ("frequent LOG --closed --maximal", "not both"),
        ("frequent LOG --contains a --exclude a", "both name 'a'"),
        ("frequent LOG --max-gap 3d", "no dates"),
        ("frequent LOG --min-utility 3", "--min-utility has no meaning for frequent"),
        ("frequent LOG -o found.doc", "must end in"),
        ("frequent LOG -o no/folder/found.csv", "no folder"),
        ("frequent LOG -o LOG", "input"),
        ("frequent LOG --format csv --rows 3", "--top"),
        ("utility LOG --min-utility -5", "no utility in the data is negative"),
        ("utility LOG --max-lability 3", "--max-period"),
        ("periodic LOG --max-gap 2", "--max-gap has no meaning for periodic"),
        ("periodic LOG --min-support 2", "--min-sequences takes the place of"),
        ("periodic LOG --max-lability 2", "so give that too"),
        ("frequent LOG --top 2 --top 3", "takes one value"),
        ("frequent LOG --exclude A -q", "Did you mean 'a'?"),
        ("frequent absent.csv --min-support 0", "above zero"),
        ("weighted LOG", "needs --weights"),
        ("segments LOG", "--by"),
        ("rules LOG --max-length 1", "at least two items"),
    ],
)
def test_bad_usage_gets_one_message(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_bytes(LOG.read_bytes())
    ended = run(*arguments.replace("LOG", "log.csv").split())
    assert (ended.status, ended.out, ended.err.count("Error:")) == (2, "", 1)
    assert cause in ended.err
    assert Path("log.csv").read_bytes() == LOG.read_bytes()


def test_the_corrected_command_runs(tmp_path):
    path = tmp_path / "my orders.csv"
    path.write_text("Customer ID,Date,Product\n1,2024-01-01,a\n1,2024-01-02,b\n")
    ended = run("frequent", path, "--item=Prodcut", "--min-support", "1")
    again = run(*shlex.split(ended.err.partition("Try: seqmine")[2]))
    assert (ended.status, again.status) == (2, 0)
    assert "a -> b" in again.out


def test_finding_nothing_names_a_threshold_to_lower():
    ended = run("utility", LOG, "--min-utility", "1000", "--format", "csv")
    assert ended.status == 0
    assert "lowering --min-utility" in ended.err
    assert ended.out == "pattern,length,support,share,utility,min_period,avg_period,max_period\n"


def test_quiet_prints_only_the_result():
    ended = run("frequent", LOG, "--quiet", "--top", "1", "--min-length", "1", "--format", "csv")
    assert (ended.err, ended.out) == ("", "pattern,length,support,share\na,1,6,1.0\n")


def test_names_cannot_drive_the_terminal():
    assert "\x1b" not in run("frequent", LOG, "--item", "\x1b[2J").err


def test_a_stopped_run_writes_a_marked_part(runaway, tmp_path):
    output = tmp_path / "found.csv"
    ended = run("frequent", runaway, "--min-support", 2, "--max-patterns", 1000, "-q", "-o", output)
    assert ended.status == 3
    assert "more than 1,000 patterns" in ended.err
    assert pl.read_csv(output)["partial"].to_list() == [True] * 1000


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_writes_a_marked_part(tmp_path):
    path, output = tmp_path / "long.txt", tmp_path / "found.csv"
    path.write_text(("".join(f"{item} -1 " for item in range(60)) + "-2\n") * 2)
    # The signal is sent once the search is under way. `--top` keeps the rows few.
    script = (
        "import os, signal, seqmine.cli.output, seqmine.search.running.threads as threads;"
        "threads.ThreadPool.share_left = lambda _: os.kill(os.getpid(), signal.SIGINT) or 0;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "seqmine.cli.output.Destination.shows_progress = True; seqmine.cli.main()"
    )
    options = ["--min-support", "2", "--min-length", "30", "--top", "5", "-o", output]
    ended = subprocess.run([sys.executable, "-c", script, "frequent", path, *options], check=False)
    assert ended.returncode == 128 + signal.SIGINT
    assert pl.read_csv(output)["partial"].all()


@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "spmf"])
def test_a_closed_pipe_ends_quietly(format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*SEQMINE, "frequent", LOG, "-q", "--format", format]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_full_disk_is_named(format):
    with Path("/dev/full").open("wb") as full:
        command = [*SEQMINE, "frequent", LOG, "-q", "--format", format]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert ended.returncode == 2
    assert "No space left" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_a_run_loads_only_what_it_uses(runaway, tmp_path):
    script = (
        "import atexit, sys, seqmine.cli;"
        "atexit.register(lambda: print(*sys.modules)); seqmine.cli.main()"
    )
    options = ["--min-support", "2", "--max-length", "1", "-o", tmp_path / "found.parquet"]
    command = [sys.executable, "-c", script, "frequent", runaway, *options]
    loaded = set(subprocess.check_output(command, text=True).split())
    unused = "cli.stream miners.rules results.table results.report.charts search.partitions"
    assert "seqmine.miners.frequent" in loaded
    assert not loaded & {f"seqmine.{name}" for name in unused.split()}
    assert not loaded & {"rich", "jinja2", "plotly", "distributed"}


def test_help_loads_no_heavy_library():
    script = (
        "import atexit, sys, seqmine.cli;"
        "atexit.register(lambda: print({'numpy', 'polars', 'numba'} & set(sys.modules)));"
        "seqmine.cli.main()"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    assert "utility" in shown
    assert shown.endswith("set()\n")
