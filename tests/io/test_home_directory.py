"""Paths that start with a tilde, with and without a home directory."""

from pathlib import Path

import pytest

import seqmine
from tests.command import run
from tests.locations import EXAMPLES

pwd = pytest.importorskip("pwd")
pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def no_home_directory(monkeypatch):
    def raise_unknown_user(user_id):
        raise KeyError(user_id)

    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", raise_unknown_user)


@pytest.mark.parametrize(
    "arguments",
    [
        "convert ~/log.csv out.csv",
        "convert log.csv ~/out.csv",
        "convert log.csv out.csv --partitions 2 --temp-dir ~/tmp",
        "weighted log.csv --weights ~/weights.csv",
        "stream ~/log.csv --label label --window 10",
        "stream log.csv --label label --window 10 --state ~/state.json",
    ],
)
def test_tilde_without_home_directory_is_a_usage_error(no_home_directory, arguments):
    Path("log.csv").write_bytes((EXAMPLES / "labelled.csv").read_bytes())
    result = run(*arguments.split())
    assert result.status == 2
    assert "~" in result.err.partition("Error:")[2]


def test_file_name_may_start_with_a_tilde():
    seqmine.convert([["a", "b"]], "~old.csv")
    assert Path("~old.csv").is_file()
    assert seqmine.read("~old.csv").event_count == 2
    assert seqmine.read("~old.csv", partitions=2).event_count == 2


def test_tilde_expands_to_home_directory(monkeypatch, tmp_path):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    seqmine.convert([["a", "b"]], "~/log.csv")
    assert (tmp_path / "home" / "log.csv").is_file()
    assert seqmine.read("~/log.csv").event_count == 2
