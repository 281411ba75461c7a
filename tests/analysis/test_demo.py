from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import seqmine
from seqmine.cli import demo
from seqmine.synthetic import planted
from tests.command import run_line

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_the_demo_finds_what_was_planted_and_overwrites_nothing():
    for name in ("seqmine-demo.html", "shop.csv"):
        Path(name).write_text("mine")
    status, output, _ = run_line("seqmine demo")
    assert status == 0
    assert "Found 7 of the 7 planted patterns." in output
    assert output.index("all that was planted, and no more") < output.index("2. Which paths")
    assert max(map(len, output.splitlines())) <= 80
    assert "open seqmine-demo-2.html" in output
    report = Path("seqmine-demo-2.html").read_text(encoding="utf-8")
    assert all(question.text in report for question in demo.QUESTIONS)
    commands = [line for line in output.splitlines() if line.startswith("  seqmine ")]
    assert [run_line(line.replace("FILE", "shop-2.csv"))[0] for line in commands] == [0] * 4
    assert Path("seqmine-demo.html").read_text() == Path("shop.csv").read_text() == "mine"


def test_the_demo_fails_if_a_pattern_is_missed(monkeypatch):
    absent = replace(planted.COMMON_PATH, pattern=[["Icing sugar"], ["Flour"], ["Tent"]])
    kept = demo.QUESTIONS[4]._replace(drops=planted.STEADY_CHAIN)
    monkeypatch.setattr(demo, "QUESTIONS", (demo.QUESTIONS[0]._replace(planted=absent), kept))
    status, output, _ = run_line("seqmine demo -o tour.html")
    assert status == 1
    assert "Found 0 of the 2 planted patterns." in output


def test_the_demo_fails_if_discover_reports_more_than_was_planted(monkeypatch):
    monkeypatch.setattr(planted, "SHOP", planted.SHOP[1:])
    monkeypatch.setattr(demo, "QUESTIONS", ())
    status, output, _ = run_line("seqmine demo -o tour.html")
    assert status == 1
    assert "These are not the planted patterns." in output


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", ["shop", "web"])
def test_other_seeds_hold_the_planted_patterns_too(kind, seed):
    columns = planted.SHOP_COLUMNS if kind == "shop" else planted.web_columns()
    data = seqmine.read(seqmine.generate(kind, seed=seed), **columns)
    for one in planted.SHOP if kind == "shop" else planted.WEB:
        assert one.row_in(getattr(seqmine, one.miner)(data, **one.options, top=5)), one.story


def test_generate_writes_a_log_and_its_weights():
    assert (
        run_line("seqmine generate shop --sequences 50 -o log.parquet --save-weights w.csv")[0] == 0
    )
    assert pl.read_parquet("log.parquet").equals(seqmine.generate("shop", sequences=50))
    assert run_line("seqmine weighted log.parquet --weights w.csv")[0] == 0
    printed = run_line("seqmine generate web --sequences 5 --attributes 2")[1]
    web = seqmine.generate("web", sequences=5, attributes=2)
    assert printed == web.write_csv(datetime_format="%F %T")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("generate bank", "shop, web"),
        ("generate web --save-weights w.csv", "Only the shop"),
        ("generate -o a.csv --save-weights a.csv", "same file"),
        ("generate web --attributes 0", "--attributes must be"),
        ("generate -o a.html", "must end in"),
        ("demo -o a.csv", "must end in .html"),
    ],
)
def test_bad_usage_writes_nothing(arguments, message):
    status, output, errors = run_line(f"seqmine {arguments}")
    assert (status, output, list(Path().iterdir())) == (2, "", [])
    assert message in errors
