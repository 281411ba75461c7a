"""Where partitions are kept, and how a run on them ends."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import seqmine
from seqmine.core import memory, progress
from tests.command import run
from tests.locations import EXAMPLES
from tests.messages import refused

LOG = EXAMPLES / "wspan.csv"
ENDLESS = [list(map(str, range(60)))] * 12


def open_files_in(folder, process="self"):
    links = (link for link in Path(f"/proc/{process}/fd").iterdir() if link.exists())
    return [link for link in links if str(link.readlink()).startswith(str(folder))]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_the_files_are_private_and_go_with_the_data(tmp_path):
    data = seqmine.read(LOG, partitions=3, temp_dir=tmp_path)
    assert {link.stat().st_mode & 0o777 for link in open_files_in(tmp_path)} == {0o600}
    assert not list(tmp_path.iterdir())
    del data
    assert not open_files_in(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_killed_run_leaves_nothing(tmp_path):
    script = (
        f"import os, seqmine; data = seqmine.read({str(LOG)!r}, partitions=3, "
        f"temp_dir={str(tmp_path)!r}); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())


def test_a_folder_that_is_missing_or_full(tmp_path, monkeypatch):
    with refused("Cannot keep partitions in .*absent.*--temp-dir"):
        seqmine.read(LOG, partitions=2, temp_dir=tmp_path / "absent")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with refused("no room for the partitions.*--temp-dir"):
        seqmine.read(LOG, partitions=2, temp_dir=tmp_path)


def test_the_budget_follows_the_container(monkeypatch):
    monkeypatch.setattr(memory, "read_memory_limits", lambda: [400 << 20])
    assert memory.memory_budget({}) == 300 << 20
    assert memory.byte_count("1.5 GiB", "") == 3 << 29
    assert "must be a size such as 2GB" in run("frequent", LOG, "--memory", "2").err


def test_each_pass_is_reported():
    stages = []
    with progress.watching(lambda name, _: stages.append(name)):
        seqmine.frequent(LOG, min_support=2, max_length=2, partitions=3)
    assert stages[0] == "Reading the log"
    assert stages[-1] == "Pass 2: patterns of length 2"


@pytest.mark.parametrize("budget", [{"max_patterns": 1000}, {"timeout": 0.2}])
def test_budgets_stop_it_with_exact_rows(budget):
    before = set(threading.enumerate())
    with pytest.raises(seqmine.SearchStopped) as stopped:
        seqmine.frequent(ENDLESS, min_support=12, partitions=2, memory="100MB", **budget)
    assert set(stopped.value.partial["support"]) <= {12}
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_an_interrupt_gives_the_rows_so_far():
    # A shell makes its background jobs ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt(name, _):
        if name.startswith("Pass 2"):
            os.kill(os.getpid(), signal.SIGINT)

    with progress.watching(interrupt), pytest.raises(seqmine.SearchInterrupted) as stopped:
        seqmine.frequent(ENDLESS, min_support=2, partitions=4)
    assert len(stopped.value.partial) == 60


@pytest.mark.skipif(sys.platform == "win32", reason="It asks psutil for the machine's memory.")
@pytest.mark.parametrize("miner", ["frequent", "utility", "periodic"])
def test_a_log_that_fits_imports_nothing_for_one_that_does_not(miner):
    script = f"import sys, seqmine; seqmine.{miner}({str(LOG)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    unused = ("psutil", "dask", "seqmine.core.partitioned", "seqmine.core.connection")
    unused += ("seqmine.io.partitions.", "seqmine.search.partitions")
    assert not [name for name in loaded if name.startswith(unused)]
