"""Time seqmine, alone and beside other miners, and write results.json and results.md."""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Row, Rows
from benchmarks.calibration import calibration
from benchmarks.cases import CASES
from benchmarks.dense import defaults, release
from benchmarks.discover import discover
from benchmarks.discover_calibration import discover_calibration
from benchmarks.feed import feed
from benchmarks.hierarchy import hierarchy
from benchmarks.parallel import cluster, threads
from benchmarks.partitions import partitions, partitions_on_cluster
from benchmarks.peers import Peer
from benchmarks.process import BenchmarkError
from benchmarks.pruning import pruning
from benchmarks.rules_calibration import calibrate_rules
from benchmarks.scale import scale
from benchmarks.significance import significance
from benchmarks.sphuspm import sphuspm
from benchmarks.startup import startup
from benchmarks.tables import markdown
from benchmarks.versus import versus

SUITES: dict[str, Callable[[Bench], Rows]] = {
    **{suite: partial(versus, suite) for suite in CASES},
    "release": release,
    "defaults": defaults,
    "hierarchy": hierarchy,
    "startup": startup,
    "scale": scale,
    "threads": threads,
    "cluster": cluster,
    "partitions": partitions,
    "partitions-cluster": partitions_on_cluster,
    "sphuspm": sphuspm,
    "pruning": pruning,
    "significance": significance,
    "feed": feed,
    "calibration": calibration,
    "discover": discover,
    "discover-calibration": discover_calibration,
    "rules-calibration": calibrate_rules,
}


def main(words: list[str]) -> int:
    """Returns 1 if a run failed or a peer's answer differed."""
    arguments = _parse(words)
    saved = arguments.out / "results.json"
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = json.loads(saved.read_text()) if saved.exists() else {}
    peers = tuple(Peer(*peer) for peer in arguments.peer)
    for suite in arguments.suites:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(arguments.data, Path(scratch), peers, arguments.repeats, arguments.quick)
            results[suite] = _run(suite, bench)
        saved.write_text(json.dumps(results, indent=1))
        saved.with_suffix(".md").write_text(markdown(results))
    fresh = {suite: results[suite] for suite in arguments.suites}
    print(markdown(fresh))
    return int(any(map(_failed, fresh.values())))


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--data", type=Path, required=True, help="the folder with plain/, utility/ and events/")
    add("--out", type=Path, required=True, help="the folder for the results")
    add(
        "--peer",
        nargs=3,
        action="append",
        default=[],
        metavar=("SUITE", "NAME", "COMMAND"),
        help="an outside miner; see benchmarks/README.md",
    )
    add("--repeats", type=int, default=3, help="runs behind each median (default: 3)")
    add("--quick", action="store_true", help="few and small cases, to check the set-up")
    arguments = parser.parse_intermixed_args(words)
    arguments.suites = arguments.suites or list(SUITES)
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"there is no suite {min(unknown)}; choose from {', '.join(SUITES)}")
    if unknown := {suite for suite, _, _ in arguments.peer} - SUITES.keys():
        parser.error(f"--peer takes one of {', '.join(SUITES)}, not {min(unknown)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def _run(suite: str, bench: Bench) -> dict[str, Any]:
    """A failure ends its own suite only, and the rows before it are kept."""
    tables: dict[str, list[Row]] = {}
    error = None
    try:
        for title, row in SUITES[suite](bench):
            print(f"{title}: {next(iter(row.values()))}", file=sys.stderr)
            tables.setdefault(title, []).append(row)
    except BenchmarkError as failure:
        error = str(failure)
    return {"machine": _machine(), "tables": tables, "error": error}


def _failed(suite: dict[str, Any]) -> bool:
    rows = [row for table in suite["tables"].values() for row in table]
    return bool(suite["error"]) or any(row.get("agrees") is False for row in rows)


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    versions = ", ".join(f"{name} {version(name)}" for name in ("seqmine", "numba", "polars"))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, {versions}"
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
