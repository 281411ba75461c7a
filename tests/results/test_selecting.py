"""A result stays a result, knows its limits, and does not take the log with it."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.synthetic.planted import SHOP_COLUMNS
from tests.messages import refused

MINER_OPTIONS = {
    "periodic": {"min_sequences": 5, "max_period": "30d"},
    "weighted": {"weights": {"Flour": 2}, "default_weight": 1},
}


@pytest.fixture(scope="module")
def shop():
    log = seqmine.generate("shop", sequences=800)
    secret = pl.format("secret-{}", pl.col("sequence"))
    return seqmine.read(log.with_columns(sequence=secret), **SHOP_COLUMNS)


@pytest.fixture(scope="module")
def rules(shop):
    return seqmine.rules(shop, min_support="2%", max_gap="14d", max_length=2)


def test_filter_and_sort_agree_with_polars(rules, tmp_path):
    chosen = rules.filter(pl.col("lift") > 2).sort("confidence")
    frame = rules.to_polars().filter(pl.col("lift") > 2).sort("confidence", maintain_order=True)
    assert 0 < len(chosen) < len(rules)
    assert chosen.to_polars().equals(frame)
    chosen.write(tmp_path / "chosen.parquet")
    assert pl.read_parquet(tmp_path / "chosen.parquet")["lift"].equals(frame["lift"])
    assert chosen.plot().data


def test_masks_and_lists_select_rows(rules):
    rows, mask = rules.to_dicts(), rules["lift"] > 2
    expected = [row for row in rows if row["lift"] > 2]
    for key in (mask, mask.to_numpy(), mask.to_list(), np.flatnonzero(mask), expected):
        assert rules[key].to_dicts() == expected
    assert rules[[2, 0, -1]].to_dicts() == [rows[2], rows[0], rows[-1]]
    assert len(rules[[]]) == 0


def test_a_row_keeps_its_limits_however_it_is_picked(shop, rules):
    mask = rules["lift"] > 2
    chosen = rules[mask]
    supports = chosen["support"].to_list()
    assert seqmine.match(shop, chosen["pattern"].to_list()).sum(axis=0).tolist() != supports
    for picked in (chosen, list(chosen), chosen["pattern"], rules["pattern"].filter(mask)):
        assert seqmine.match(shop, picked).sum(axis=0).tolist() == supports
    column = chosen["pattern"]
    for picked in (column.reverse()[::-1], column.tail(len(column)), column.slice(0)):
        assert seqmine.match(shop, picked).sum(axis=0).tolist() == supports
    for row in (chosen[0], pickle.loads(pickle.dumps(chosen[0]))):
        assert seqmine.explain(shop, row).support == supports[0]


@pytest.mark.parametrize("miner", seqmine.MINERS)
def test_every_miner_lists_its_sequences_and_pickles_without_them(shop, miner):
    found = getattr(seqmine, miner)(shop, **MINER_OPTIONS.get(miner, {}))[:4]
    assert len(found)
    listed = found.sequences()
    assert listed["sequence"].str.starts_with("secret-").all()
    if miner != "periodic":  # which also lists habits that have lapsed
        assert len(listed) == found["support"].sum()
    saved = pickle.dumps(found)
    assert b"secret-" not in saved
    assert len(saved) < 30_000
    loaded = pickle.loads(saved)
    assert loaded.to_dicts() == found.to_dicts()
    assert repr(loaded) == repr(found)
    assert loaded.sequences(shop).equals(listed)
    with refused("Pass the data"):
        loaded.sequences()


def test_a_fitted_model_holds_patterns_only(shop):
    features = seqmine.PatternFeatures("significant", top=4).fit(shop, shop.label.codes)
    saved = pickle.dumps(features)
    assert b"secret-" not in saved
    assert len(saved) < 30_000
    assert (pickle.loads(saved).transform(shop) != features.transform(shop)).nnz == 0


def test_a_star_import_gives_the_public_names():
    script = "from seqmine import *; print(frequent, read, Patterns, SeqmineError, Stream)"
    assert "frequent" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("miner", seqmine.MINERS)
def test_help_has_the_options_then_returns_then_an_example(miner):
    text = getattr(seqmine, miner).__doc__
    assert text.index("Options:") < text.index("jobs:") < text.index("Returns:") < text.index(">>>")
    assert "--" not in text
