"""The command's answers on the worked examples, and on public data."""

import json

import polars as pl
import pytest

from tests.command import run
from tests.locations import DATA, EXAMPLES, needs_data

CASES = json.loads((EXAMPLES / "cases.json").read_text())
EXPECTED = json.loads((DATA / "expected.json").read_text()) if DATA.is_dir() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_example(case, monkeypatch):
    def in_order(rows):
        return sorted(
            rows, key=lambda row: str([row["pattern"], sorted(row.get("segment", {}).items())])
        )

    monkeypatch.chdir(EXAMPLES)
    ended = run(*case["args"], "--format", "jsonl")
    assert ended.status == 0
    found = in_order(map(json.loads, ended.out.splitlines()))
    for ours, theirs in zip(found, in_order(case["rows"]), strict=True):
        for name, value in theirs.items():
            assert ours[name] == (pytest.approx(value) if isinstance(value, float) else value)


@needs_data
@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: " ".join(case["args"][:2]))
def test_public_data(case, monkeypatch, tmp_path):
    monkeypatch.chdir(DATA)
    assert run(*case["args"], "-o", tmp_path / "found.parquet").status == 0
    measure = pl.read_parquet(tmp_path / "found.parquet", columns=[case["measure"]]).to_series()
    assert len(measure) == case["patterns"]
    assert measure.sum() == pytest.approx(case["sum"], abs=0.001)


@needs_data
def test_retail_with_no_threshold_leaves_out_the_cancelled_orders():
    ended = run(
        *("utility", DATA / "events/online_retail.csv.gz", "--format", "csv"),
        *("--sequence", "CustomerID", "--time", "InvoiceDate", "--item", "Description"),
        *("--quantity", "Quantity", "--price", "UnitPrice"),
    )
    found = pl.read_csv(ended.out.encode())
    assert len(found) == 50
    assert found["pattern"].str.contains("REGENCY CAKESTAND 3 TIER").any()
    assert not found["pattern"].str.contains("PAPER CRAFT , LITTLE|MEDIUM CERAMIC TOP").any()
