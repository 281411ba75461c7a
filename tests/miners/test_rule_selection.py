"""The tests against chance in default `rules`, and the counts behind them."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
import pytest

import seqmine
from benchmarks.bot_logs import read_session_log
from benchmarks.rules_calibration import (
    NULL_LOGS,
    count_false_reports,
    count_found_links,
)
from seqmine.core.store import Attribute
from seqmine.miners import rule_counts
from seqmine.miners.entity_sample import select_entity_sample
from tests import naive
from tests.known_logs import (
    add_bot,
    add_session_bot,
    generate_news,
    generate_user_sessions,
    hosts,
    shop,
)
from tests.messages import notes_of
from tests.random_logs import random_log, seeded, some, store_of


@pytest.mark.parametrize("name", NULL_LOGS)
def test_null_logs_give_no_rule(name):
    assert count_false_reports(name, seed=0) == {"logs": 1, "with_any_row": 0, "with_max_gap": 0}


def test_the_calendar_gives_no_rule_in_a_large_log():
    assert not len(seqmine.rules(generate_news(0, reader_count=10_000), max_gap="1h"))


def test_numeric_times_are_a_calendar():
    assert not len(seqmine.rules(generate_news(0).with_columns(pl.col("time").dt.epoch("s"))))


def test_a_planted_link_is_found_among_news():
    assert count_found_links("news", seed=0) == {"planted": 1, "found": 1, "with_max_gap": 1}


def test_a_bot_hides_no_planted_link():
    log, (path,) = shop(0, n=1000, paths=1)
    result = seqmine.rules(add_bot(log, path[::-1]), max_gap="90d")
    assert result["pattern"].to_list() == [[[item] for item in path]]


@pytest.mark.parametrize("host_count", [1, 3, 25])
def test_long_system_logs_give_their_rule(host_count):
    result = seqmine.rules(hosts(0, n=host_count), count="occurrences", max_gap=1)
    assert result[0]["pattern"] == [["timeout"], ["ERROR"]]


def test_an_empty_result_names_the_option_that_lists_the_highest_lifts():
    data = read_session_log(0)
    result = seqmine.rules(data)
    min_support = result.stats.thresholds["min_support"]
    assert not len(result)
    assert notes_of(result)[-1].endswith(f"give --min-support {min_support}.")
    assert len(seqmine.rules(data, min_support=min_support))


def test_the_top_is_a_prefix_of_all_the_rules_that_pass(monkeypatch):
    data = seqmine.read(seqmine.generate("shop"))
    expected = seqmine.rules(data, top=1000).to_dicts()
    monkeypatch.setattr("seqmine.miners.rule_selection._MIN_BATCH_SIZE", 1)
    assert seqmine.rules(data, top=9).to_dicts() == expected[:9]


@pytest.mark.parametrize("max_gap", [None, "1h"])
def test_partitions_give_the_same_rules(max_gap):
    log = generate_user_sessions(0).drop("label")
    follow_ups = log.filter(item="p20")[::2].with_columns(
        item=pl.lit("help"), time=pl.col("time") + pl.duration(milliseconds=500)
    )
    log = add_session_bot(pl.concat([log, follow_ups]), ["x", "y"], session_count=2000)
    log = add_session_bot(log.with_columns(pl.col("sequence") + 2), ["v", "w"], session_count=200)
    in_memory, partitioned = (
        seqmine.rules(seqmine.read(log, session_gap="30min", partitions=count), max_gap=max_gap)
        for count in (None, 3)
    )
    assert in_memory["pattern"].to_list() == [[["p20"], ["help"]]]
    assert partitioned.to_dicts() == in_memory.to_dicts()
    assert partitioned.stats.notes == in_memory.stats.notes


@pytest.mark.parametrize("miner", [seqmine.rules, seqmine.discover])
def test_entity_tells_one_bot_from_many_users(miner):
    log = add_session_bot(generate_user_sessions(0), ["login", "export"], session_count=80)
    log = log.rename({"sequence": "user"}).with_columns(
        sequence=pl.format("{}-{}", pl.col("time").dt.date(), "user")
    )
    assert [["login"], ["export"]] in miner(seqmine.read(log))["pattern"].to_list()
    assert not len(miner(seqmine.read(log, entity="user")))


def test_counts_by_entity_and_period_match_the_plain_reference():
    for rng in islice(seeded(), 40):
        log, depth = random_log(rng)
        options = some(rng, 0.4, min_gap=[1], max_gap=[2, 5], max_span=[4])
        entities = rng.choices(range(3), k=len(log))
        data = store_of(log, depth)
        result = seqmine.rules(data, min_support=1, max_length=3, **options)
        if not len(result):
            continue
        rules = [row["pattern"] for row in naive.rules(log, min_support=1, max_length=3, **options)]
        limits = data.clock.time_limits(*map(options.get, ("min_gap", "max_gap", "max_span")))
        entity = Attribute("user", np.array(entities, np.int32), ("x", "y", "z"))
        sample = select_entity_sample(replace(data, entity=entity))
        entity_counts = rule_counts.count_by_entity(sample, result.patterns, limits)
        exposures = rule_counts._count_exposed_events(
            data, result.patterns.packed(), limits, np.array([4.5])
        )
        starts = naive.starts(log, options)
        matches = [list(naive.matches(steps, options)) for steps in log]
        for row, rule in islice(enumerate(rules), 0, None, 5):
            numbers = [number for number, _ in starts[rule]]
            numbers = numbers if limits.has_maximum else set(numbers)
            expected = Counter(entities[number] for number in numbers)
            assert sorted(filter(None, entity_counts[row])) == sorted(expected.values())
            expected = count_exposures(log, matches, rule, options, limits.has_maximum)
            assert exposures[row, :2].tolist() == expected


def count_exposures(log, matches, rule, options, counts_each_end):
    """Return the events that may follow the rule's antecedent up to time 4, and those after."""
    length, counts = len(rule) - len(naive.itemsets(rule)[-1]), [0, 0]
    for steps, sequence_matches in zip(log, matches, strict=True):
        ends = {indexes[-1] for pattern, _, indexes in sequence_matches if pattern == rule[:length]}
        for index, step in enumerate(steps):
            end_count = sum(
                naive.scope_between(steps, end, index) == rule[length][1]
                and naive.within_limits(steps, [end, index], options)
                for end in ends
                if end < index
            )
            weight = end_count if counts_each_end else end_count > 0
            counts[step.time > 4] += len(step.items) * weight
    return counts
