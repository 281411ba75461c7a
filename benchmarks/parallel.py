"""What a second core gains on long searches, and how a search divides on a Dask cluster."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import seqmine
from benchmarks.bench import Bench, Rows
from benchmarks.cases import RETAIL, RETAIL_COLUMNS
from benchmarks.process import flags
from seqmine.synthetic.planted import web_columns

_LONG_SEARCHES: list[tuple[str, str, dict[str, Any]]] = [
    ("utility", "utility/SIGN.txt", {"min_utility": 7611}),
    ("utility", RETAIL, {"min_support": 44, "top": 50}),
    ("frequent", "plain/FIFA.dat", {"min_support": 2400}),
    ("frequent", "plain/SIGN.txt", {"min_support": 28}),
    ("frequent", "plain/BIKE.txt", {"min_support": 3}),
    ("frequent", RETAIL, {"min_support": 44}),
    ("frequent", RETAIL, {"min_support": 44, "closed": True}),
    ("rules", RETAIL, {"min_support": 40}),
    ("segments", "web", {"min_support": "2%"}),
]
_CLUSTER_SEARCHES: list[tuple[str, str, dict[str, Any]]] = [
    ("utility", "utility/SIGN.txt", {"min_utility": 5000}),
    ("frequent", "plain/FIFA.dat", {"min_support": 1700}),
    ("frequent", RETAIL, {"min_support": 32}),
]


def threads(bench: Bench) -> Rows:
    for name, mine in _prepared(_LONG_SEARCHES, bench):
        patterns = len(mine())
        one, two = (
            statistics.median(mine(jobs=jobs).stats.seconds for _ in range(bench.repeats))
            for jobs in (1, 2)
        )
        row = {"case": name, "patterns": patterns, "warm_1_s": one, "warm_2_s": two}
        yield "threads: mining and building the result", row | {"two_jobs_x": one / two}


def cluster(bench: Bench) -> Rows:
    import distributed

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        for name, mine in _prepared(_CLUSTER_SEARCHES, bench):
            mine(client=client, max_length=1)
            local = mine(jobs=2)
            with distributed.get_task_stream(client) as stream:
                started = time.process_time()
                found = mine(client=client)
                # The scheduler runs in this process, so this covers its work too.
                coordinating = time.process_time() - started
            spans = (span for task in stream.data for span in task["startstops"])
            slices = [one["stop"] - one["start"] for one in spans if one["action"] == "compute"]
            row = {
                "case": name,
                "warm_2_s": local.stats.seconds,
                "cluster_s": found.stats.seconds,
                "agrees": found.to_polars().equals(local.to_polars()),
                "tasks": len(slices),
                "median_task_s": statistics.median(slices),
                "longest_task_s": max(slices),
                "all_tasks_s": sum(slices),
                "coordinating_s": coordinating,
            }
            yield "cluster: two worker processes on one machine", row


def _prepared(searches: list[tuple[str, str, dict[str, Any]]], bench: Bench) -> Iterator[Any]:
    for miner, file, options in searches[: 1 if bench.quick else None]:
        if file == "web":
            data = seqmine.read(seqmine.generate("web", sequences=1_000_000), **web_columns())
        else:
            data = seqmine.read(bench.data / file, **(RETAIL_COLUMNS if file == RETAIL else {}))
        name = " ".join([miner, file.rpartition("/")[2].partition(".")[0], *flags(options)])
        yield name, partial(getattr(seqmine, miner), data, **options)
