"""How often default `rules` reports what is not there, and finds what is. It takes no timings."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import polars as pl

import seqmine
from benchmarks import bot_logs
from benchmarks.bench import Bench, Rows
from tests.known_logs import clicks, generate_news, hosts

NULL_SEED_COUNT, PLANTED_SEED_COUNT = 100, 20
Paths = list[list[str]]


def generate_planted_news(seed: int) -> tuple[pl.DataFrame, Paths]:
    """Half of the reads of one article lead to another that was published a day before."""
    log = generate_news(seed)
    follow_ups = log.filter(item="i200")[::2].with_columns(
        item=pl.lit("i196"), time=pl.col("time") + pl.duration(seconds=30)
    )
    return pl.concat([log, follow_ups]), [["i200", "i196"]]


# Each log has a value for `max_gap` too.
NULL_LOGS: dict[str, tuple[Callable[[int], seqmine.Sequences], str]] = {
    "shop": (lambda seed: seqmine.read(bot_logs.generate_shop(seed)[0]), "30d"),
    "clicks": (lambda seed: seqmine.read(clicks(seed, paths=0)[0]), "2steps"),
    **{name: (read_log, "30d") for name, read_log in bot_logs.NULL_LOGS.items()},
}
PLANTED_LOGS: dict[str, tuple[Callable[[int], tuple[pl.DataFrame, Paths]], str]] = {
    "shop": (lambda seed: bot_logs.generate_shop(seed, 9), "90d"),
    "shop with a bot": (bot_logs.generate_planted_bot_log, "90d"),
    "news": (generate_planted_news, "1h"),
    "hosts": (lambda seed: (hosts(seed), [["timeout", "ERROR"]]), "1step"),
}


def count_false_reports(name: str, seed: int) -> Counter[str]:
    read_log, max_gap = NULL_LOGS[name]
    data = read_log(seed)
    return Counter(
        logs=1,
        with_any_row=int(len(seqmine.rules(data, jobs=1)) > 0),
        with_max_gap=int(len(seqmine.rules(data, max_gap=max_gap, jobs=1)) > 0),
    )


def count_found_links(name: str, seed: int) -> Counter[str]:
    """Count the planted pairs of adjacent items that are the last two items of some rule."""
    generate_log, max_gap = PLANTED_LOGS[name]
    log, paths = generate_log(seed)
    data, links = seqmine.read(log), {link for path in paths for link in pairwise(path)}
    counts = Counter(planted=len(links))
    for column, limit in (("found", None), ("with_max_gap", max_gap)):
        patterns = seqmine.rules(data, max_gap=limit, jobs=1)["pattern"].to_list()
        counts[column] = len(links & {(pattern[-2][-1], pattern[-1][0]) for pattern in patterns})
    return counts


def calibrate_rules(bench: Bench) -> Rows:
    for title, names, measure, seed_count in (
        ("rules: false reports", NULL_LOGS, count_false_reports, NULL_SEED_COUNT),
        ("rules: planted links", PLANTED_LOGS, count_found_links, PLANTED_SEED_COUNT),
    ):
        totals: dict[str, Counter[str]] = {name: Counter() for name in names}
        for seed in range(1 if bench.quick else seed_count):
            for name in names:
                totals[name].update(measure(name, seed))
        yield from ((title, {"log": name, **total}) for name, total in totals.items())
