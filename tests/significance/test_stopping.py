"""A run that stops early has not seen every candidate, so its usual correction is too small."""

from unittest import mock

import pytest

import seqmine
from seqmine.miners import run as miner_steps
from seqmine.miners.comparison import compare, scoring
from tests.command import run
from tests.locations import EXAMPLES
from tests.significance.logs import as_frame, drifting, texts

PAIRS = drifting(80)


@pytest.fixture
def few_candidates(monkeypatch):
    for module in (miner_steps, compare):
        monkeypatch.setattr(module, "DEFAULT_MAX_PATTERNS", 1)


@pytest.mark.parametrize("method", ["exact", "fsspds", "tarone", "westfall-young"])
def test_a_stopped_run_corrects_for_every_possible_pattern(few_candidates, method):
    strict = seqmine.significant(as_frame(PAIRS), label="label", method="strict")
    with pytest.raises(seqmine.SearchStopped, match="more than 30 patterns to test") as stopped:
        seqmine.significant(as_frame(PAIRS), label="label", method=method, max_patterns=30, jobs=1)
    partial = stopped.value.partial
    assert len(partial) and not partial.stats.complete
    for row in partial:
        assert row.pop("partial") and row in strict.to_dicts()


def test_within_strata_a_stopped_run_reports_nothing(few_candidates):
    with pytest.raises(seqmine.SearchStopped) as stopped:
        seqmine.significant(as_frame(PAIRS), label="label", strata="length", max_patterns=30)
    assert not len(stopped.value.partial)


def test_a_small_max_patterns_limits_the_answer_and_not_the_candidates():
    whole = seqmine.significant(as_frame(PAIRS), label="label")
    with pytest.raises(seqmine.SearchStopped) as stopped:
        seqmine.significant(as_frame(PAIRS), label="label", max_patterns=2)
    assert stopped.value.partial["p_adjusted"].to_list() == whole["p_adjusted"][:2].to_list()


@pytest.mark.parametrize("stop", [seqmine.SearchStopped, seqmine.SearchInterrupted])
def test_a_stopped_window_is_not_charged(monkeypatch, stop):
    stream, untroubled = (seqmine.Stream(window=80, positive="yes") for _ in range(2))
    expected = [untroubled.push(*pair) for pair in PAIRS][-1]
    for pair in PAIRS[:-1]:
        stream.push(*pair)
    error = miner_steps.Stop("No room.") if stop is seqmine.SearchStopped else KeyboardInterrupt
    score = scoring.Scorer.__call__

    def failing(scorer, batch):
        if len(batch):
            raise error
        return score(scorer, batch)

    with monkeypatch.context() as patch, pytest.raises(stop, match="Window 1 was not") as stopped:
        patch.setattr(scoring.Scorer, "__call__", failing)
        stream.push(*PAIRS[-1])
    assert (texts(stopped.value.partial), stream.tested, stream.received) == ([], 0, 79)
    assert stream.push(*PAIRS[-1]).to_dicts() == expected.to_dicts() != []


def test_only_a_search_that_fits_its_budget_is_shuffled_in_full(monkeypatch):
    log, labels = [list("abcdefghij")] * 20 + [["a"]] * 20, [1] * 20 + [0] * 20
    whole = seqmine.significant(log, label=labels, max_length=10)
    monkeypatch.setattr("seqmine.miners.comparison.compare.DEFAULT_MAX_PATTERNS", 100)
    again = seqmine.significant(log, label=labels, max_length=10, max_patterns=2000)
    assert again.to_dicts() == whole.to_dicts() and len(whole) == 1022
    with (
        mock.patch.object(compare, "search_rows", wraps=compare.search_rows) as searched,
        pytest.raises(seqmine.SearchStopped, match="more than 100 patterns to test"),
    ):
        seqmine.significant(log, label=labels, max_length=10, max_patterns=100)
    assert [len(call.args[1].refine.shufflings) for call in searched.call_args_list] == [1, 0]


def test_a_partial_table_says_so_once():
    ended = run("frequent", EXAMPLES / "web.csv", "--min-support", 1, "--max-patterns", 2)
    assert (ended.status, ended.both.count("Partial result")) == (3, 1)


def test_the_help_gives_the_default_length():
    assert "by default, 3." in run("significant", "--help").out
