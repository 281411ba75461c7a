import shlex
import sys

import pytest

from benchmarks.answers import compare, read_answer
from benchmarks.bench import Bench
from benchmarks.cases import Case
from benchmarks.peers import Peer, write_tidy_copy
from benchmarks.process import BenchmarkError, flags, measure
from benchmarks.tables import table
from benchmarks.versus import compare_with_peer, run_peer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the meter needs POSIX")

OURS = "1 -1 #SUP: 3\n1 2 -1 #SUP: 2\n1 -1 2 -1 #SUP: 2\n"
OUR_TIMES = {"warm_1_s": 2.0, "warm_2_s": 1.0, "command_s": 4.0}


def python(code):
    return [sys.executable, "-S", "-c", code]


def fake_peer(answer, prints=""):
    code = f"import sys; open(sys.argv[1], 'w').write({answer!r}); print({prints!r})"
    return shlex.join(python(code)) + " {output} {input} {min_support}"


@pytest.fixture
def beside(tmp_path):
    def run(template):
        (tmp_path / "data.txt").write_text("1 2\n")
        (tmp_path / "ours.spmf").write_text(OURS)
        case = Case("frequent", "data.txt", {"min_support": 2})
        peer, bench = Peer("frequent", "Fake", template), Bench(tmp_path, tmp_path)
        runs = [run_peer(peer, case, bench)]
        return compare_with_peer(peer, runs, case, bench, OUR_TIMES, tmp_path / "ours.spmf")

    return run


def test_ratios_pair_like_with_like(beside):
    row = beside(fake_peer("1 -1 2 -1 -2 #SUP: 2\n2 1 -1  #SUP: 2\n1 -1 #SUP: 3\n", "seconds: 6"))
    assert (row["agrees"], row["checked"]) == (True, "patterns and measures")
    assert (row["warm_1_x"], row["warm_2_x"]) == (3, 6)
    assert row["command_x"] == row["peer_whole_s"] / 4


def test_a_peer_may_leave_out_measures_short_patterns_and_its_time(beside):
    row = beside(fake_peer("1 2 -1\n1 -1 2 -1\n", "min-length: 2"))
    assert (row["agrees"], row["checked"]) == (True, "patterns only, from 2 items")
    assert row["warm_2_x"] is None


def test_a_wrappers_own_work_is_not_charged_to_the_peer(beside):
    assert beside(fake_peer(OURS, "untimed: 1000"))["peer_whole_s"] < 0


@pytest.mark.parametrize(
    ("answer", "detail"),
    [
        ("", "3 only in seqmine, such as 1"),
        (OURS + "2 -1 1 -1 #SUP: 2\n", "1 only in the peer, such as 2 -> 1"),
        (OURS.replace("3", "4"), "1 with another measure, such as 1"),
    ],
)
def test_a_different_answer_is_caught(beside, answer, detail):
    row = beside(fake_peer(answer))
    assert (row["agrees"], row["checked"]) == (False, detail)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (shlex.join(python("raise SystemExit(7)")), "status 7"),
        (shlex.join(python("pass")), "wrote nothing"),
        ("./no-such-miner", "could not start"),
        ("miner {minsup}", "min_support"),
    ],
)
def test_a_failed_peer_gives_no_figure_even_after_a_good_run(beside, template, message):
    beside(fake_peer(OURS))
    with pytest.raises(BenchmarkError, match=message):
        beside(template)


@pytest.mark.parametrize(
    ("theirs", "agrees"),
    [
        ({"1": 5, "3": 2}, True),
        ({"1": 5, "2": 2, "3": 2}, True),
        ({"1": 5}, False),
        ({"1": 5, "3": 1}, False),
        ({"1": 5, "3": 4}, False),
    ],
)
def test_top_answers_may_differ_only_in_ties_for_last_place(theirs, agrees):
    assert compare({"1": 5, "2": 2}, theirs, top=True).agrees is agrees


def test_the_asked_measure_is_read(tmp_path):
    (tmp_path / "found").write_text("@ITEM=1=a\n\n1 -1 #SUP: 2 #UTIL: 9\n")
    assert read_answer(tmp_path / "found", "UTIL") == {"1": 9}


def test_peers_get_strict_spmf(tmp_path):
    (tmp_path / "loose").write_bytes(b" 1[2]  3[4] -1 -2 SUtility:6\r\n\n5 6 \n")
    write_tidy_copy(tmp_path / "loose", tmp_path / "tidy")
    assert (tmp_path / "tidy").read_text() == "1[2] 3[4] -1 -2 SUtility:6\n5 -1 6 -1 -2\n"


def test_peak_memory_is_the_commands_own():
    ballast = b"x" * 150_000_000
    assert measure(python("pass")).peak_mb < 50
    assert 100 < measure(python("b'x' * 100_000_000")).peak_mb < len(ballast) / 1e6


def test_keywords_become_flags():
    assert flags({"min_support": 1, "closed": True}) == ["--min-support", "1", "--closed"]


def test_tables_end_with_the_geometric_mean():
    rows = [
        {"case": "a", "command_x": 2.0, "warm_2_x": None, "agrees": True},
        {"case": "b", "command_x": 8.0, "warm_2_x": 3.0, "agrees": False},
    ]
    assert table(rows).splitlines()[2:] == [
        "| a | 2.0x |  | yes |",
        "| b | 8.0x | 3.0x | **NO** |",
        "| **Geometric mean** | 4.0x |  |  |",
    ]
