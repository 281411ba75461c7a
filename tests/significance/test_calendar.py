"""Start times must not pass for a segment's effect, nor yield an unsupported odds ratio."""

import numpy as np
import polars as pl
import pytest

import seqmine
from tests.known_logs import generate_cohorts
from tests.locations import JOURNEY


def add_app_item(log, probability=0.1):
    """Rename the first event of some app sequences to "push", and of a fifth as many others."""
    draws = np.random.default_rng(0).random(len(log))
    threshold = pl.when(channel="app").then(probability).otherwise(probability / 5)
    is_renamed = pl.col("sequence").is_first_distinct() & (threshold > pl.Series(draws))
    return log.with_columns(item=pl.when(is_renamed).then(pl.lit("push")).otherwise("item"))


@pytest.mark.parametrize("seed", range(3))
def test_segments_report_no_item_that_only_the_calendar_explains(seed):
    assert len(seqmine.segments(generate_cohorts(seed), by="channel")) == 0


@pytest.mark.parametrize("partitions", [None, 3])
def test_segments_find_a_planted_item_among_cohorts(partitions):
    log = add_app_item(generate_cohorts(0), 0.2)
    result = seqmine.segments(log, by="channel", max_length=1, partitions=partitions)
    assert [(row["pattern"], row["segment"]) for row in result] == [
        ([["push"]], {"channel": "app"})
    ]


def test_the_calendar_is_checked_within_the_other_attributes():
    """Late joiners use the app in region 0 and the web in region 1, so no margin differs."""
    region = pl.col("sequence") % 2
    log = generate_cohorts(0, sequence_count=6000).with_columns(
        region=region, channel=(pl.col("channel") == "app") ^ (region == 1)
    )
    assert len(seqmine.segments(log, by=["channel", "region"], max_length=1)) == 0


def test_there_is_no_adjusted_odds_ratio_if_the_start_time_determines_the_label():
    rng = np.random.default_rng(0)
    start = np.arange(2005)
    is_late = start + rng.normal(0, 5, len(start)) > 1000
    has_egg = rng.random(len(start)) < np.where(start < 1010, 0.3, 0.01)
    log = pl.DataFrame(
        {"sequence": start, "time": start, "item": np.where(has_egg, "egg", "tea"), "late": is_late}
    )
    result = seqmine.significant(log, label="late")
    assert result["beyond_calendar"].to_list() == [False, False]
    assert result["odds_ratio_alike"].to_list() == [None, None]


@pytest.mark.skipif(not JOURNEY, reason="SEQMINE_JOURNEY is not set")
def test_easter_has_no_adjusted_odds_ratio_between_the_halves_of_the_year():
    transactions, products = (
        pl.read_parquet(f"{JOURNEY}/{name}.parquet") for name in ("transactions", "products")
    )
    date = pl.col("transaction_timestamp").dt.date()
    log = transactions.join(products, "product_id").filter(date.dt.year() == 2017)
    log = log.select("household_id", time=date, item="product_category", early=date.dt.month() <= 6)
    data = seqmine.read(log, sequence=["household_id", "early"], label="early")
    row = seqmine.significant(data, max_length=1)[0]
    assert row["pattern"] == [["EASTER"]]
    assert (row["support_positive"], row["support_negative"]) == (342, 7)
    assert row["odds_ratio_alike"] is None
