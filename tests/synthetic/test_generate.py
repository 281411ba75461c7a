import polars as pl
import pytest

import seqmine
from seqmine.synthetic.catalogue import WEIGHTS
from tests.messages import refused


@pytest.mark.parametrize("kind", ["shop", "web"])
def test_the_seed_decides_the_log(kind):
    log = seqmine.generate(kind, sequences=200, seed=3)
    assert log.equals(seqmine.generate(kind, sequences=200, seed=3))
    assert not log.equals(seqmine.generate(kind, sequences=200, seed=4))


@pytest.mark.parametrize("kind", ["shop", "web"])
@pytest.mark.parametrize("sequences", [1, 2, 21, 50_001])
def test_every_sequence_is_there_in_time_order(kind, sequences):
    log = seqmine.generate(kind, sequences=sequences)
    assert log["sequence"].unique(maintain_order=True).to_list() == list(range(1, sequences + 1))
    assert log.equals(log.sort("sequence", "time", maintain_order=True))
    assert not any(log.null_count().row(0))


def test_a_customer_has_one_region_age_and_label():
    shop = seqmine.generate("shop")
    assert shop.columns[:5] == ["sequence", "time", "item", "quantity", "price"]
    assert shop.select("sequence", "region", "age", "churned").n_unique() == 2000
    assert set(shop["item"]) == set(WEIGHTS)


def test_the_shop_closes_on_one_day_and_is_busy_until_then():
    days = seqmine.generate("shop")["time"].dt.date().unique().sort()
    assert str(days[-1]) == "2025-01-30"
    assert len(days) == (days[-1] - days[0]).days + 1


def test_each_return_follows_its_purchase():
    shop = seqmine.generate("shop")
    returns = shop.filter(pl.col("quantity") < 0)
    undone = returns.with_columns(pl.col("time").dt.offset_by("-1d"), -pl.col("quantity"))
    assert 0 < len(returns) < len(shop) / 50
    assert undone.join(shop, on=shop.columns, how="anti").is_empty()


def test_visits_lie_within_days():
    web = seqmine.generate("web")
    visits = web.select("sequence", "visit").n_unique()
    assert visits == web.select("sequence", "day", "visit").n_unique()
    assert len(web) > visits > web.select("sequence", "day").n_unique() > 2000


@pytest.mark.parametrize(
    ("options", "attributes", "values"), [({}, 5, 10), ({"attributes": 2, "values": 3}, 2, 3)]
)
def test_the_web_log_has_the_chosen_attributes(options, attributes, values):
    traits = seqmine.generate("web", **options).select("sequence", "^attribute.*$").unique()
    assert len(traits) == 2000
    assert [column.n_unique() for column in traits.drop("sequence")] == [values] * attributes


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("bank", {}, "shop, web"),
        ("shop", {"sequences": 0}, "--sequences"),
        ("shop", {"sequences": 10**9}, "at most 10,000,000"),
        ("shop", {"seed": -1}, "--seed"),
        ("shop", {"attributes": 3}, "web log only"),
        ("web", {"values": 1}, "--values"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with refused(message):
        seqmine.generate(kind, **options)


@pytest.mark.parametrize(("uniform", "commonest"), [(True, 0.1), (False, 0.34)])
def test_web_attributes_may_be_uniform(uniform, commonest):
    visitors = seqmine.generate("web", sequences=20_000, uniform=uniform).unique("sequence")
    shares = visitors[:, -1].value_counts(normalize=True)["proportion"]
    assert shares.max() == pytest.approx(commonest, abs=0.01)
