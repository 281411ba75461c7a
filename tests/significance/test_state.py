import hashlib
import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import seqmine
from seqmine.stream import state
from tests.command import SEQMINE, run
from tests.messages import refused
from tests.significance import dying
from tests.significance.logs import as_frame, drifting, texts

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PAIRS = drifting(120)
LINES = as_frame(PAIRS).write_csv().splitlines(keepends=True)
SETTINGS = ["--label", "label", "--window", "30", "--step", "20", "--gone"]
PIPED = ["stream", "-", *SETTINGS, "--positive", "yes"]
SAVED = ["--state", "state.json", "-o", "out.csv"]
FLUSHED = [*SAVED, "--flush"]
FILE = ["stream", "log.csv", *SETTINGS]
WHOLE_FILE = [*FILE, "--horizon", "5", "--positive", "yes", "--flush"]
# Made by `PIPED --state` from the whole log, and killed before window 2 was confirmed.
# Never make it again: it stands for the files that users already have.
VERSION_1 = Path(__file__).with_name("state-version-1.json")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL")


class Killed(BaseException):
    pass


def log(start=0, end=120):
    return "".join([LINES[0], *LINES[1 + 3 * start : 1 + 3 * end]])


@pytest.fixture
def out(tmp_path):
    (tmp_path / "log.csv").write_text(log())
    return tmp_path / "out.csv"


def test_a_death_at_any_step_of_writing_loses_and_repeats_nothing(out, monkeypatch):
    def die():
        raise Killed

    out.with_name("log.csv").write_text(log(0, 55))
    expected = run(*WHOLE_FILE, "--format", "csv").out
    for step in itertools.count(1):
        out.write_text("rows of another stream\n")
        out.with_name("state.json").unlink(missing_ok=True)
        with monkeypatch.context() as patch:
            dying.die_at(step, die, patch.setattr)
            try:
                run(*WHOLE_FILE, *SAVED)
                break
            except Killed:
                pass
        assert run(*WHOLE_FILE, *SAVED).status == 0
        assert out.read_text() == expected, step
    assert step > 2 * 7


@posix
def test_real_kills(out):
    expected = run(*WHOLE_FILE, "--format", "csv").out
    # Inside the first checkpoint, then after writing the rows of window 2, and of window 3.
    for step in (2, 11, 11):
        command = [sys.executable, "-P", dying.__file__, str(step), *WHOLE_FILE, *SAVED]
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    # The last write was cut short, too.
    delivered = json.loads(out.with_name("state.json").read_text())["output"]["size"]
    assert 0 < delivered < out.stat().st_size - 20
    out.write_bytes(out.read_bytes()[:-20])
    assert run(*WHOLE_FILE, *SAVED).status == 0
    assert out.read_text() == expected


@posix
def test_a_live_run_killed_from_outside_goes_on_from_its_last_sequence(out):
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SEQMINE, *PIPED, *SAVED], **pipes) as process:
        process.stdin.write(log(0, 80).encode())
        process.stdin.flush()
        assert any(line.startswith(b"Window 3") for line in process.stderr)
        process.kill()
    received = json.loads(out.with_name("state.json").read_text())["received"]
    assert f"up to sequence s{received}." in run(*PIPED, *SAVED, stdin=log(received)).err
    assert out.read_text() == run(*PIPED, "--format", "csv", stdin=log()).out


@pytest.mark.parametrize(
    "inputs",
    [
        [(0, 55), (0, 120)],
        [(0, 55), (55, 120)],
        [(0, 55), (40, 120)],
        [(0, 10), (10, 20), (20, 120), (0, 120)],
        [(0, 35), (35, 75), (35, 120), (0, 35)],
        [(0, 35), (20, 100), (20, 120)],
    ],
)
def test_input_may_start_again_overlap_or_carry_on(out, inputs):
    for start, end in inputs:
        assert run(*PIPED, *SAVED, stdin=log(start, end)).status == 0
    assert out.read_text() == run(*PIPED, "--format", "csv", stdin=log()).out


def test_an_overlap_may_hold_unlabelled_sequences(out):
    def gapped(start, end):
        return log(start, end).replace("\ns45,", "\nodd,q,\ns45,", 1)

    for start, end in ((0, 55), (44, 120)):
        assert run(*PIPED, *SAVED, stdin=gapped(start, end)).status == 0
    assert out.read_text() == run(*PIPED, "--format", "csv", stdin=log()).out


def test_what_others_add_to_the_output_is_kept_and_a_new_name_starts_anew(out):
    run(*PIPED, *SAVED, stdin=log(0, 31))
    marked = out.read_text() + "# checked\n"
    out.write_text(marked)
    run(*PIPED, *SAVED, stdin=log(31, 51))
    assert out.read_text().startswith(marked + "2,s21,s50,")
    run(*PIPED, *SAVED[:3], "next.csv", stdin=log(51, 71))
    lines = Path("next.csv").read_text().splitlines()
    assert [line[:6] for line in lines[:2]] == ["window", "3,s41,"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda out: out.unlink(), "has gone"),
        (lambda out: out.write_bytes(out.read_bytes()[:-9]), "cut short"),
        (lambda out: out.write_text(out.read_text().replace("a -> b", "a and b")), "changed"),
    ],
)
def test_a_damaged_output_is_refused_until_it_is_restored(out, damage, message):
    run(*PIPED, *SAVED, stdin=log(0, 55))
    intact = out.read_text()
    damage(out)
    ended = run(*PIPED, *SAVED, stdin=log())
    assert (ended.status, message in ended.err, "Restore it" in ended.err) == (2, True, True)
    Path("moved.csv").write_text(intact)
    assert run(*PIPED, *SAVED[:3], "moved.csv", stdin=log()).status == 0
    assert Path("moved.csv").read_text() == whole_output()


def whole_output(text=None, words=PIPED):
    return run(*words, "--format", "csv", stdin=text or log()).out


GROWING = [*FILE, "--horizon", "5", "--positive", "yes"]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_file_may_be_read_at_any_point_of_its_last_sequence(out, as_json):
    write = as_frame(PAIRS[:70]).write_ndjson if as_json else as_frame(PAIRS[:70]).write_csv
    text, file = write(), Path("log.jsonl" if as_json else "log.csv")
    words = ["stream", file, *GROWING[2:]]
    start = text.rfind("\n", 0, text.index("s35"))
    file.write_text(text)
    expected = run(*words, "--format", "csv").out
    # Each run finds the sequence that the last one saw a little longer.
    for end in [*range(start, text.index("s36") + 4, 23 if as_json else 3), len(text)]:
        file.write_text(text[:end])
        ended = run(*words, *(FLUSHED if end == len(text) else SAVED))
        assert ended.status == 0, (text[start:end], ended.err)
    assert (out.read_text(), "received 70 sequences" in ended.err) == (expected, True)


@pytest.mark.parametrize("again", [0, 20, 29])
def test_a_window_that_was_flushed_with_half_a_sequence_is_not_tested_twice(out, again):
    run(*PIPED, *FLUSHED, stdin=log(0, 29) + LINES[1 + 3 * 29])
    first = out.read_text()
    assert "received 120 " in run(*PIPED, *FLUSHED, stdin=log(again)).err
    later = [line for line in whole_output().splitlines()[1:] if not line.startswith("1,")]
    counts = [line.rsplit(",", 2)[0] for line in later if ",gone," not in line]
    rows = out.read_text().removeprefix(first).splitlines()
    assert [line.rsplit(",", 2)[0] for line in rows if ",gone," not in line] == counts


@pytest.mark.parametrize("again", [0, 29])
def test_half_a_sequence_fills_no_window_and_may_be_sent_again(out, again):
    run(*PIPED, *SAVED, stdin=log(0, 29) + LINES[1 + 3 * 29])
    assert "received 120 " in run(*PIPED, *FLUSHED, stdin=log(again)).err
    assert out.read_text() == whole_output()


@pytest.mark.parametrize("saved", [SAVED, FLUSHED])
def test_a_half_written_sequence_may_be_sent_again_after_one_with_no_label(out, saved):
    def gapped(text):
        return text.replace("\ns35,", "\nodd,q,\ns35,", 1)

    run(*PIPED, *saved, stdin=gapped(log(0, 34) + LINES[1 + 3 * 34]))
    assert "received 121 " in run(*PIPED, *FLUSHED, stdin=gapped(log(34))).err
    assert out.read_text() == whole_output()


def test_the_rest_of_a_flushed_sequence_is_not_taken_for_a_new_one(out):
    run(*PIPED, *FLUSHED, stdin=log(0, 34) + "".join(LINES[1 + 3 * 34 :][:2]))
    ended = run(*PIPED, *SAVED, stdin="".join([LINES[0], *LINES[3 * 35 :]]))
    assert (ended.status, "middle of sequence 's35'" in ended.err) == (2, True)


@pytest.mark.parametrize("rows", [30, 31])
@pytest.mark.parametrize("words", [GROWING, [*PIPED, "--horizon", "5"]], ids=["file", "pipe"])
def test_an_input_that_has_lost_its_start_skips_what_was_seen(out, words, rows):
    for text in (log(0, 80), "".join([LINES[0], *LINES[1 + rows :]])):
        Path("log.csv").write_text(text)
        ended = run(*words, *SAVED, stdin=text)
    assert (ended.status, "received 119 " in ended.err) == (0, True), ended.err
    assert out.read_text() == whole_output(words=[*PIPED, "--horizon", "5"])


def test_sequences_with_no_ids_are_known_by_their_items(out):
    lines = [f"{label} -3 {' -1 '.join(steps)} -1 -2\n" for steps, label in PAIRS]
    for part in (lines[:80], lines[10:]):
        text = "".join(["@ATTRIBUTE=1=label\n", *part])
        ended = run(*PIPED, *SAVED, stdin=text)
    assert "Skipped 70 " in ended.err and "received 120 " in ended.err, ended.err


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("start", [1, 8, 13, 44])
def test_going_back_past_the_fingerprints_tests_nothing_twice(out, monkeypatch, piped, start):
    monkeypatch.setattr(state, "REMEMBERED", 20)
    monkeypatch.setattr(state, "LEAST_STRIDE", 8)
    words = [*PIPED, "--horizon", "5"] if piped else GROWING
    # The first input ends in half a sequence, and one more sequence then fills a window.
    for text in (log(0, 68) + LINES[1 + 3 * 68], log(start)):
        Path("log.csv").write_text(text)
        ended = run(*words, *SAVED, stdin=text)
    assert f"Skipped {68 - start} " in ended.err
    assert out.read_text() == whole_output(words=[*PIPED, "--horizon", "5"])


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        (["--alpha", "0.1"], log(), "--alpha was 0.05 and is now 0.1"),
        (["--horizon", "9"], log(), "--horizon was not set and is now 9"),
        (["--returns", "keep"], log(), "--returns was not set"),
        ([], log().replace("s7,", "t7,"), "other sequences followed"),
        ([], log(0, 50), "other sequences followed"),
    ],
    ids=range(5),
)
def test_other_settings_and_other_data_are_refused(out, words, content, message):
    run(*FILE, *SAVED)
    before = out.read_text(), out.with_name("state.json").read_text()
    out.with_name("log.csv").write_text(content)
    ended = run(*FILE, *SAVED, *words)
    assert (ended.status, message in ended.err) == (2, True), ended.err
    assert (out.read_text(), out.with_name("state.json").read_text()) == before


def test_the_same_settings_may_be_spelled_differently(out):
    run(*FILE, *SAVED)
    words = ["--alpha", "5%", "--min-support", "2", "--method", "exact", "--jobs", "1"]
    assert run(*FILE, *SAVED, *words).status == 0


def test_a_file_that_is_written_only_at_the_end_is_refused(out):
    assert "would lose its rows" in run(*FILE, *SAVED[:3], "out.parquet").err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[1]", "not a stream's state file"),
        (lambda text: text.replace('"tested":2', '"tested":0'), "edited"),
        (lambda text: text.replace('"version":1', '"version":4'), "version 4"),
    ],
)
def test_a_bad_state_file_is_refused_and_kept(tmp_path, change, message):
    (tmp_path / "state.json").write_text(content := change(VERSION_1.read_text()))
    with refused(message):
        seqmine.Stream(window=30, step=20, positive="yes", state=tmp_path / "state.json")
    assert (tmp_path / "state.json").read_text() == content


def test_a_version_1_file_resumes(out):
    shutil.copy(VERSION_1, out.with_name("state.json"))
    assert "Skipped 50 " in run(*PIPED, *SAVED, stdin=log()).err
    whole = run(*PIPED, "--format", "csv", stdin=log()).out.splitlines()
    assert out.read_text().splitlines() == [line for line in whole if not line.startswith("1,")]


def version_1_writing(out, size):
    """The frozen state, as it is when the run was writing to a file."""
    saved = json.loads(VERSION_1.read_text()) | {"output": str(out.resolve()), "output_bytes": size}
    del saved["checksum"]
    checksum = hashlib.sha256(json.dumps(saved, separators=(",", ":")).encode()).hexdigest()
    return json.dumps(saved | {"checksum": checksum})


@pytest.mark.parametrize("names_file", [True, False])
@pytest.mark.parametrize(("past_window_1", "start"), [(0, 0), (200, 10), (999, 50)])
def test_the_output_of_version_1_goes_on_in_its_own_columns(out, names_file, past_window_1, start):
    written = VERSION_1.with_name("output-version-1.csv").read_text()
    size = written.index("\n2,") + 1
    out.write_text(written[: size + past_window_1])
    saved = version_1_writing(out, size) if names_file else VERSION_1.read_text()
    Path("state.json").write_text(saved)
    for text in (log(start, 80), log(80)):
        assert run(*PIPED, *SAVED, stdin=text).status == 0
    assert out.read_text().startswith(written)
    rows = pl.read_csv(out)
    assert rows.equals(pl.read_csv(whole_output().encode()).select(rows.columns))


# Made by 0.2.0 with `FILE --state`, from 54 sequences and the first row of the 55th. That release
# took the half sequence in, and set the horizon to the file's two windows. Never make it again.
VERSION_2_OF_FILE = VERSION_1.with_name("state-version-2-file.json")


def test_a_version_2_file_keeps_its_horizon_and_completes_its_last_sequence(out):
    shutil.copy(VERSION_2_OF_FILE, "state.json")
    Path("log.csv").write_text(log(1, 60))
    assert "made for another file" in run(*FILE, *SAVED).err
    for end, arguments in ((55, SAVED), (60, SAVED), (60, FLUSHED)):
        Path("log.csv").write_text(log(0, end))
        assert run(*FILE, *arguments).status == 0
    saved = json.loads(Path("state.json").read_text())
    assert (saved["version"], saved["horizon"], saved["received"]) == (3, 2, 60)
    assert [one["items"] for one in saved["window"]] == [steps for steps, _ in PAIRS[30:60]]


def test_python_may_restart_between_any_two_pushes(tmp_path):
    options = {"window": 30, "step": 20, "positive": "yes", "gone": True}
    steady = seqmine.Stream(**options)
    for number, pair in enumerate(PAIRS[:75]):
        restarted = seqmine.Stream(**options, state=tmp_path / "state.json")
        assert restarted.received == number
        found, expected = restarted.push(*pair), steady.push(*pair)
        again = seqmine.Stream(**options, state=tmp_path / "state.json").undelivered()
        if expected is None:
            assert found is again is None
        else:
            assert found.to_dicts() == again.to_dicts() == expected.to_dicts()
            assert texts(found)


def test_two_runs_cannot_share_a_state_file(tmp_path):
    first, second = (seqmine.Stream(window=5, state=tmp_path / "state.json") for _ in range(2))
    first.push(["a"], "x")
    with refused("Two runs"):
        second.push(["a"], "x")
