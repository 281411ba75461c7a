"""Logs beyond memory: time and peak memory under a cap, and on a cluster that loses a worker."""

import os
import resource
import signal
import sys
import time
from pathlib import Path
from typing import Any

import polars as pl

import seqmine
from benchmarks.bench import Bench, Row, Rows
from benchmarks.process import SEQMINE, flags, measure
from seqmine.core.progress import watching

_CAP = 3 * 10**9
_SIZES, _QUICK_SIZES = (20_000_000, 200_000_000), (200_000, 2_000_000)
_RUNS = {
    "frequent": {"min_support": "1%"},
    "utility": {"utility": "value", "min_support": 1, "top": 50},
}


def partitions(bench: Bench) -> Rows:
    small, large = _QUICK_SIZES if bench.quick else _SIZES
    for miner, options in _RUNS.items():
        _command(bench, miner, options | {"partitions": 2}, _QUICK_SIZES[0], 0)  # to compile
        whole, expected = _command(bench, miner, options, small, 0)
        title = " ".join(["partitions:", miner, *flags(options)])
        yield title, {"case": "in memory", **whole, "per_event": "1.0x", "agrees": None}
        for events in (small, large):
            forced = {"partitions": 4} if bench.quick else {}
            row, found = _command(bench, miner, options | forced, events, _CAP)
            row["per_event"] = f"{row['event_ns'] / whole['event_ns']:.1f}x"
            row["agrees"] = found.equals(expected) if events == small else None
            yield title, {"case": "under a 3 GB cap", **row}


def partitions_on_cluster(bench: Bench) -> Rows:
    import distributed

    events = _QUICK_SIZES[1] if bench.quick else _SIZES[0]
    log, title = _log(bench, events), f"partitions-cluster: {events:,} events at a support of 1%"
    whole, expected = _command(bench, "frequent", _RUNS["frequent"], events, 0)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        seqmine.frequent(
            _log(bench, _QUICK_SIZES[0]), min_support="1%", partitions=4, client=client
        )
        for case, victims in (("two workers", 0), ("one is killed", 1)):
            row, found = _on_workers(client, log, victims)
            yield (
                title,
                {"case": case, **row, "agrees": found["support"].equals(expected["support"])},
            )
    yield title, {"case": "in memory", "time_s": whole["command_s"], "peak_mb": whole["peak_mb"]}
    for peer in (peer for peer in bench.peers if peer.suite == "partitions-cluster"):
        output = bench.scratch / "peer.txt"
        least = -(-round(expected["support"][0] / expected["share"][0]) // 100)
        run = peer.run({"input": log, "output": output, "min_support": least})
        supports = [int(line.rpartition("#SUP:")[2]) for line in output.read_text().splitlines()]
        row = {"case": peer.name, "time_s": run.own_seconds or run.whole_seconds}
        yield title, row | {"agrees": sorted(supports) == sorted(expected["support"])}


def _log(bench: Bench, events: int) -> Path:
    folder = Path(os.environ.get("SEQMINE_BENCH_LOGS", bench.scratch)) / str(events)
    if not folder.exists():
        measure([sys.executable, Path(__file__).with_name("daily_log.py"), folder, events])
    return folder


def _command(
    bench: Bench, miner: str, options: dict[str, Any], events: int, cap: int
) -> tuple[Row, pl.DataFrame]:
    output = bench.scratch / "found.parquet"
    run = measure(
        [*SEQMINE, miner, _log(bench, events), *flags(options), "-o", output], cap_bytes=cap
    )
    found = pl.read_parquet(output)
    row = {"events": events, "patterns": len(found), "command_s": run.seconds}
    return row | {"event_ns": run.seconds * 1e9 / events, "peak_mb": run.peak_mb}, found


def _on_workers(client: Any, log: Path, victims: int) -> tuple[Row, pl.DataFrame]:
    """`peak_mb` is the larger worker's. The scheduler runs in this process."""
    doomed = list(client.run(os.getpid).values())[:victims]

    def kill_midway(stage: str, share: float) -> None:
        if doomed and stage.startswith("Pass 1") and share > 0.2:
            os.kill(doomed.pop(), signal.SIGKILL)

    started, cpu = time.perf_counter(), time.process_time()
    with watching(kill_midway):
        data = seqmine.read(log, client=client, partitions=10)
        found = seqmine.frequent(data, **_RUNS["frequent"])
    row = {"time_s": time.perf_counter() - started, "coordinating_s": time.process_time() - cpu}
    sizes = client.nbytes([future.key for future in data.shelf.futures], summary=False)
    held = [sum(sizes.get(key, 0) for key in keys) for keys in client.has_what().values()]
    peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values()
    row["peak_mb"] = max(peaks) * (1 if sys.platform == "darwin" else 1024) / 1e6
    row["event_bytes"] = sum(sizes.values()) / data.event_count
    row["largest_share"] = f"{max(held) / sum(sizes.values()):.0%}"
    return row | {"killed": victims - len(doomed)}, found.to_polars()
