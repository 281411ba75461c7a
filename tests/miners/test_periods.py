"""Periods by the calendar, the timeline, lapsed habits, and pruning that is switched off."""

import re
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import seqmine
from seqmine.core.span import find_inlier_span, log_span
from seqmine.results.report.charts import timeline
from seqmine.results.report.timeline import counts_over_time
from tests import naive
from tests.command import run
from tests.known_logs import frame
from tests.locations import EXAMPLES, JOURNEY
from tests.messages import refused
from tests.random_logs import (
    DAY,
    assert_same,
    in_days,
    item_options,
    random_log,
    seeded,
    some,
    store_of,
)


def dated(*purchases):
    rows = [(who, datetime(2024, 1, 1) + timedelta(day), item) for who, day, item in purchases]
    return seqmine.read(pl.DataFrame(rows, ["sequence", "time", "item"], orient="row"))


@pytest.fixture(scope="module")
def year():
    """All customers come on the first day. Cat food sells every other day, and eggs in April."""
    return dated(
        *((who, 0, "bread") for who in range(5)),
        *((day % 5, day, "cat food") for day in range(0, 361, 2)),
        *((day % 5, day, "easter egg") for day in range(96, 110)),
    )


def test_calendar_periods_follow_sales_and_not_first_visits(year):
    found = seqmine.utility(year, max_period="7d", max_length=1, min_support=1)
    assert [(row["pattern"], row["max_period"]) for row in found] == [([["cat food"]], 2)]


def pet_shop(*strays, **reading):
    """Five customers buy cat food every ten days for a year, and hay until June."""
    days = [(who, day) for who in range(5) for day in range(2 * who, 361, 10)]
    rows = [(who, day, "cat food") for who, day in days]
    rows += [(who, day, "hay") for who, day in days if day < 170]
    rows += [(9, day, "cat food") for day in strays]
    rows = [(who, datetime(2024, 1, 1) + timedelta(day), item) for who, day, item in rows]
    return seqmine.read(pl.DataFrame(rows, ["sequence", "time", "item"], orient="row"), **reading)


@pytest.mark.parametrize("partitions", [None, 2])
@pytest.mark.parametrize("strays", [(2_913_000,), (-45_000, 800, 801)])
def test_stray_dates_do_not_stretch_the_calendar(strays, partitions):
    data = pet_shop(*strays, partitions=partitions)
    found = seqmine.utility(data, max_period="7d", max_length=1, min_support=1)
    assert [(row["pattern"], row["max_period"]) for row in found] == [([["cat food"]], 2)]
    assert "run from 2024-01-01 to 2024-12-26, leaving aside the dates of" in str(found.stats.notes)
    assert seqmine.explain(data, "cat food", max_period="7d").periods["period"].max() == 2
    regulars = seqmine.periodic(data, max_period="12d", min_sequences=5).sequences()
    assert regulars["overdue"].to_list() == [False] * 5
    counts, days = counts_over_time(found)
    assert (days[0][:7], days[-1][:7], set(counts[0])) == ("2024-01", "2024-12", {5})


def test_a_second_season_is_no_stray():
    data = pet_shop(*range(700, 760))
    assert not seqmine.utility(data, max_period="7d", max_length=1, min_support=1)
    regulars = seqmine.periodic(data, max_period="12d", min_sequences=5).sequences()
    assert regulars["overdue"].to_list() == [True] * 5 + [False]


@pytest.mark.parametrize("partitions", [None, 2])
@pytest.mark.parametrize("pause_days", [100, 1000])
def test_many_events_after_a_pause_are_not_outliers(pause_days, partitions):
    days = [*range(300), *range(300 + pause_days, 325 + pause_days)]
    rows = [(who, datetime(2024, 1, 1) + timedelta(day), "a") for day in days for who in range(4)]
    data = seqmine.read(frame(rows), partitions=partitions)
    first, last = log_span(data)
    assert (last - first) // DAY == days[-1]
    result = seqmine.utility(data, max_period="2000d", max_length=1)
    assert result[0]["max_period"] == pause_days + 1
    assert "stray date" not in seqmine.info(data).outliers["kind"]
    assert "taken to" not in str(result.stats.notes)


@pytest.mark.parametrize(
    ("event_counts", "expected_span"),
    [
        ({200: 1}, (0, 200)),  # as far from the rest as the rest's span
        ({201: 1}, (0, 100)),
        ({-101: 3, 999: 2, 5000: 2}, (0, 100)),
        ({150: 1, 290: 1, 900: 1}, (0, 290)),
        ({-5000: 1, -900: 700, 9999: 700}, (0, 100)),  # placeholders
        (dict.fromkeys(range(900, 930), 1), (0, 929)),  # more than 1% of the events
    ],
)
def test_outliers_are_few_and_further_than_the_span_of_the_rest(event_counts, expected_span):
    times, counts = np.array(sorted((dict.fromkeys(range(101), 10) | event_counts).items())).T
    assert find_inlier_span(times, counts, counts.sum()) == expected_span


def test_a_busy_date_among_few_dates_is_not_a_placeholder():
    assert find_inlier_span(np.array([0, 1, 90]), np.array([50, 90, 50]), 190) == (0, 90)


def test_partitions_agree_on_the_span_when_tails_are_truncated(monkeypatch):
    monkeypatch.setattr("seqmine.core.span._MAX_TAIL_SIZE", 12)
    spans = {log_span(pet_shop(-45_000, 800, 801, partitions=count)) for count in (None, 3)}
    assert [(last - first) // DAY for first, last in spans] == [360]


@pytest.mark.parametrize("partitions", [None, 2])
def test_a_large_log_keeps_a_periodic_pattern_of_items_that_are_not_periodic(partitions):
    """Printers sell daily in the first half of the year, and ink in the second."""
    customers = np.arange(500)
    filler = np.arange(100_001)
    log = pl.concat(
        pl.DataFrame({"sequence": sequence, "time": day, "item": item, "utility": utility})
        for sequence, day, item, utility in (
            (customers, customers % 180, "printer", 900),
            (customers, customers % 180 + 180, "ink", 100),
            (500 + filler // 4, filler % 360, "bread", 1),
        )
    ).with_columns(time=pl.date(2024, 1, 1) + pl.duration(days="time"))
    best = seqmine.utility(seqmine.read(log, partitions=partitions), max_period="7d")[0]
    assert (best["pattern"], best["utility"]) == ([["printer"], ["ink"]], 500_000)


def test_the_timeline_shows_nothing_before_it_was_sold(year, monkeypatch):
    monkeypatch.setattr("seqmine.results.report.charts.heat_chart", lambda *parts: parts[3:5])
    found = seqmine.frequent(
        year, min_support=5, starts_with="bread", ends_with="easter egg", top=1
    )
    days, shares = timeline(found)
    sold = [day for day, share in zip(days, shares[0], strict=True) if share]
    assert sold == ["2024-04-01", "2024-04-14"]


def test_one_who_stopped_and_kept_shopping_is_overdue():
    data = dated(
        *((who, day, "bread") for who in ("loyal", "stopped") for day in range(0, 99, 7)),
        *(("loyal", day, "water") for day in range(0, 99, 7)),
        *(("stopped", day, "water") for day in range(0, 50, 7)),
    )
    found = seqmine.periodic(data, max_period="10d", min_sequences=1, exclude="bread")
    assert found["support"].to_list() == [1]
    assert found.sequences()["sequence", "since_last", "overdue", "lapsed"].rows() == [
        ("loyal", 0, False, False),
        ("stopped", 49, True, True),
    ]


@pytest.mark.parametrize("limit", [{"max_period": "30d"}, {"max_std": "1.5d"}])
def test_three_orders_in_one_afternoon_are_no_habit(limit):
    orders = ((1, 20 + hour / 24, "tea") for hour in (13, 14, 16))
    data = dated((1, 0, "jam"), *orders, (1, 40, "jam"))
    assert not len(seqmine.periodic(data, min_sequences=1, **limit))


def test_a_weekly_habit_reads_seven_days_whatever_the_hours():
    hours = [9, 17, 17.5, 8, 20]
    orders = ((1, day + at / 24, "tea") for day, at in zip([0, 7, 7, 14, 21], hours, strict=True))
    found = seqmine.periodic(dated(*orders, (2, 28.9, "jam")), max_period="7d", min_sequences=1)
    assert (found[0]["avg_period"], found[0]["period_std"]) == (7, 0)
    listed = found.sequences()["occurrences", "usual_gap", "since_last", "overdue", "last"]
    assert listed.rows() == [(4, 7, 7, False, datetime(2024, 1, 22, 20))]


def test_dates_turn_at_the_logs_own_midnight():
    times = [f"2024-01-{day:02}T{hour}:00-08:00" for day in (1, 8, 15) for hour in (15, 17)]
    log = pl.DataFrame({"sequence": 1, "time": times, "item": "tea"})
    found = seqmine.periodic(log, max_period="7d", min_sequences=1)
    assert found.sequences()["occurrences", "usual_gap"].rows() == [(3, 7)]


def test_a_history_shorter_than_the_period_shows_no_habit():
    brief = [(who, day, "tea") for who in ("left", "lapsed") for day in range(4)]
    monthly = [("loyal", day, "tea") for day in (0, 25, 50)]
    data = dated(*brief, *monthly, ("lapsed", 50, "jam"))
    found = seqmine.periodic(data, max_period="30d", min_sequences=1)
    assert found.sequences()["sequence"].to_list() == ["loyal"]
    assert "1 of 3 sequences cannot show a habit" in " ".join(found.stats.notes)


def test_limits_that_are_not_whole_days_keep_the_time_of_day():
    beats = dated(*((1, minute / 1440, "beat") for minute in range(0, 120, 5)))
    found = seqmine.periodic(beats, max_period="6min", min_sequences=1)
    assert found[0]["avg_period"] * 1440 == pytest.approx(5)
    late = dated(*((1, day, "backup") for day in (0.1, 1.1, 2.9, 3.9)))
    assert not len(seqmine.periodic(late, max_period="25h", min_sequences=1))


def test_a_busy_day_does_not_shorten_utilitys_average_period():
    rush = ((who, 50 + who / 100, "easter egg") for who in range(40))
    data = dated(*rush, *((0, day + 0.4 * (day % 2), "bread") for day in range(100)))
    for limit in ({"max_avg_period": "7d"}, {"max_period": "1d"}):
        found = seqmine.utility(data, max_length=1, min_support=1, **limit)
        assert [(row["pattern"], row["max_period"]) for row in found] == [([["bread"]], 1)]
    assert seqmine.explain(data, "bread", max_period="1d").periods["period"].max() == 1


@pytest.mark.skipif(not JOURNEY, reason="SEQMINE_JOURNEY names no folder")
def test_the_household_that_stopped_buying_water_is_listed():
    lines, products = (
        pl.read_parquet(f"{JOURNEY}/{name}.parquet") for name in ("transactions", "products")
    )
    log = lines.join(products, "product_id").select(
        sequence="household_id", time="transaction_timestamp", item="product_category"
    )
    found = seqmine.periodic(log, max_period="60d", min_sequences=1, contains="WATER", max_length=1)
    listed = found.sequences().filter(sequence="1795")
    assert listed["occurrences", "overdue", "lapsed"].rows() == [(97, True, True)]


@pytest.mark.parametrize("calendar", [False, True])
def test_lapsed_habits_are_those_that_passed_until_their_last_occurrence(calendar):
    lapses = 0
    for rng in seeded():
        log, _ = random_log(rng, depth=0, events=45, widest=3)
        options = {"max_period": rng.choice([2, 3, 5]), "min_occurrences": 2}
        options |= some(rng, 0.4, min_support_ratio=["0.4"], min_utility_ratio=["0.2"])
        given = in_days(options, "max_period") if calendar else options
        found = seqmine.periodic(store_of(log, dated=calendar), min_sequences=1, top=1, **given)
        if not len(found):
            continue
        items, listed = found[0]["pattern"][0], found.sequences().filter("lapsed")
        assert listed["overdue"].all()
        for number, steps in enumerate(log, 1):
            held = [at for at, step in enumerate(steps) if set(items) <= step.items.keys()] or [-1]
            once = naive.regular_in(steps[: held[-1] + 1], items, calendar, options)
            if not once or naive.regular_in(steps, items, calendar, options):
                assert str(number) not in listed["sequence"]
                continue
            wait = steps[-1].time - steps[held[-1]].time if calendar else len(steps) - 1 - held[-1]
            if wait > options["max_period"]:
                assert str(number) in listed["sequence"]
                lapses += 1
    assert lapses > 5


@pytest.mark.parametrize(
    ("miner", "strategies"),
    [
        ("utility", ["SWU", "PEU", "LAS", "IPS", "MLPS", "length_bound"]),
        ("periodic", ["occurrences", "period", "utility_ratio"]),
    ],
)
def test_switching_pruning_off_changes_only_the_work(miner, strategies):
    mine, used = getattr(seqmine, miner), set()
    for rng in seeded():
        log, _ = random_log(rng, depth=0, events=10, negative=rng.random() < 0.5)
        options = item_options(rng) | {"max_period": rng.choice([2, 5]), "jobs": 1}
        if miner == "utility":
            options |= {"min_utility": rng.choice([25, 70])} | some(rng, 0.5, max_length=[3])
        else:
            options |= {"min_sequences": 1, "min_utility_ratio": Fraction(1, 3)}
        off = rng.sample(strategies, rng.randint(1, len(strategies)))
        usual, slow = (mine(store_of(log), without=some_off, **options) for some_off in ([], off))
        assert slow.to_dicts() == usual.to_dicts()
        assert not any(slow.stats.pruned[name] for name in off)
        used |= {name for name in off if usual.stats.pruned[name]}
    assert used == set(strategies)


def test_an_unknown_strategy_is_refused_with_the_known_ones():
    with refused("SWU, PEU, LAS, IPS, MLPS"):
        seqmine.utility([["a"]], without="TRSU")


@pytest.mark.parametrize("zero", [0, "0", "0%", 0.0])
def test_the_papers_baseline_of_no_least_sequences(zero):
    assert len(seqmine.periodic([["a"] * 3, ["b"]], min_sequences=zero)) == 1


def test_the_command_says_its_work():
    done = run(
        "utility",
        EXAMPLES / "sphuspm.csv",
        "--min-utility",
        "20",
        "--without",
        "las",
        "--stats",
        "-q",
    )
    assert re.search(r"Candidates: [\d,]+\. Pruned: .*LAS 0,.* Time: [\d.]+ s\.", done.err)


def test_limits_in_steps_ignore_the_times():
    for rng in seeded():
        log, depth = random_log(rng)
        limits = some(rng, 0.6, min_gap=[1, 2], max_gap=[2, 3], max_span=[2, 4])
        in_steps = {name: f"{count}steps" for name, count in limits.items()}
        found = seqmine.utility(store_of(log, depth), min_utility=15, **in_steps)
        numbered = [[step._replace(time=at) for at, step in enumerate(steps)] for steps in log]
        assert_same(found, naive.utility(numbered, min_utility=15, **limits))
