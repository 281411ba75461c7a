import html
import io
import re

import polars as pl
import pytest
from rich.cells import cell_len
from rich.console import Console

import seqmine
from seqmine.results.description import Column, Unit, plain_column
from seqmine.results.formatting import column_texts
from seqmine.results.safe import CONTROL
from seqmine.results.table import frame_table, result_table
from tests.results.made import AWKWARD_NAMES, made

LONG = "WHITE HANGING HEART T-LIGHT HOLDER -> (JUMBO BAG RED RETROSPOT, REGENCY CAKESTAND 3 TIER)"


def shown(source, width=80, **options):
    file = io.StringIO()
    Console(file=file, width=width).print(result_table(source, **options))
    return file.getvalue()


@pytest.mark.parametrize("width", [30, 60, 80, 120, 250])
@pytest.mark.parametrize("measures", [0, 3, 9])
def test_nothing_is_cut_at_any_width(width, measures):
    values = {f"measure_{number}": [1_234_567 + number, 1] for number in range(measures)}
    text = shown(made([LONG, "日本語"], **values), width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(f"{first:,}" in text for first, _ in values.values())
    assert set(LONG.split()) <= set(text.split())


def test_a_table_says_what_it_lacks():
    found = made(list("abc"))
    assert "Showing the first 2 of 3 patterns." in shown(found, limit=2)
    assert "Showing" not in shown(found, limit=None)
    frame = frame_table(pl.DataFrame({"a": [1, 2]}), plain_column, limit=1)
    assert frame.below == ["Showing the first 1 of 2 rows."]
    assert "No patterns." in repr(found[:0])
    partial = made(["a"], complete=False)
    assert "Partial result" in repr(partial)
    assert "Partial result" in partial._repr_html_()


def test_names_are_text_in_terminals_and_notebooks():
    found = made([[[name]] for name in AWKWARD_NAMES], favours=AWKWARD_NAMES)
    assert shown(found, 200).count("[bold]b[/bold]") == 2
    assert not re.search(CONTROL, shown(found).replace("\n", ""))
    page = found._repr_html_()
    assert set(re.findall(r"<(\w+)", page)) == {"div", "table", "thead", "tbody", "tr", "th", "td"}
    assert html.escape("<img src=x onerror=alert(1)>") in page


def test_one_window_is_named_above_its_rows():
    window = {"window": [3], "first_sequence": [2001], "last_sequence": [3000], "level": [0.0125]}
    lines = shown(made(["a"], miner="stream", **window)).splitlines()
    assert lines[0] == "Window 3: sequences 2001 to 3000, tested at level 0.0125"
    assert lines[1].split() == ["pattern", "length", "support", "share"]


@pytest.mark.parametrize(
    ("unit", "values", "texts"),
    [
        (Unit.SHARE, [0.5, 0.00004, 0.99996, 1.0], ["50.000%", "0.004%", "99.996%", "100.000%"]),
        (Unit.SHARE, [1.0, 0.99905, 0.994], ["100.0%", "99.9%", "99.4%"]),
        (Unit.NUMBER, [1234567, None], ["1,234,567", ""]),
        (Unit.NUMBER, [1234.5, -3.0, 0.00123], ["1,234.50", "-3.00", "0.0012"]),
        (Unit.PROBABILITY, [0.04321, 1.26e-12], ["4.3e-02", "1.3e-12"]),
        (Unit.PROBABILITY, [0.04321, 0.001], ["0.0432", "0.0010"]),
        (Unit.PERIOD, [7.0, 1200.0], ["7", "1,200"]),
        (Unit.IDENTIFIER, [17850], ["17850"]),
    ],
)
def test_numbers_read_naturally(unit, values, texts):
    assert column_texts(pl.DataFrame({"a": values}), lambda _: Column(unit=unit)) == {"a": texts}


def test_a_p_value_below_the_smallest_float_keeps_its_size():
    frame = pl.DataFrame({"p_value": [5e-324, 5e-324], "log10_p": [-1000.30103, -400.001]})
    assert column_texts(frame)["p_value"] == ["5.0e-1001", "1.0e-400"]


def test_a_printed_result_has_its_notes():
    found = seqmine.frequent([["a"], ["a"]], exclude="<b>\x1b")
    for text in (repr(found), html.unescape(found._repr_html_())):
        assert "No threshold was given" in text and "no such item" in text
    assert "<b>" not in found._repr_html_()
    assert "No threshold" not in shown(found)


def test_periods_give_way_unless_they_were_asked_for():
    log = [["A" * 24, "B" * 24]] * 3
    unasked = seqmine.utility(log, min_utility=1, min_length=2)
    assert shown(unasked).split()[:4] == ["pattern", "support", "share", "utility"]
    assert "period" not in shown(unasked).lower()
    assert "Periods count sequences." in shown(unasked, 200)
    asked = seqmine.utility(log, min_utility=1, min_length=2, max_period=2)
    assert "Periods count sequences." in shown(asked)


def test_share_gives_way_only_to_save_all_wrapping():
    assert "share" not in shown(made(["a" * 70]))
    assert "share" in shown(made(["a" * 70, LONG]))


def test_long_patterns_break_between_names():
    lines = shown(made([LONG])).splitlines()
    assert lines[3].strip() == "REGENCY CAKESTAND 3 TIER)"


def test_a_comparison_keeps_one_line_for_a_row():
    labels = ["admitted to intensive care"] * 9 + ["sent home"] * 10
    found = seqmine.significant([["IV Liquid"]] * 9 + [["b"]] * 10, label=labels)
    assert re.search(r"^IV Liquid +9 +100.0% ", shown(found, 60), re.MULTILINE)
    assert "The rates are of label = admitted to intensive care" in shown(found, 60)


def test_a_utility_ratio_is_shown_only_with_utilities():
    found = seqmine.periodic([list("aaa")] * 2, max_period=2)
    assert "utility" not in shown(found, 200) and "utility_ratio" in found.columns
