"""What `discover` reports on logs whose truth is known."""

import re
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import seqmine
from benchmarks.bot_logs import read_session_log
from benchmarks.discover_calibration import NULLS, PLANTED, false_reports, found_in, recovery
from benchmarks.discover_logs import CONTEXTS, shared_context, teas, with_tree
from seqmine.results.report.words import Words
from seqmine.synthetic.planted import is_all_planted
from tests import known_logs
from tests.locations import DATA, needs_data


def texts(found):
    return found.to_polars(text=True)["pattern"].to_list()


def noise(rng, count, items=40):
    return [f"n{item}" for item in rng.integers(items, size=count)]


@pytest.mark.parametrize("name", [name for name in NULLS if "tastes" not in name])
def test_nothing_is_found_where_there_is_nothing(name):
    assert false_reports(name, seed=0) == {"logs": 1, "with_any_row": 0, "with_a_row_in_order": 0}


@pytest.mark.parametrize("context", CONTEXTS)
def test_a_true_pair_within_a_context_is_still_found(context):
    log = shared_context(0, context)
    twins = log.filter(item="i100").with_columns(item=pl.lit("twin"))
    assert texts(seqmine.discover(pl.concat([log, twins[::2]]))) == ["(i100, twin)"]


def test_what_follows_rare_incidents_in_one_long_log_is_no_season():
    rng = np.random.default_rng(0)
    items = np.array(noise(rng, 120_000), object)
    for start in range(500, len(items), 1200):
        items[start] = "deploy"
        items[start + rng.choice(np.arange(1, 60), 15, replace=False)] = "error"
    log = pl.DataFrame({"sequence": 1, "time": range(len(items)), "item": items.tolist()})
    log = log.with_columns(time=pl.datetime(2024, 1, 1) + pl.duration(seconds=pl.col("time") * 61))
    assert "deploy -> error" in texts(seqmine.discover(log))


def test_a_dominant_sequence_is_named_and_counts_toward_support():
    log, (path,) = known_logs.shop(0, n=1000, paths=1)
    data = seqmine.read(known_logs.add_bot(log, path))
    expected, result = seqmine.discover(log)[0], seqmine.discover(data)
    counts = {name: expected[name] + 1 for name in ("support", "base_support")}
    assert result.to_dicts() == [expected | counts | {"share": counts["support"] / 1001}]
    assert re.search(r"leave out 1 sequence with \d+% .*'-1'", " ".join(result.stats.notes))
    explanation = seqmine.explain(data, result[0])
    assert (explanation.support, explanation.expected) == (counts["support"], expected["expected"])


def test_explain_proves_nothing_from_a_bot():
    log = known_logs.add_bot(known_logs.shop(0, n=200)[0], ["x", "y", "z"])
    explanation = seqmine.explain(log, "x -> y")
    assert (explanation.support, explanation.lift) == (1, None)
    assert explanation.order != "in order"


@pytest.mark.parametrize("session_count", [10, 20, 60])
def test_one_of_thirty_users_carries_no_finding(session_count):
    assert not len(seqmine.discover(read_session_log(10, 30, session_count)))


def test_one_user_with_many_sessions_still_shows_a_path():
    log = known_logs.hosts(0, n=1, steps=20_000).with_columns(
        time=known_logs.START + pl.duration(minutes=pl.col("time") + pl.col("time") // 10 * 60)
    )
    assert texts(seqmine.discover(seqmine.read(log, session_gap="30min"))) == ["timeout -> ERROR"]


def test_tastes_go_together_in_no_order():
    found = found_in(NULLS["shop with tastes"](0))
    assert {"together", "either"} <= set(found["order"]) <= {"together", "either", "unclear"}
    assert found.stats.notes[-1].startswith("No order was proven")
    pairs = [frozenset(map(tuple, row["pattern"])) for row in found.filter(order="either")]
    assert len(set(pairs)) == len(pairs)


@pytest.mark.parametrize("name", PLANTED)
def test_planted_paths_come_back_whole_and_alone(name):
    counts = recovery(name, seed=0)
    assert (counts["whole"], counts["stray_rows"]) == (counts["planted"], 0)


def test_a_hierarchy_adds_no_variant_of_a_path():
    log, paths = known_logs.shop(0, paths=9)
    found = found_in(with_tree(log))
    assert sorted(found["pattern"].to_list()) == sorted([[item] for item in one] for one in paths)


def test_two_teas_of_ten_are_two_findings():
    assert sorted(texts(found_in(teas(0, 2)))) == ["tea0 -> pot", "tea1 -> pot"]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_generated_shop_gives_what_was_planted(seed):
    assert is_all_planted(seqmine.discover(seqmine.generate("shop", seed=seed)))


def test_paths_that_start_on_a_first_visit_do_not_go_together():
    found = seqmine.discover(seqmine.generate("shop", sequences=50_000))
    assert is_all_planted(found)
    assert len(found) == 7


@pytest.mark.parametrize("times", [pl.date(2024, 1, 1) + pl.duration(days="time"), pl.col("time")])
def test_a_launch_date_proves_no_order(times):
    """Fans buy both, and one was launched half-way through. Day numbers are a calendar too."""
    rng, rows = np.random.default_rng(0), []
    for customer in range(2000):
        for day in rng.choice(360, 8, replace=False).tolist():
            wanted = (
                ["stand", "tins"][day >= 180] if customer < 600 and rng.random() < 0.3 else "n0"
            )
            rows += [(customer, day, item) for item in [wanted, *noise(rng, 2)]]
    found = seqmine.discover(known_logs.frame(rows).with_columns(time=times))
    assert "stand -> tins" in texts(found)
    assert "in order" not in found["order"]


def test_a_step_that_everyone_takes_is_found_by_its_order():
    rng = np.random.default_rng(0)
    found = seqmine.discover([["enter", "triage", "doctor", *noise(rng, 6)] for _ in range(300)])
    assert texts(found) == ["enter -> triage -> doctor"]
    assert (found[0]["order"], found[0]["support"]) == ("in order", 300)
    (sentence,) = found.miner.report.findings(found, Words(found.data))
    assert "300 went on to “doctor”, as a matter of routine. This order is proven." in sentence


def test_a_set_that_is_bought_whole_is_one_finding():
    rng, kit = np.random.default_rng(0), list("abcde")
    log = [[{*noise(rng, 3), *kit * (rng.random() < 0.03)} for _ in range(6)] for _ in range(800)]
    assert texts(seqmine.discover([[sorted(step) for step in one] for one in log])) == [
        "(a, b, c, d, e)"
    ]


def test_the_only_pair_among_single_events_is_found():
    rng = np.random.default_rng(0)
    log = [
        [["n1", "n2"] if rng.random() < 0.02 else noise(rng, 1) for _ in range(9)]
        for _ in range(800)
    ]
    assert texts(seqmine.discover(log)) == ["(n1, n2)"]


def test_a_cycle_is_one_finding():
    rng = np.random.default_rng(0)
    rounds = [list("abc" * 4)[start : start + 9] for start in rng.integers(3, size=300)]
    log = [[*noise(rng, 20), *one, *noise(rng, 20)] for one in rounds] + [
        noise(rng, 50) for _ in rounds
    ]
    (row,) = seqmine.discover(log)
    assert "".join(step[0] for step in row["pattern"]) in ("abca", "bcab", "cabc")
    assert all(row["length"] == 3 for row in seqmine.discover(log, no_repeats=True))


@needs_data
def test_interleaved_cycles_are_one_group_each():
    found = seqmine.discover(seqmine.read(DATA / "plain/parallel.txt.gz", input_format="tokens"))
    groups = {(row["group"], step[0][0]) for row in found for step in row["pattern"]}
    assert len(groups) == found["group"].n_unique() == 5
    links = {pair for row in found for pair in pairwise(step[0] for step in row["pattern"])}
    assert links == {(f"{c}{k}", f"{c}{k % 5 + 1}") for c in range(1, 6) for k in range(1, 6)}


@needs_data
def test_abstracts_give_their_phrases():
    top = texts(seqmine.discover(DATA / "plain/jmlr.txt.gz", top=20))
    assert top[:3] == ["support -> vector -> machin", "data -> set", "real -> world"]
    assert "reproduc -> kernel -> hilbert -> space" in top
    assert not any("paper" in text for text in top)


@needs_data
def test_sepsis_gives_its_main_pathway():
    columns = {"sequence": "Case ID", "item": "Activity", "time": "Complete Timestamp"}
    best = seqmine.discover(seqmine.read(DATA / "events/sepsis.csv", **columns))[0]
    steps = [step[0] for step in best["pattern"]]
    assert steps[:3] == ["ER Registration", "ER Triage", "ER Sepsis Triage"]
    assert steps[-3:] == ["IV Antibiotics", "Admission NC", "Release A"]
