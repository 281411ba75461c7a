"""How long the command takes to start, and to compile on its first run."""

import shlex
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import Bench, Row, Rows
from benchmarks.process import SEQMINE, measure

_EXAMPLES = Path(__file__).parent.parent / "tests" / "examples"
_RUNS = ("first", "later")


def _tiny_runs(scratch: Path) -> list[list[str | Path]]:
    shop = scratch / "shop.csv"
    measure([*SEQMINE, "generate", "shop", "--sequences", "100", "-o", shop])
    return [
        ["frequent", shop],
        ["utility", shop],
        ["periodic", shop],
        ["weighted", _EXAMPLES / "wspan.csv", "--weights", _EXAMPLES / "wspan-range1.csv"],
        ["segments", shop, "--by", "region"],
        ["significant", shop, "--label", "churned"],
        ["stream", shop, "--label", "churned", "--window", "50"],
        ["rules", shop],
        ["explain", shop, "Milk -> Bread"],
        ["info", shop],
    ]


def startup(bench: Bench) -> Rows:
    """A peer here is a command that starts a Python in which `seqmine` is another version."""
    helps: list[list[str | Path]] = [["--help"]]
    peers = [peer for peer in bench.peers if peer.suite == "startup"]
    programs = [SEQMINE, *([*shlex.split(peer.template), "-m", "seqmine"] for peer in peers)]
    for arguments in (helps + _tiny_runs(bench.scratch))[: 2 if bench.quick else None]:
        # The programs take turns, so that a slow spell of the machine falls on all of them.
        turns = [
            [_first_and_later([*program, *arguments], bench) for program in programs]
            for _ in range(bench.repeats)
        ]
        ours, *others = (_medians(runs) for runs in zip(*turns, strict=True))
        yield "startup: tiny inputs", {"case": arguments[0], **ours}
        for peer, theirs in zip(peers, others, strict=True):
            ratios = {f"{run}_x": theirs[f"{run}_s"] / ours[f"{run}_s"] for run in _RUNS}
            yield f"startup: beside {peer.name}", {"case": arguments[0], **ratios}


def _first_and_later(command: list[str | Path], bench: Bench) -> Row:
    cache = {"SEQMINE_CACHE_DIR": tempfile.mkdtemp(dir=bench.scratch)}
    first, later = (measure(command, environment=cache) for _ in _RUNS)
    return {"first_s": first.seconds, "later_s": later.seconds, "peak_mb": later.peak_mb}


def _medians(runs: Sequence[Row]) -> Row:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}
