"""How time and memory grow with the data, and what a runaway search does."""

from typing import Any

from benchmarks.bench import Bench, Row, Rows
from benchmarks.cases import RETAIL, RETAIL_COLUMNS
from benchmarks.process import SEQMINE, in_worker, measure

# The last is 50 million events.
_VISITORS = (100_000, 1_000_000, 3_000_000, 7_000_000)
# ExtSeq-MIDim's scale-up uses 25%. At 2% the search has real work to do.
_SUPPORTS = ("25%", "2%")
_RETAIL_COPIES = (1, 2, 5, 10)
_STOPPED_EARLY = 3


def scale(bench: Bench) -> Rows:
    yield from _web(bench)
    yield from _retail(bench)
    yield from _runaway(bench)


def _web(bench: Bench) -> Rows:
    path = bench.scratch / "web.parquet"
    settings = [{"min_support": support} for support in _SUPPORTS]
    for sequences in (10_000, 20_000) if bench.quick else _VISITORS:
        in_worker("write_web", path=path, sequences=sequences)
        stages = in_worker("web_stages", path=path, settings=settings)
        for support, mined in zip(_SUPPORTS, stages["mined"], strict=True):
            yield f"scale: segments at {support} on a Parquet web log", _row(stages, mined)


def _retail(bench: Bench) -> Rows:
    source, path = bench.data / RETAIL, bench.scratch / "retail.csv"
    for copies in _RETAIL_COPIES[: 1 if bench.quick else None]:
        in_worker("write_copies", source=source, path=path, copies=copies, key="CustomerID")
        stages = in_worker(
            "stages", miner="utility", path=path, reading=RETAIL_COLUMNS, settings=[{}]
        )
        row = {"copies": copies, **_row(stages, stages["mined"][0])}
        yield "scale: utility's default run on copies of Online Retail", row


def _row(stages: dict[str, Any], mined: dict[str, Any]) -> Row:
    return {
        **{name: stages[name] for name in ("sequences", "events", "read_s")},
        **mined,
        "event_ns": (stages["read_s"] + mined["mine_s"]) * 1e9 / stages["events"],
        "event_bytes": stages["store_bytes"] / stages["events"],
        "peak_mb": stages["peak_mb"],
    }


def _runaway(bench: Bench) -> Rows:
    path, output = bench.scratch / "runaway.txt", bench.scratch / "runaway.parquet"
    path.write_text(("".join(f"{item} -1 " for item in range(1, 31)) + "-2\n") * 2)
    limit = ["--max-patterns", "100000"] if bench.quick else []
    command = [*SEQMINE, "frequent", str(path), "--min-support", "2", "-o", str(output)]
    measure([*command, "--max-patterns", "10"], allowed=[_STOPPED_EARLY])  # fills the compile cache
    measure([*command, "--closed"])
    for extra, status in ((limit, _STOPPED_EARLY), (["--closed"], 0)):
        run = measure([*command, *extra], allowed=[status], cap_bytes=4 * 10**9)
        row = {
            "case": " ".join(["--min-support 2", *extra]),
            "status": run.status,
            "command_s": run.seconds,
            "peak_mb": run.peak_mb,
        }
        yield "scale: 2^30 patterns under a 4 GB cap", row
