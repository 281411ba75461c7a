"""With no threshold, dense data gets tighter limits, and still gives a rare item its chance."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.results.description import Budget
from tests.messages import notes_of
from tests.significance.logs import texts


@pytest.fixture(scope="module")
def dense():
    """Everyone buys 14 of 40 common items. A fifth of the `keen` also buy a rare one."""
    random = np.random.default_rng(0)
    keen = np.arange(1000) % 3 == 0
    items = random.integers(40, size=(1000, 14)).astype(str)
    items[keen & (random.random(1000) < 0.2), 0] = "rare"
    log = pl.DataFrame({"item": items.ravel(), "keen": keen.repeat(14)})
    log = log.with_columns(sequence=pl.int_range(pl.len()) // 14)
    return seqmine.read(log, label="keen", attributes="keen")


@pytest.mark.parametrize("method", ["exact", "westfall-young"])
def test_significant(dense, monkeypatch, method):
    for name in ("_FEWEST_CANDIDATES", "_MOST_CANDIDATES"):
        monkeypatch.setattr(import_module("seqmine.miners.significant"), name, 100)
    found = seqmine.significant(dense, method=method)
    assert texts(found) == ["rare"] and found[0]["support"] < 100
    assert "--min-support 100. Longer or rarer" in notes_of(found)[0]
    assert found.stats.thresholds["patterns_tested"] == 41
    given = seqmine.significant(dense, min_support="5%").stats.thresholds
    assert (given["min_support"], given["max_length"]) == (50, 3)


def test_segments(dense, monkeypatch):
    module = import_module("seqmine.miners.segments")
    monkeypatch.setattr(module, "MINER", replace(module.MINER, budget=Budget(100)))
    found = seqmine.segments(dense)
    assert texts(found) == ["rare"] and found[0]["segment"] == {"keen": "true"}
    assert found[0]["support"] < found.stats.thresholds["min_support"]


def test_groups_of_a_hierarchy_are_tested_and_add_nothing_to_a_length():
    # Only `oolong` has a kind. Counting that would make its buyers the longer ones.
    rows = [
        (n, item, kind, n < 30)
        for n in range(60)
        for item, kind in [("oolong", "tea") if n < 30 else ("salt", None)]
    ]
    log = pl.DataFrame(rows, ["sequence", "item", "kind", "left"], orient="row")
    data = seqmine.read(log, hierarchy="kind", label="left", attributes="left")
    for found in (seqmine.significant(data), seqmine.segments(data)):
        assert sorted(texts(found)) == ["kind=tea", "oolong", "salt"]
        assert "beyond_length" not in found.columns
