"""The support search on data too large for the plain reference, and counting occurrences."""

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.search.support import steps, suffixes
from seqmine.search.support.grid import GridCosts
from tests import naive
from tests.known_logs import grocery
from tests.locations import JOURNEY
from tests.messages import refused
from tests.random_logs import assert_same, choice_options, random_log, seeded, store_of

SUFFIX_FORMS = {
    "lists": GridCosts(suffix=0.0, entry=0.0),
    "one grid": GridCosts(suffix=1e9, narrowing=1e18),
    "ever narrower grids": GridCosts(suffix=1e9, narrowing=-1e18),
}


@pytest.mark.parametrize("form", SUFFIX_FORMS)
def test_each_form_of_suffixes_agrees_with_the_reference(form, monkeypatch):
    monkeypatch.setattr(suffixes, "COSTS", SUFFIX_FORMS[form])
    for rng in seeded():
        log, _ = random_log(rng, depth=0, widest=1)
        options = choice_options(rng) | {"min_support": rng.randint(1, 3)}
        options = {name: one for name, one in options.items() if name[4:] not in ("gap", "span")}
        assert_same(seqmine.frequent(store_of(log), **options), naive.frequent(log, **options))


@pytest.mark.parametrize(
    "options", [{}, {"closed": True, "top": 900}, {"min_length": 3, "no_repeats": True}]
)
def test_the_forms_agree_on_many_long_suffixes(options, monkeypatch):
    rng, found = np.random.default_rng(0), []
    log = [list(map(str, rng.zipf(1.5, size) % 40)) for size in rng.integers(1, 150, 300)]
    data = seqmine.read([*log, ["1", "2", *["0"] * 70_000, "3"]])
    for costs in SUFFIX_FORMS.values():
        monkeypatch.setattr(suffixes, "COSTS", costs)
        found.append(seqmine.frequent(data, min_support=60, max_length=5, **options).to_polars())
    assert len(found[0]) > 500
    assert all(one.equals(found[0]) for one in found)


@pytest.mark.parametrize(
    ("miner", "options"),
    [
        ("frequent", {"max_length": 3}),
        ("frequent", {"max_gap": 2, "min_gap": 2, "max_length": 3, "closed": True}),
        ("frequent", {"max_span": 2, "max_length": 3, "count": "occurrences"}),
        ("rules", {"max_gap": 1, "max_length": 2}),
    ],
)
def test_every_split_between_masks_and_lists_agrees(miner, options, monkeypatch):
    log = grocery(0, n=15).with_columns(sequence=pl.int_range(pl.len()) // 50)
    data, found = seqmine.read(log), []
    for words in (0, 1, 3, 5):
        monkeypatch.setattr(steps, "_words_worth_having", lambda *_, words=words: words)
        found.append(getattr(seqmine, miner)(data, min_support=3, **options).to_polars())
    assert len(found[0]) > 1000
    assert all(one.equals(found[0]) for one in found)


def test_only_dense_data_gets_masks():
    def words(items):
        data = seqmine.read([list(map(str, row)) for row in rng.integers(items, size=(3000, 12))])
        limits = data.clock.time_limits(None, 9, None)
        return steps.index_steps(data, limits, np.bincount(data.items)).words

    rng = np.random.default_rng(0)
    assert (words(100), words(3000)) == (2, 0)


def test_the_top_rules_are_found_without_trying_them_all():
    data = seqmine.read(grocery(0, n=15).with_columns(sequence=pl.int_range(pl.len()) // 50))
    every, top = (seqmine.rules(data, min_support=3, max_length=3, top=k) for k in (None, 5))
    assert top.to_polars().equals(every[:5].to_polars())
    assert top.stats.candidates < every.stats.candidates


def test_occurrences_are_the_steps_at_which_a_match_starts():
    found = seqmine.frequent([list("abab"), list("ab")], count="occurrences", max_gap=3)
    assert found[0] == {
        **{"pattern": [["a"], ["b"]], "length": 2, "support": 2, "share": 1, "occurrences": 3}
    }


def test_one_event_can_end_many_occurrences():
    found = seqmine.frequent([list("aaab")], count="occurrences", max_gap=3, min_support="75%")
    assert [row["pattern"] for row in found] == [[["a"]], [["a"], ["b"]]]


def test_occurrences_need_a_limit():
    with refused("needs a limit"):
        seqmine.frequent([["a"]], count="occurrences", min_gap=1)


def test_a_log_with_no_ids_is_one_sequence(tmp_path):
    log = pl.DataFrame({"item": ["get", "timeout", "ERROR", "get", "put"] * 4})
    log.write_csv(path := tmp_path / "log.csv")
    first = seqmine.rules(path, count="occurrences", max_gap=1, min_support=4, max_length=2)[0]
    assert (first["support"], first["occurrences"], first["confidence"]) == (1, 4, 1)
    assert first["lift"] == 5


def test_top_occurrences_raise_the_floor():
    log = [list("abcdefgh" * 50)]
    found = seqmine.frequent(log, count="occurrences", max_gap=9, min_support=1, top=3, timeout=20)
    assert found["occurrences"].to_list() == [50] * 3


@pytest.mark.skipif(not JOURNEY, reason="SEQMINE_JOURNEY names no folder")
def test_complete_journey_by_category():
    lines, products = (
        pl.read_parquet(f"{JOURNEY}/{n}.parquet") for n in ("transactions", "products")
    )
    log = lines.join(products, "product_id").select(
        sequence="household_id",
        time=pl.col("transaction_timestamp").dt.date(),
        item="product_category",
    )
    data = seqmine.read(log)
    found = seqmine.frequent(data, min_support=618, max_length=3)
    assert (len(found), found["support"].sum()) == (513_105, 405_908_881)
    sides = {"starts_with": "CAT LITTER", "ends_with": "CAT FOOD"}
    [rule] = seqmine.rules(data, min_support=25, max_length=2, max_gap="7d", **sides)
    assert (rule["confidence"], round(rule["lift"], 2)) == (293 / 1711, 3.77)


@pytest.mark.parametrize(
    "options", [{"closed": True}, {"closed": True, "top": 300}, {"maximal": True}]
)
@pytest.mark.parametrize("width", [1, 2])
def test_backscan_that_skips_tests_gives_the_same_rows(options, width):
    rng = np.random.default_rng(width)
    log = rng.integers(0, 40, (150, 8, width)).tolist()
    log += log[:10] * 2
    found, plain = (
        seqmine.frequent(log, min_support=3, **options, without=off) for off in (None, "BackScan")
    )
    assert found.to_dicts() == plain.to_dicts()
    assert found.stats.candidates < plain.stats.candidates or "top" in options
