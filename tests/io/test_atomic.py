import subprocess
import sys

import pytest

from seqmine.io.atomic import atomic_output, check_output_path
from tests.messages import refused


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.csv").write_text("old")
    return tmp_path / "old.csv"


def test_a_file_appears_only_when_whole_and_keeps_its_mode_and_links(tmp_path, old):
    old.chmod(0o640)
    (tmp_path / "link.csv").symlink_to(old)
    with atomic_output(tmp_path / "link.csv") as temporary:
        temporary.write_text("new")
        assert old.read_text() == "old"
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o640)
    assert (tmp_path / "link.csv").is_symlink()


def test_an_interruption_leaves_nothing_behind(tmp_path, old):
    with pytest.raises(KeyboardInterrupt), atomic_output(old) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_next_run_removes_what_a_killed_one_left(tmp_path, old):
    script = (
        "import os, sys; from seqmine.io.atomic import atomic_output\n"
        "with atomic_output(sys.argv[1]) as file: file.write_text('secret'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, old], check=False).returncode == 9
    assert len(list(tmp_path.iterdir())) == 2
    check_output_path(old)
    assert list(tmp_path.iterdir()) == [old]


def test_a_live_run_keeps_its_file(old):
    with atomic_output(old) as temporary:
        temporary.write_text("new")
        check_output_path(old)
    assert old.read_text() == "new"


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "is a folder"), ("absent/new.csv", "no folder"), ("same.csv", "is an input")],
)
def test_a_bad_output_is_refused(tmp_path, old, name, message):
    (tmp_path / "same.csv").hardlink_to(old)
    with refused(message):
        check_output_path(tmp_path / name, [None, {"a": 1}, old])
