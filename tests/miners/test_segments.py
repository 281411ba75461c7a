"""`segments` against its plain reference, and on logs with nothing to find."""

import itertools
from collections import Counter
from fractions import Fraction
from functools import reduce

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import seqmine
from seqmine.miners.comparison.groups import length_bins
from seqmine.miners.segmenting import excess
from seqmine.statistics.saddlepoint import StratifiedTables, log_upper_tails
from seqmine.synthetic.planted import SHOP_COLUMNS
from tests import naive
from tests.messages import notes_of
from tests.random_logs import assert_same, choice_options, random_log, seeded, store_of


def plain_segments(log, attributes, **options):
    """`attributes` maps each name to one value, or None, for each sequence."""
    people = list(zip(*attributes.values(), strict=True))

    def count_segments(numbers):
        choices = (itertools.product(*({None, value} for value in people[n])) for n in numbers)
        return Counter(itertools.chain.from_iterable(choices))

    sizes, rows = count_segments(range(len(log))), []
    for pattern, held in naive.holders(log, options).items():
        for values, support in count_segments(held).items():
            known = {
                number
                for number, own in enumerate(people)
                if all(mine or not named for mine, named in zip(own, values, strict=True))
            }
            segment = {name: one for name, one in zip(attributes, values, strict=True) if one}
            share, baseline = (
                Fraction(support, sizes[values]),
                Fraction(len(known & set(held)), len(known)),
            )
            row = {
                "pattern": pattern,
                "support": support,
                "segment": segment,
                "segment_size": sizes[values],
                "share_in_segment": share,
                "baseline_share": baseline,
                "lift": share / baseline,
                "segment_order": (len(segment), [value or "" for value in values]),
            }
            rows += [row] * (support >= options["min_support"])
    return [
        {name: value for name, value in row.items() if name != "segment_order"}
        for row in naive.chosen(rows, "lift", options)
    ]


def test_against_the_plain_reference(jobs):
    for rng in seeded():
        log, depth = random_log(rng, events=6)
        attributes = {
            name: rng.choices(["x", "x", "y", "z", None], k=len(log))
            for name in ("age", "city", "group")[: rng.randint(1, 3)]
        }
        options = choice_options(rng) | {"min_support": rng.randint(1, 3)}
        found = seqmine.segments(store_of(log, depth, attributes=attributes), jobs=jobs, **options)
        assert_same(found, plain_segments(log, attributes, **options))


def exact_tail(sizes, positives, supports, hits):
    margins = zip(sizes, positives, supports, strict=True)
    chances = (hypergeom.pmf(np.arange(x + 1), n, n1, x) if n else [1] for n, n1, x in margins)
    return reduce(np.convolve, chances)[sum(hits) :].sum()


def test_the_saddlepoint_follows_the_exact_tail():
    random, ratios = np.random.default_rng(0), []
    for _ in range(200):
        sizes = random.integers(0, random.choice([12, 300]), random.integers(1, 12))
        positives = random.binomial(sizes, random.choice([0.03, 0.2, 0.6]))
        rate = random.choice([0.02, 0.2, 0.7])
        hits = random.binomial(positives, random.choice([min(3 * rate, 0.95), 1]))
        counts = sizes, positives, hits + random.binomial(sizes - positives, rate), hits
        if 1e-250 < (exact := exact_tail(*counts)) < 1e-3:
            tables = StratifiedTables(*(one[None] for one in counts))
            ratios.append(np.exp(log_upper_tails(tables, np.log([exact]))[0]) / exact)
    assert len(ratios) > 80 and min(ratios) > 2 / 3 and np.median(ratios) < 1.1
    assert max(ratios) < 30


def shoppers(seed, count=1500):
    """Big households buy twice as much. Only the young of the north favour an item, `tent`."""
    random = np.random.default_rng(seed)
    people = pl.DataFrame(
        {
            "sequence": np.arange(count),
            "size": random.choice(["big", "small"], count),
            "age": random.choice(["young", "old"], count),
            "region": random.choice(["north", "south", "west"], count),
            "noise": random.choice(list("abcdefgh"), count),
        }
    )
    lengths = 1 + random.lognormal(1.6, 0.8, count) * (1 + (people["size"] == "big").to_numpy())
    log = people[np.repeat(np.arange(count), lengths.astype(int))]
    items = pl.Series([*map(str, range(19)), "tent"])[random.integers(20, size=len(log))]
    camps = (pl.col("age") == "young") & (pl.col("region") == "north")
    camps &= pl.Series(random.random(len(log)) < 0.3)
    log = log.with_columns(item=pl.when(camps).then(pl.lit("tent")).otherwise(items))
    # Whoever buys little has not said how old they are.
    return log.with_columns(stated=pl.when(pl.len().over("sequence") > 6).then("noise"))


@pytest.mark.parametrize("by", ["noise", "size", "stated"])
def test_chance_length_and_missing_values_give_no_row(by):
    logs = (shoppers(seed).filter(pl.col("item") != "tent") for seed in range(8))
    results = [seqmine.segments(log, by=by, max_length=2) for log in logs]
    assert sum(map(bool, results)) <= 1
    assert any("No segment holds a pattern more often" in notes_of(one)[-1] for one in results)


def test_an_attribute_that_adds_nothing_is_in_no_row():
    found = seqmine.segments(shoppers(0), by=["age", "region", "noise"], max_length=1)
    assert found[0]["segment"] == {"age": "young", "region": "north"}
    assert [(row["pattern"], "noise" in row["segment"]) for row in found] == [
        ([["tent"]], False)
    ] * 3


def test_a_small_segments_favourite_item_is_found_with_no_threshold():
    country, item = ["abroad"] * 60 + ["home"] * 3940, ["map"] * 25 + [*"abc"] * 1325
    log = pl.DataFrame({"sequence": range(4000), "country": country, "item": item})
    (row,) = seqmine.segments(log, by="country")
    assert (row["pattern"], row["segment"]) == ([["map"]], {"country": "abroad"})


def test_the_lifts_of_an_attributes_values_average_to_one():
    found = seqmine.segments(shoppers(0), by="stated", min_support=1, max_length=1, contains="3")
    named = found.filter(pl.col("baseline_size") < 1500)
    assert np.average(named["lift"], weights=named["segment_size"]) == pytest.approx(1)


def test_p_adjusted_is_the_worst_tail_times_the_pairs_that_were_possible(monkeypatch):
    monkeypatch.setattr(excess, "_WORDS_AT_ONCE", 50)
    data = seqmine.read(shoppers(1, 500), attributes=["age", "region"])
    row = seqmine.segments(data, min_support=10, max_length=1, top=1)[0]
    young, north = (one.texts().is_in(["young", "north"]).to_numpy() for one in data.attributes)
    holds, bins = (
        data.sums(data.items == data.item_code("tent")) > 0,
        length_bins(data.lengths),
    )
    tails = [
        exact_tail(
            *(
                np.bincount(bins, rows).astype(int)
                for rows in (alike, young & north, alike & holds, young & north & holds)
            )
        )
        for alike in (young, north)
    ]
    # 20 items in 11 segments, and single items have half of the chance of an error.
    assert row["p_adjusted"] == pytest.approx(max(tails) * 20 * 11 * 2, rel=0.25, abs=0)


def test_the_shops_campers_lead_and_its_report_gives_their_share(tmp_path):
    shop = seqmine.read(seqmine.generate("shop"), **SHOP_COLUMNS)
    found = seqmine.segments(shop)
    row = found[0]
    assert row["segment"] == {"region": "North", "age": "18-29"}
    assert {item for step in row["pattern"] for item in step} & {
        "Tent",
        "Sleeping bag",
        "Camping stove",
    }
    assert found["p_adjusted"].max() <= 0.05
    assert [["Tent"], ["Sleeping bag"], ["Camping stove"]] in [row["pattern"] for row in found[:4]]
    assert not any(["Flour"] in row["pattern"] for row in found[:10])
    found.write(tmp_path / "report.html")
    sentence = f"{row['share_in_segment']:.0%} of the {row['segment_size']} "
    assert sentence in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("strata", [1, 5, 20])
def test_a_tail_does_not_depend_on_the_rows_beside_it(strata):
    rng = np.random.default_rng(strata)
    sizes = np.full((200, strata), 400)
    positives, supports = rng.integers(40, 200, (2, *sizes.shape))
    hits = (np.minimum(positives, supports) * rng.uniform(0.5, 1, (200, 1))).astype(int)
    tables, cutoffs = np.array([sizes, positives, supports, hits]), np.zeros(200)
    together = log_upper_tails(StratifiedTables(*tables), cutoffs)
    alone = [log_upper_tails(StratifiedTables(*tables[:, [n]]), cutoffs[:1])[0] for n in range(200)]
    assert together.tolist() == alone
    assert (together < -3).sum() > 150
