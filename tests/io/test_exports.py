"""Files in the shapes that shops, analytics products and hospitals write, with their answers."""

import csv
import json

import polars as pl
import pytest

import seqmine
from tests.command import run
from tests.locations import EXAMPLES

EXPORTS = EXAMPLES / "exports"
ANSWERS = json.loads((EXPORTS / "cases.json").read_text())
# What the refusal must name, where a file cannot be read with no option.
CAUSES = {
    "date-and-hhmm.csv": "--time Date --time Time",
    "ddmmyy.csv": "--date-format %d%m%y",
    "unsaved-formulas.xlsx": "no saved result",
}


@pytest.fixture(autouse=True)
def in_exports(monkeypatch):
    monkeypatch.chdir(EXPORTS)


def assert_right(ended, case):
    assert ended.status == 0, ended.err
    rows = csv.DictReader(ended.out.splitlines())
    found = {row["pattern"].replace('"', ""): int(row["support"]) for row in rows}
    assert {pattern: found.get(pattern) for pattern in case["has"]} == case["has"]
    assert not found.keys() & case.get("lacks", ())


@pytest.mark.parametrize("case", ANSWERS["cases"], ids=lambda case: case["args"][1])
def test_an_export_is_read_rightly(case):
    ended = run(*case["args"], "--format", "csv")
    if case.get("or_refused") and case["args"][1] in CAUSES:
        assert ended.status == 2
        assert CAUSES[case["args"][1]] in ended.err
    else:
        assert_right(ended, case)


@pytest.mark.parametrize(
    "case", [one for one in ANSWERS["cases"] if "without" in one], ids=lambda case: case["args"][1]
)
def test_without_its_option_an_export_is_read_alike_or_the_option_is_named(case):
    ended = run(*case["args"][:2], *case["without"], "--format", "csv")
    if ended.status == 0:
        assert_right(ended, case)
    else:
        needed = {word for word in case["args"] if word.startswith("--")} - {*case["without"]}
        assert ended.status == 2
        assert any(flag in ended.err for flag in needed), ended.err


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("case", ANSWERS["guesses"], ids=lambda case: case["file"])
def test_info_guesses_the_columns(case, shuffled):
    source = case["file"]
    if shuffled:
        table = pl.read_csv(source, infer_schema=False)
        source = table.sample(fraction=1, shuffle=True, seed=0).select(reversed(table.columns))
    described = seqmine.info(source)
    for role in ("sequence", "time", "item"):
        assert described.guessed[role] in case[role]
    assert not described.doubts


def test_a_wide_table_is_recognised():
    assert seqmine.info("wide.csv").guessed["path"] == "Jul.93..Oct.93"
    assert run("frequent", "wide.csv").err.endswith("wide.csv --path Jul.93..Oct.93\n")
