"""`discover`'s options, endings and result, and `explain`'s use of its figures."""

import pickle
from datetime import timedelta

import polars as pl
import pytest

import seqmine
from benchmarks.discover_logs import TEAS, teas
from seqmine.miners.discovery import findings
from seqmine.results.report.words import Words
from tests import known_logs
from tests.command import run
from tests.messages import refused

BAKING = "Flour -> Cake tin -> Icing sugar"
FIGURES = ["observed", "expected", "lift", "extra", "order"]


@pytest.fixture(scope="module")
def shop():
    return seqmine.read(seqmine.generate("shop"))


@pytest.fixture(scope="module")
def found(shop):
    return seqmine.discover(shop)


@pytest.fixture(scope="module")
def tastes():
    return seqmine.discover(known_logs.shop(0, n=1000, tastes=True)[0])


def texts(found):
    return found.to_polars(text=True)["pattern"].to_list()


@pytest.mark.parametrize(
    "limits",
    [{}, {"max_gap": timedelta(45)}, {"min_gap": "5d", "max_span": "70d"}, {"max_gap": "1step"}],
)
def test_match_and_explain_agree_with_each_row(shop, limits):
    found = seqmine.discover(shop, **limits)
    assert len(found) > 4
    assert seqmine.match(shop, found).sum(axis=0).tolist() == found["support"].to_list()
    for row, text in zip(found[:2], texts(found), strict=False):
        own, typed = seqmine.explain(shop, row), seqmine.explain(shop, text, **limits)
        assert own.support == typed.chance["support"] == row["support"]
        for why in (own, typed):
            assert why.summary[FIGURES].row(0) == pytest.approx([row[name] for name in FIGURES])


def test_a_span_limits_the_cases_of_a_whole_path():
    log = [list("abc")] * 7 + [list("axbxc")] * 5 + [list("aaxbc")] * 3
    why = seqmine.explain(log, "a -> b -> c", max_span=3)
    assert (why.support, why.chance["observed"], why.chance["base_support"]) == (10, 10, 15)


def test_explain_judges_patterns_that_discover_leaves_out(shop):
    common, backwards = (
        seqmine.explain(shop, one) for one in ("Milk -> Bread", "Cake tin -> Flour")
    )
    assert (common.order, backwards.order) == ("either", "reversed")
    assert common.lift == pytest.approx(1, abs=0.15)
    assert "may explain it" in " ".join(repr(common).split())
    assert seqmine.explain(shop, "Milk").lift is None
    assert seqmine.explain(shop, "Flour -> Cake tin", min_gap=0).lift is None
    assert seqmine.explain([["a"], ["b"]], "a -> b").order is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top": 1}, [BAKING]),
        ({"min_support": "20%"}, [BAKING]),
        ({"contains": "Cake tin"}, [BAKING]),
        ({"contains": "Flour", "exclude": "Cake tin"}, ["Flour -> Icing sugar"]),
        (
            {"contains": "Cake tin", "max_length": 2},
            ["Cake tin -> Icing sugar", "Flour -> Cake tin"],
        ),
        ({"starts_with": "Cake tin"}, ["Cake tin -> Icing sugar"]),
        ({"ends_with": "Cake tin"}, ["Flour -> Cake tin"]),
        ({"min_length": 4}, []),
        ({"contains": "Cat food", "max_itemset_size": 1}, []),
        ({"alpha": 1e-110}, ["Face serum -> Night cream", BAKING]),
    ],
)
def test_filters(shop, options, expected):
    assert sorted(texts(seqmine.discover(shop, **options))) == expected


def test_excluding_a_group_excludes_its_members():
    data = seqmine.read(teas(0, TEAS), hierarchy=["kind"])
    assert len(seqmine.discover(data)) == 1
    assert len(seqmine.discover(data, exclude="kind=tea")) == 0


def test_threads_change_nothing(shop, found, monkeypatch):
    monkeypatch.setattr("seqmine.search.discover.propose._MOST_TARGETS_PER_PIECE", 2)
    assert seqmine.discover(shop, jobs=3).to_dicts() == found.to_dicts()


@pytest.mark.parametrize(
    "log", [[["a"]], [[], ["a", "b"]], [["a"] * 50], [[["a", "b"]]] * 30, [["a", "b"]] * 3]
)
def test_a_log_with_too_little_says_so(log):
    found = seqmine.discover(log)
    assert len(found) == 0
    assert "Nothing stands out" in found.stats.notes[-1]


def test_what_it_cannot_do_is_refused(shop):
    with refused("--level"):
        seqmine.discover(seqmine.read(seqmine.generate("web", sequences=9), levels=["day"]))
    with refused("--scheduler"):
        seqmine.discover(shop, scheduler="anywhere")
    with refused("--alpha must lie"):
        seqmine.discover(shop, alpha=1)


def test_a_timeout_raises_with_a_marked_part(shop, found):
    with pytest.raises(seqmine.SearchStopped, match="ran out") as stopped:
        seqmine.discover(shop, timeout=1e-6)
    assert stopped.value.partial.columns == [*found.columns, "partial"]


def test_ctrl_c_keeps_the_findings_so_far(shop, found, monkeypatch):
    def interrupted(*arguments):
        yield from propose_links(*arguments)
        raise KeyboardInterrupt

    propose_links = findings.propose_links
    monkeypatch.setattr(findings, "propose_links", interrupted)
    with pytest.raises(seqmine.SearchInterrupted) as stopped:
        seqmine.discover(shop)
    assert texts(stopped.value.partial) == texts(found)


def test_it_makes_features(shop, found):
    features = seqmine.PatternFeatures("discover").fit_transform(shop)
    assert features.toarray().sum(axis=0).tolist() == found["support"].to_list()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx", "spmf", "html"])
def test_every_format(found, suffix, tmp_path):
    found[:0].write(empty := tmp_path / f"empty.{suffix}")
    found.write(full := tmp_path / f"full.{suffix}")
    assert full.stat().st_size > empty.stat().st_size + 100


def test_a_short_table_has_the_best_of_each_order(tastes):
    shown = tastes[tastes.miner.shortlist.positions(tastes, 9)]
    assert shown["order"].to_list() == ["together"] * 3 + ["either"] * 3 + ["unclear"] * 3
    assert shown.to_polars().select("order", "group").n_unique() == 9
    assert "Showing the best of each order: 20 of" in repr(tastes)


def test_the_command_says_when_no_order_was_proven(tmp_path):
    seqmine.generate("shop").write_csv(tmp_path / "shop.csv")
    ended = run("discover", tmp_path / "shop.csv", "--contains", "Cat food")
    assert "No order was proven" in ended.err
    assert "(Cat food, Cat litter)" in ended.out


def test_the_report_gives_sentences_with_true_counts(shop, found):
    row = found.filter(max_gap="30d")[0]
    first_two = seqmine.explain(shop, "Espresso machine -> Coffee grinder", max_gap="30d").support
    sentences = found.miner.report.findings(pickle.loads(pickle.dumps(found)), Words(shop))
    assert (
        f"Of the {first_two} sequences that had “Espresso machine”, then “Coffee grinder”, "
        f"{row['support']} went on to “Milk frother”, each step within 30 days, where chance would "
        f"give {row['expected']:.0f}. This order is proven."
    ) in sentences


def test_the_map_has_a_box_for_each_group_and_arrows_only_for_proven_orders(found, tastes):
    arrows = lambda figure: sum(trace.mode == "lines+markers" for trace in figure.data)  # noqa: E731
    ordered = found.filter(pl.col("order") == "in order")
    assert arrows(found.plot()) == (ordered["length"] - 1).sum()
    assert len(found.plot().layout.shapes) == len(ordered)
    assert tastes.plot().layout.shapes
    assert arrows(tastes.plot()) == 0
