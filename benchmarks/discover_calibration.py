"""How often `discover` reports what is not there, and finds what is. It takes no timings."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import polars as pl

import seqmine
from benchmarks import bot_logs
from benchmarks.bench import Bench, Rows
from benchmarks.discover_logs import (
    CONTEXTS,
    LEVELS,
    TEAS,
    bursts,
    phases,
    shared_context,
    teas,
    trips,
    with_tree,
)
from tests.known_logs import clicks, hosts, shop

NULL_SEEDS, PLANTED_SEEDS = 200, 50
Path = list[str]


@lru_cache(maxsize=2)
def _plain(generator: Callable[..., Any], seed: int) -> pl.DataFrame:
    return generator(seed, paths=0)[0]


NULLS: dict[str, Callable[[int], pl.DataFrame | seqmine.Sequences]] = {
    "shop": lambda seed: bot_logs.generate_shop(seed)[0],
    "shop, with a hierarchy": lambda seed: with_tree(bot_logs.generate_shop(seed)[0]),
    "clicks": lambda seed: _plain(clicks, seed),
    "clicks, with a hierarchy": lambda seed: with_tree(_plain(clicks, seed)),
    "bursts": bursts,
    "phases": phases,
    "trips of two kinds": trips,
    **{f"items typical of {one}": partial(shared_context, context=one) for one in CONTEXTS},
    **bot_logs.NULL_LOGS,
    "shop with tastes": lambda seed: shop(seed, tastes=True)[0],
}
PLANTED: dict[str, Callable[[int], tuple[pl.DataFrame, list[Path]]]] = {
    "shop": lambda seed: bot_logs.generate_shop(seed, 9),
    "shop with a bot": bot_logs.generate_planted_bot_log,
    "clicks": clicks,
    "hosts": lambda seed: (hosts(seed), [["timeout", "ERROR"]]),
    "three hosts": lambda seed: (hosts(seed, n=3), [["timeout", "ERROR"]]),
    "any tea, then the pot": lambda seed: (teas(seed, TEAS), [["kind=tea", "pot"]]),
    "one tea, then the pot": lambda seed: (teas(seed, 1), [["tea0", "pot"]]),
    "the pot, then any tea": lambda seed: (teas(seed, TEAS, True), [["pot", "kind=tea"]]),
    "the pot, then one tea": lambda seed: (teas(seed, 1, True), [["pot", "tea0"]]),
}


def found_in(log: pl.DataFrame | seqmine.Sequences) -> seqmine.Patterns:
    if isinstance(log, seqmine.Sequences):
        return seqmine.discover(log, jobs=1)
    levels = [level for level in LEVELS if level in log.columns]
    return seqmine.discover(seqmine.read(log, hierarchy=levels or None), jobs=1)


def false_reports(name: str, seed: int) -> Counter[str]:
    found = found_in(NULLS[name](seed))
    in_order = found.filter(order="in order")
    return Counter(logs=1, with_any_row=len(found) > 0, with_a_row_in_order=len(in_order) > 0)


def recovery(name: str, seed: int) -> Counter[str]:
    log, paths = PLANTED[name](seed)
    found = found_in(log)["pattern"].to_list()
    whole = sum([[item] for item in path] in found for path in paths)
    return Counter(logs=1, planted=len(paths), whole=whole, stray_rows=len(found) - whole)


def discover_calibration(bench: Bench) -> Rows:
    for title, cases, measure, seeds in (
        ("discover: false reports", NULLS, false_reports, NULL_SEEDS),
        ("discover: planted paths", PLANTED, recovery, PLANTED_SEEDS),
    ):
        totals: dict[str, Counter[str]] = {name: Counter() for name in cases}
        for seed in range(1 if bench.quick else seeds):
            for name in cases:
                totals[name].update(measure(name, seed))
        yield from (
            (title, {"log": name} | {k: int(v) for k, v in total.items()})
            for name, total in totals.items()
        )
