from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

import seqmine
from seqmine.core.store import Attribute
from seqmine.miners.comparison.groups import CHECKS
from tests.messages import refused
from tests.random_logs import choice_options, random_log, seeded, store_of
from tests.significance.logs import as_frame, drifting, texts


def results(pairs, **options):
    stream = seqmine.Stream(**{"positive": "yes"} | options)
    return [found for pair in pairs if (found := stream.push(*pair)) is not None]


def test_each_window_equals_significant_at_its_level():
    reported = 0
    for _, rng in zip(range(40), seeded(), strict=False):
        kinds, depth = random_log(rng, events=5)
        picks = np.array([rng.randrange(len(kinds)) for _ in range(45)])
        label = Attribute("label", (picks % 2).astype(np.int32), ("no", "yes"))
        data = replace(store_of([kinds[pick] for pick in picks], depth), label=label)
        options = choice_options(rng) | {"positive": "yes", "top": None, "min_support": 3}
        options |= rng.choice([{}, {"method": "tarone"}, {"first": 2}, {"strata": "length"}])
        step = rng.choice([7, 20, 22])
        found = list(seqmine.Stream(window=20, step=step, horizon=4, **options).extend(data))
        assert len(found) == 25 // step + 1
        for number, window in enumerate(found):
            rows = data[number * step : number * step + 20]
            if not rows.label.codes.any():
                assert not len(window)
                continue
            expected = seqmine.significant(rows, alpha=0.0125, **options).to_polars()
            # Only a stream takes the order of arrival for a calendar.
            columns = expected.drop(
                *CHECKS, "rate_expected", "odds_ratio_alike", strict=False
            ).columns
            ours, theirs = (t.select(columns).rows() for t in (window.to_polars(), expected))
            assert sorted(ours) == sorted(theirs)
            reported += len(ours)
    assert reported > 100


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({}, [0.05 / 2, 0.05 / 6, 0.05 / 12]),
        ({"horizon": 5}, [0.01] * 3),
        ({"scope": "window"}, [0.05] * 3),
    ],
)
def test_levels_follow_the_scope_and_each_result_states_it(options, levels):
    found = results(drifting(130), window=40, **options)
    assert [one.windows["level"][0] for one in found] == approx(levels)
    assert found[1].windows.row(0)[:3] == (2, "41", "80")
    scope = options.get("scope", "stream")
    assert set(found[0]["scope"]) == {scope}
    assert f"(scope: {scope})" in repr(found[0])


def test_no_test_is_made_past_the_horizon():
    with refused("planned for 2 windows"):
        results(drifting(120), window=40, horizon=2)


def test_changes_since_the_last_window():
    pairs = drifting(160)
    pairs += [(steps, {"yes": "no", "no": "yes"}[label]) for steps, label in pairs[-40:]]
    found = results(pairs, window=40, max_length=2, gone=True, starts_with=["a", "c"])
    assert [dict(zip(texts(one), one["change"], strict=True)) for one in found] == [
        {"a -> b": "new"},
        {"a -> b": "kept"},
        {"c -> d": "new", "a -> b": "gone"},
        {"c -> d": "kept"},
        {"c -> d": "flipped"},
    ]
    assert found[2]["p_adjusted"].is_null().to_list() == [False, True]
    assert all("gone" not in one["change"] for one in results(pairs, window=40))


def test_every_window_has_the_same_columns():
    uneven = [(["a"] * (1 + 4 * (label == "yes")), label) for _, label in drifting(40)]
    found = results(drifting(40) + uneven + [(["a"], "no")] * 40, window=40, gone=True)
    assert len({tuple(one.to_polars().schema.items()) for one in found}) == 1
    assert [one["beyond_length"].count() > 0 for one in found] == [False, True, False]


def test_unlabelled_sequences_take_no_place_in_a_window():
    pairs = drifting(40)
    gapped = [one for pair in pairs for one in ((["q"], None), pair)]
    (plain,), (found,) = results(pairs, window=40), results(gapped, window=40)
    assert texts(found) == texts(plain) != []
    assert found.windows.row(0)[1:3] == ("2", "80")


def test_memory_is_bounded_by_the_window(tmp_path):
    stream = seqmine.Stream(window=10, step=1000, positive="yes", state=tmp_path / "state")
    pairs = [([f"item{number:04}"], "no") for number in range(900)]
    list(stream.extend(seqmine.read(as_frame(pairs), label="label")))
    assert (tmp_path / "state").read_text().count("item0") == 10


def test_the_first_window_with_two_labels_settles_the_positive_one():
    pairs = [(["a"], "x")] * 20 + [(["a"], "x"), (["a"], "x"), (["b"], "y"), (["a"], "x")] * 5
    found = results(
        pairs + [(["b"], "y"), (["b"], "y"), (["a"], "x")] * 7, window=20, positive=None
    )
    assert [one.stats.thresholds["positive"] for one in found[1:]] == ["y", "y"]


def test_times_of_different_precision_share_a_window():
    def sequence(gap):
        return seqmine.read(
            pl.DataFrame({"sequence": 1, "time": [1, 1 + gap], "item": ["a", "b"]}, strict=False)
        )

    (found,) = results([(sequence(1.25), "yes"), (sequence(2), "no")] * 8, window=16, max_gap=1.5)
    assert (texts(found), found["favours"][0]) == (["a -> b"], "yes")


def test_outcomes_and_strata_can_be_pushed():
    stream = seqmine.Stream(window=20, outcome="icu", first=1, strata="site", horizon=1)
    pushed = [["icu"], ["fever", "icu"], ["cough", "home"]] * 10
    *early, found = (stream.push(one, stratum=number % 2) for number, one in enumerate(pushed))
    assert early == [None] * 29
    assert dict(zip(texts(found), found["favours"], strict=True)) == {
        "cough": "no icu",
        "fever": "icu",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": None}, "needs --window"),
        ({"method": "westfall-young"}, "unknown length"),
        ({"strata": "length"}, "--strata cannot follow"),
        ({"method": "westfall-young", "horizon": 51}, "to 1019 or more"),
        ({"horizon": 10**400}, "at most"),
        ({"outcome": "a"}, "needs --first"),
        ({"min_support": 11}, "above --window"),
        ({"closed": True, "maximal": True}, "not both"),
    ],
)
def test_mistakes_are_refused_at_the_start(options, message):
    with refused(message):
        seqmine.Stream(**{"window": 10} | options)


@pytest.mark.parametrize(
    ("sequence", "message"),
    [("abc", "list of steps"), ([[["a"]]], "1 level"), (["\ud800"], "not valid text")],
)
def test_a_bad_sequence_is_refused_and_the_stream_goes_on(sequence, message):
    stream = seqmine.Stream(window=2, positive="yes")
    stream.push(["a"], "yes")
    with refused(message):
        stream.push(sequence, "no")
    assert stream.push([], "no").windows["last_sequence"][0] == "2"


def test_extend_reads_a_file(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("sequence,item,kind\n" + "".join(f"{n},{n % 2},{n % 2}\n" for n in range(20)))
    [found] = seqmine.Stream(window=20).extend(path, label="kind")
    assert found["support"].to_list() == [10, 10]
    with refused("label="):
        seqmine.Stream(window=20).extend(path)
