"""The report, used in a real browser."""

import re
import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import seqmine
from seqmine.results.frames import readable_frame
from seqmine.results.parsing import parse_pattern
from seqmine.results.report.page import MAX_ROWS, write_report
from seqmine.results.report.words import Words
from seqmine.results.safe import visible
from seqmine.stream.output import join_windows
from seqmine.synthetic.catalogue import WEIGHTS
from seqmine.synthetic.planted import SHOP_COLUMNS
from tests.command import run
from tests.results.made import AWKWARD_NAMES

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
OPTIONS = {
    "discover": {},
    "frequent": {"top": 60},
    "utility": {"top": 60},
    "periodic": {"min_sequences": 2, "max_period": 4},
    "weighted": {"weights": WEIGHTS, "top": 60},
    "segments": {"top": 60, "min_support": "3%", "max_length": 3},
    "rules": {"top": 60},
    "significant": {"max_length": 2},
    "stream": {"window": 400, "max_length": 2, "gone": True},
}
NAMES = [*AWKWARD_NAMES, "$x^2$", '<a href="http://example.com">a</a>', "<!--<script>"]


def mined(miner, data, **options):
    if miner == "stream":
        return join_windows(seqmine.Stream(**options).extend(data))
    return getattr(seqmine, miner)(data, **options)


@pytest.fixture(scope="module")
def results():
    shop = seqmine.read(seqmine.generate("shop", sequences=1200), **SHOP_COLUMNS)
    return {miner: mined(miner, shop, **options) for miner, options in OPTIONS.items()}


@pytest.fixture(scope="module")
def browser():
    if BROWSER is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a result's report, and fails the test on any error, dialog or other request."""
    path, problems = tmp_path / "report.html", []
    context = browser.new_context(offline=True, has_touch=True)
    page = context.new_page()
    page.on("console", lambda said: said.type == "error" and problems.append(said.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda one: one.url == path.as_uri() or problems.append(one.url))

    def open_report(found, width=1200):
        write_report(found, path) if isinstance(found, dict) else found.write(path)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_function(
            "() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('svg'))"
        )
        return page

    yield open_report
    context.close()
    assert problems == []


def column(page, name):
    table = page.locator("table").first
    place = table.locator("th").all_text_contents().index(name) + 1
    return table.locator(f"td:nth-child({place})").all_text_contents()


@pytest.mark.parametrize("miner", OPTIONS)
def test_each_report_draws_sorts_and_searches(open_report, results, miner):
    found = results[miner]
    page = open_report(found)
    assert page.locator("figure").count() >= 2
    assert page.locator(".findings li").count() and "--" not in page.inner_text(".findings")
    headings = page.locator("table").first.locator("th").all_text_contents()
    assert headings[1] == found.stats.measure.replace("_", " ")
    assert page.locator(".meanings").first.locator("dt").all_text_contents() == headings
    if soundness := found.miner.soundness(found):
        assert soundness.doubtful_text in page.inner_text("main")
        found = found[soundness.sound]
    for descending in (True, False):
        page.locator("th button", has_text=re.compile("^support$")).first.click()
        shown = [int(text.replace(",", "")) if text else None for text in column(page, "support")]
        assert shown == found.sort("support", descending=descending)["support"][:25].to_list()
    texts = found.to_polars(text=True)["pattern"]
    word = found[0]["pattern"][0][0].split()[-1]
    matches = sum(word.lower() in text.lower() for text in texts)
    page.locator("[type=search]").first.fill(word.upper())
    assert f" of {matches}" in page.locator("[role=status]").first.text_content()
    assert page.locator("table").first.locator("tbody tr", has_not_text=word).count() == 0
    page.locator("[type=search]").first.fill("no such thing")
    assert column(page, "support") == []


@pytest.mark.parametrize("miner", OPTIONS)
def test_plot_is_the_reports_main_chart(results, miner):
    figure = results[miner].plot()
    kinds = {"frequent": "sankey", "utility": "scatter", "rules": "scatter"}
    kinds["discover"] = "scatter"
    assert figure.data[0].type == kinds.get(miner, "bar")
    assert figure.layout.title.text


def test_markup_in_names_shows_as_text(open_report):
    label = ["<b>yes</b>"] * 20 + ["<i>no</i>"] * 21
    data = seqmine.read([[name, "end"] for name in NAMES] * 2)
    marked = seqmine.read([[NAMES[7], NAMES[8]]] * 20 + [["x"]] * 21)
    page = open_report(
        {
            "<u>paths</u>": seqmine.frequent(data, min_support=2, min_length=2),
            "groups": seqmine.significant(marked, label=label),
        }
    )
    shown = [parse_pattern(text, 0)[0][0] for text in column(page, "pattern")]
    assert sorted(shown) == sorted(NAMES)
    assert page.locator("main :is(img, b, i, u), .chart a").count() == 0
    drawn = "".join(page.locator(".chart").first.locator("text").all_text_contents())
    assert all(visible(name).replace(" ", "") in drawn.replace(" ", "") for name in NAMES)


def test_it_works_by_keyboard_alone(open_report, results):
    page = open_report(results["utility"])

    def tab_to(label):
        for _ in range(25):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == label:
                return
        pytest.fail(f"Tab never reaches {label}")

    tab_to("Go to the table")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("e")
    tab_to("Next")
    page.keyboard.press("Enter")
    assert page.get_by_role("status").text_content().startswith("26 to ")
    tab_to("length")
    page.keyboard.press("Space")
    assert page.locator("th[aria-sort=descending]").text_content() == "length"
    assert column(page, "length")[0] == "3"


def test_a_large_result_says_that_it_shows_a_part(open_report, tmp_path):
    found = seqmine.frequent([list("abcdefghijklmnopq")] * 2, min_support=2)
    page = open_report(found)
    assert f"first {MAX_ROWS:,} of 131,071 patterns" in " ".join(page.inner_text("main").split())
    assert page.locator("tbody tr").count() == 25
    assert (tmp_path / "report.html").stat().st_size < 8_000_000


@pytest.mark.parametrize("miner", ["frequent", "significant"])
def test_an_empty_result_has_a_report_and_a_plot(open_report, miner):
    options = {"label": ["x", "y"]} if miner == "significant" else {}
    found = mined(miner, [["a"], ["b"]], min_support=2, **options)
    page = open_report(found)
    assert page.inner_text(".findings") == "No patterns."
    assert found.stats.notes[-1] in page.locator("section > p").all_text_contents()
    assert found.plot().layout.title.text == "No patterns"


def test_an_explanation_has_a_table_for_each_part(open_report, results):
    explained = seqmine.explain(results["frequent"].data, "Flour -> Cake tin")
    page = open_report(explained)
    assert f"Occurs in {explained.support} of" in page.inner_text(".findings")
    assert_readable(page)


def assert_readable(page):
    assert (
        page.locator(".meanings dt").all_text_contents() == page.locator("th").all_text_contents()
    )
    assert not re.search(r"\d\.\d{4}", page.inner_text("main"))
    assert page.locator("section:not(:has(p, li, table, pre))").count() == 0


def test_info_reads_plainly_and_names_no_folder(open_report, tmp_path):
    (folder := tmp_path / "my secrets").mkdir()
    seqmine.generate("shop", sequences=60).drop("price").write_csv(folder / "orders.csv")
    (folder / "profits.csv").write_text("item,profit\n" + "".join(f"{n},1.2345\n" for n in WEIGHTS))
    page = open_report(seqmine.info(folder / "orders.csv", profits=folder / "profits.csv"))
    assert "seqmine.utility(data)" in page.inner_text("pre")
    assert "secrets" not in page.content() and "orders.csv" in page.inner_text("header")
    assert_readable(page)
    saved = tmp_path / "info.html"
    run("info", folder / "orders.csv", "--profits", folder / "profits.csv", "-o", saved)
    assert "--profits" in saved.read_text() and "secrets" not in saved.read_text()


def test_a_report_names_options_as_its_maker_typed_them(tmp_path):
    (log := tmp_path / "log.csv").write_text("sequence,time,item\n1,1,a\n2,1,b\n")
    run("frequent", log, "--min-support", 2, "-o", saved := tmp_path / "report.html")
    assert "lowering --min-support" in saved.read_text() and "min_support" not in saved.read_text()
    seqmine.frequent(log, min_support=2).write(saved)
    assert "lowering min_support" in saved.read_text() and "--min" not in saved.read_text()


BAG, MUG = "LUNCH BAG RED  RETROSPOT WITH A NAME THAT RUNS ON", 'Café crème 7" children’s mug'


@pytest.fixture(scope="module")
def rules():
    paths = [(BAG, MUG), (MUG, BAG), ("RED LUNCH BOX", "JUMBO BAG RETROSPOT")]
    rows = [(n, item) for n in range(12) for item in paths[n % 3]]
    log = pl.DataFrame(rows, ["CustomerID", "item"], orient="row")
    return seqmine.rules(seqmine.read(log, sequence="CustomerID"), min_support=2)


def test_search_matches_a_phrase_and_each_side_of_a_rule(open_report, rules):
    page = open_report(rules)
    assert "customers" in page.inner_text(".findings")
    whole, before, after = page.get_by_role("searchbox").all()
    for box, phrase, count in [
        (whole, "lunch bag red retrospot", 2),
        (whole, "CAFE CREME 7” CHILDREN'S", 2),
        (before, "lunch", 1),
        (after, "jumbo", 0),
    ]:
        box.fill(phrase)
        assert page.locator("tbody tr").count() == count, phrase


@pytest.mark.parametrize("width", [360, 1200])
def test_a_chart_names_its_rules_in_full_above_their_bars(open_report, rules, width):
    chart = open_report(rules, width).locator(".rows").first
    names, bars = chart.locator(".names span:not(.arrow)").all(), chart.locator(".point").all()
    assert [name.text_content() for name in names] == list(readable_frame(rules)[:, 0])
    for name, bar in zip(names, bars[-len(names) :], strict=True):
        text = name.bounding_box()
        assert 0 <= bar.locator("path").bounding_box()["y"] - text["y"] - text["height"] < 20
        assert text["x"] + text["width"] < width


def test_ids_sort_as_numbers(open_report):
    page = open_report(seqmine.explain([["a"]] * 12, "a"))
    table = page.locator("table").last
    table.locator("th").first.click()
    assert table.locator("td:first-child").all_text_contents() == [str(n) for n in range(1, 13)]


def test_a_swipe_on_any_chart_scrolls_a_phone(open_report, results):
    page = open_report({name: results[name] for name in ("frequent", "rules")}, width=360)
    touch = page.context.new_cdp_session(page)
    for chart in page.locator("figure > div").all():
        chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
        before = page.evaluate("scrollY")
        for kind, y in (("Start", 400), ("Move", 350), ("Move", 300), ("End", None)):
            # A finger that rests before it lifts leaves the page still.
            page.wait_for_timeout(0 if y else 300)
            points = [{"x": 150, "y": y}] if y else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_function(f"() => scrollY > {before + 30}")
    page.locator(".scatterlayer .point").first.tap(force=True)
    assert "=>" in page.locator(".hovertext").first.text_content()


def test_a_phone_never_scrolls_sideways_and_shows_the_pattern_and_measure(open_report, results):
    page = open_report(results, width=360)
    assert page.locator("nav a").count() == len(results)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for table in page.locator("[data-noun=pattern] .scroll").all():
        pattern, measure = table.locator("th").all()[:2]
        start, box = pattern.bounding_box()["x"], measure.bounding_box()
        assert box["x"] + box["width"] < 360
        table.evaluate("table => table.scrollLeft = 200")
        assert pattern.bounding_box()["x"] == pytest.approx(start, abs=1)


def test_printing_cuts_no_chart_and_no_table(open_report, results):
    page = open_report({name: results[name] for name in ("frequent", "significant")})
    page.evaluate(
        """const left = () => document.body.getBoundingClientRect().left;
        addEventListener("beforeprint", () => window.edges = [
            ...document.querySelectorAll(".main-svg, table")
        ].map((one) => one.getBoundingClientRect().right - left()))"""
    )
    page.pdf()
    assert 600 < max(page.evaluate("edges")) <= 680
    assert page.locator(".main-svg").first.bounding_box()["width"] > 1000


@pytest.mark.parametrize(
    ("column", "phrase"),
    [
        ("CustomerID", "2 customers"),
        ("household_key", "2 households"),
        ("case:concept:name", "2 cases"),
        ("visitorid", "2 visitors"),
        ("companies", "2 companies"),
        ("id", "2 sequences"),
    ],
)
def test_the_id_column_names_a_sequence(column, phrase):
    words = Words(seqmine.read(pl.DataFrame({column: [1], "item": ["a"]}), sequence=column))
    assert words.own("2 sequences in sequences.csv, --sequence") == (
        f"{phrase} in sequences.csv, --sequence"
    )


def test_a_report_names_the_file_but_not_its_folder(tmp_path):
    seqmine.generate("shop", sequences=20).write_csv(tmp_path / "orders.csv")
    seqmine.frequent(tmp_path / "orders.csv").write(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "from orders.csv" in page
    assert tmp_path.name not in page
