import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy.stats import fisher_exact

import seqmine
from seqmine.core.store import Attribute
from seqmine.miners.comparison import scoring
from seqmine.miners.comparison.options import METHODS
from seqmine.synthetic.planted import CHURN_PATH, SHOP_COLUMNS
from tests import naive
from tests.command import run
from tests.locations import EXAMPLES
from tests.messages import notes_of, refused
from tests.random_logs import assert_same, choice_options, random_log, seeded, store_of
from tests.significance.logs import as_frame, drifting, texts
from tests.statistics import reference

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LABELLED = EXAMPLES / "labelled.csv"


@pytest.fixture(scope="module")
def shop():
    return seqmine.read(seqmine.generate("shop"), **SHOP_COLUMNS)


def test_the_worked_case():
    cases = json.loads((EXAMPLES / "cases.json").read_text())
    case = next(one for one in cases if one["name"] == "significant")
    ended = run("significant", LABELLED, *case["args"][2:], "--format", "jsonl")
    rows = {str(row["pattern"]): row for row in map(json.loads, ended.out.splitlines())}
    assert len(rows) == len(case["rows"])
    for expected in case["rows"]:
        for name in ("support", "p_value", "p_adjusted"):
            assert rows[str(expected["pattern"])][name] == approx(expected[name], rel=1e-12)
    assert "--method exact --alpha 0.05 --min-support 2 --max-length 3" in ended.err


@pytest.mark.parametrize(
    ("method", "statistic"), [("exact", reference.fisher), ("fsspds", reference.bound)]
)
def test_against_the_plain_reference(method, statistic):
    reported = 0
    for rng in seeded():
        kinds, depth = random_log(rng, events=5)
        picks = [rng.randrange(len(kinds)) for _ in range(14)]
        log, positive = [kinds[k] for k in picks], {r for r, k in enumerate(picks) if k % 2}
        if not 0 < len(positive) < 14:
            continue
        options = {"max_length": 3, "min_support": rng.randint(1, 4)} | choice_options(rng)
        held = {
            pattern: set(rows)
            for pattern, rows in naive.holders(log, options).items()
            if len(rows) >= options["min_support"] and naive.passes(pattern, options)
        }
        tables = [(len(rows), len(rows & positive)) for rows in held.values()]
        adjusted = reference.pooled(statistic, 14, len(positive), tables)
        expected = [
            {"pattern": pattern, "support": x, "support_positive": a, "p_adjusted": p}
            | {"p_value": reference.fisher(14, len(positive), x, a)}
            for pattern, (x, a), p in zip(held, tables, adjusted, strict=True)
            if p <= Fraction(3, 10)
        ]
        found = seqmine.significant(
            store_of(log, depth),
            label=[row in positive for row in range(14)],
            positive=True,
            method=method,
            alpha=0.3,
            **options | {"top": None},
        )
        expected = naive.chosen(expected, "support", options | {"top": None})
        assert sorted(pairs_of(found)) == sorted(row["pattern"] for row in expected)
        place = {pattern: at for at, pattern in enumerate(pairs_of(found))}
        assert_same(found, sorted(expected, key=lambda row: place[row["pattern"]]))
        reported += len(found)
    assert reported > 100


def pairs_of(found):
    names, patterns = found.data.item_names, found.patterns
    return [
        tuple((names[token >> 5], token & 31) for token in patterns.tokens[at : at + n].tolist())
        for at, n in zip(patterns.starts, patterns.lengths, strict=True)
    ]


@pytest.mark.parametrize("method", METHODS)
def test_no_method_errs_too_often_over_every_labelling(method):
    data = seqmine.read([*map(list, ("abc", "abc", "abd", "acb", "bca", "cba", "cab", "ddd"))])
    erred = [
        len(seqmine.significant(data, label=labels, method=method, alpha=0.2, min_support=2)) > 0
        for labels in (reference.as_labels(8, rows) for rows in reference.labellings(8, 3))
    ]
    assert np.mean(erred) <= 0.2
    assert any(erred) or method == "strict"


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_churn_path_first(shop, method):
    found = seqmine.significant(shop, method=method)
    row = found[0]
    assert (row["pattern"], row["favours"]) == (CHURN_PATH.pattern, "yes")
    positives = int((shop.label.codes == shop.label.values.index("yes")).sum())
    a, b = row["support_positive"], row["support_negative"]
    expected = fisher_exact([[a, b], [positives - a, len(shop) - positives - b]])
    assert (row["odds_ratio"], row["p_value"]) == approx(tuple(expected), rel=1e-8)
    keys = list(zip(found["p_adjusted"], found["log10_p"], strict=True))
    assert keys == sorted(keys)


def test_top_applies_after_testing(shop):
    assert seqmine.significant(shop, top=3).to_dicts() == seqmine.significant(shop).to_dicts()[:3]


@pytest.mark.parametrize(
    ("sequence", "possible"), [(["a", "b"], 3 + 9 + 27), ([["a", "b"]], 3 + 18 + 108)]
)
def test_strict_counts_every_possible_pattern(sequence, possible):
    data = [sequence] * 10 + [["c", "c"]] * 10
    row = seqmine.significant(data, label=[1] * 10 + [0] * 10, method="strict")[0]
    assert row["p_adjusted"] == approx(possible * row["p_value"])


def test_the_rarer_label_is_positive_and_a_tie_goes_to_the_last():
    def positive(labels):
        return seqmine.significant([["a"]] * len(labels), label=labels).stats.thresholds["positive"]

    assert (positive(["a", "b", "b"]), positive(["b", "a"])) == ("a", "b")


def test_unlabelled_sequences_are_left_out_and_counted():
    pairs = drifting(60)
    sequences, labels = map(list, zip(*pairs, strict=True))
    found = seqmine.significant([*sequences, ["a"], ["b"]], label=[*labels, None, float("nan")])
    assert found.to_dicts() == seqmine.significant(as_frame(pairs), label="Label").to_dicts()
    assert "Left out 2 sequences with no label." in found.stats.notes


def test_one_label_against_the_rest():
    data, labels = [["a"]] * 10 + [["b"]] * 20, ["x"] * 10 + ["y", "z"] * 10
    found = seqmine.significant(data, label=labels, positive="x")
    assert dict(zip(texts(found), found["favours"], strict=True)) == {"a": "x", "b": "not x"}


def by_volume(count=600):
    """Positive sequences are longer. Only `p -> q` goes with the label at a given length."""
    random = np.random.default_rng(0)
    labels = random.random(count) < 0.5
    sequences = []
    for label in labels:
        steps = random.choice(list("abcdefgh"), 12 if random.random() < 0.2 + 0.6 * label else 2)
        sequences.append([*steps, *("pq" if random.random() < 0.3 + 0.25 * label else "qp")])
    return seqmine.read(sequences), labels


def test_rows_that_length_does_not_explain_come_first():
    data, labels = by_volume()
    found = seqmine.significant(data, label=labels, max_length=2)
    within = seqmine.significant(data, label=labels, max_length=2, strata="length")
    assert texts(found)[:2] == texts(within) == ["p -> q", "q -> p"]
    assert found["beyond_length"].to_list() == [True] * 2 + [False] * (len(found) - 2)
    assert found["p_adjusted"][2] < found["p_adjusted"][0]


def test_a_level_below_the_shuffles_reach_still_marks_rows():
    data, labels = by_volume(2000)
    found = seqmine.significant(data, label=labels, max_length=2, alpha=1e-6)
    assert found["beyond_length"].sum() == 2
    assert "at 0.001" in found.stats.notes[-1]


def test_strata_remove_a_confounded_finding():
    random = np.random.default_rng(0)
    site = random.integers(2, size=400).astype(np.int32)
    labels, holds = (random.random(400) < 0.15 + 0.7 * site for _ in range(2))
    data = seqmine.read([["a" if one else "b"] for one in holds])
    data = replace(data, attributes=(Attribute("site", site, ("north", "south")),))
    assert len(seqmine.significant(data, label=labels)) == 2
    assert len(seqmine.significant(data, label=labels, strata="site")) == 0


@pytest.mark.parametrize("options", [{"method": "westfall-young"}, {"strata": "length"}, {}])
def test_shuffled_results_do_not_depend_on_how_the_work_is_divided(monkeypatch, options):
    data, labels = by_volume(300)
    options = options | {"label": labels, "alpha": 0.5, "permutations": 199, "max_length": 2}
    whole = seqmine.significant(data, jobs=1, **options)
    monkeypatch.setattr(scoring, "_WORK_AT_ONCE", 20_000)
    assert seqmine.significant(data, jobs=2, **options).to_dicts() == whole.to_dicts() != []


def test_a_cluster_gives_the_same_rows(tmp_path):
    distributed = pytest.importorskip("distributed")
    data, labels = by_volume(200)
    pairs = [(list(data.item_names[data[row].items]), str(labels[row])) for row in range(200)]
    as_frame(pairs).write_csv(tmp_path / "log.csv")
    words = ["significant", "log.csv", "--label=label", "--method=westfall-young", "--format=csv"]
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, processes=False, **local) as cluster:
        remote = run(*words, "--scheduler", cluster.scheduler_address)
    assert (remote.status, remote.out) == (0, run(*words).out)
    assert "beyond_length" in remote.out and remote.out.count("\n") > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --label, .* or --outcome"),
        ({"label": "label", "positive": "Yes"}, r"'yes' \(10\)"),
        ({"label": list("xyz" * 7)[:20]}, "3 labels.*--positive"),
        ({"label": [1, 0]}, "each of the 20"),
        ({"label": [None] * 20}, "No sequence has a label"),
        ({"label": "label", "outcome": "c"}, "--label has no meaning"),
        ({"outcome": "c", "positive": "x"}, "--positive has no meaning"),
        ({"label": "label", "within": 3}, "--within is the time allowed for --outcome"),
        ({"outcome": "c", "within": 0}, "--within must be above zero"),
        ({"label": "label", "max_length": 1.5}, "--max-length is a share"),
        ({"label": "label", "max_length": "0%"}, "--max-length must be a whole number"),
        ({"outcome": "C"}, "Did you mean 'c'"),
        ({"outcome": "c", "first": 9}, "Lower --first"),
        ({"outcome": "c", "first": "2h"}, "no dates"),
        ({"label": "label", "strata": "length", "method": "tarone"}, "--method tarone has no"),
        ({"label": "label", "method": "westfall-young", "permutations": 18}, "to 19 or more"),
        ({"label": "label", "alpha": 0}, "--alpha"),
        ({"label": "label", "window": 5}, "no option window"),
    ],
)
def test_mistakes_are_named(options, message):
    with refused(message):
        seqmine.significant(LABELLED, **options)


@pytest.mark.parametrize(
    ("sequences", "labels", "options", "advice"),
    [
        (["ab", "ba"] * 20, "xxyy" * 10, {"min_length": 2}, "came below 1"),
        (["ab"] * 40, "xy" * 20, {}, "nearly every sequence"),
        (["a", "b"] * 20, "xy" * 20, {"min_support": 30}, "lowering --min-support (now 30)"),
        (["a", "b"], "xy", {}, "too small"),
        (["a", "b"] * 20, "x" * 40, {}, "nothing to compare"),
        (["a", "bb"] * 20, "xy" * 20, {"strata": "length"}, "No stratum holds both"),
    ],
)
def test_an_empty_result_says_what_to_change(sequences, labels, options, advice):
    found = seqmine.significant(list(map(list, sequences)), label=list(labels), **options)
    assert not len(found)
    assert advice in notes_of(found)[-1]
    usual = seqmine.significant(LABELLED, label="label").to_polars().schema
    assert found.to_polars().drop("beyond_length", strict=False).schema == usual
