"""`discover` as a whole command: beside a peer, beside `info`, and on ten times the events."""

import statistics
from pathlib import Path

import polars as pl

import seqmine
from benchmarks.bench import Bench, Row, Rows
from benchmarks.cases import RETAIL, RETAIL_COLUMNS
from benchmarks.process import SEQMINE, in_worker, measure

_RETAIL = ("--sequence", "CustomerID", "--time", "InvoiceDate", "--item", "Description")
_JOURNEY = (
    *("--sequence", "household_id", "--time", "transaction_timestamp"),
    *("--time-unit", "day", "--item", "product_id"),
)
_LEVELS = ("product_type", "product_category", "department")
_GROWTH, _CUSTOMERS = (1, 3, 10), 50_000


def discover(bench: Bench) -> Rows:
    yield from _abstracts(bench)
    logs = {"Online Retail": [bench.data / RETAIL, *_RETAIL, "--time-unit", "day"]}
    if (journey := bench.data / "complete-journey").is_dir() and not bench.quick:
        by_product = [journey / "transactions.parquet", *_JOURNEY]
        tree = [word for level in _LEVELS for word in ("--hierarchy", level)]
        logs["Complete Journey by product"] = by_product
        logs["with its hierarchy"] = [*by_product, "--join", journey / "products.parquet", *tree]
    for name, words in logs.items():
        info = statistics.median(measure([*SEQMINE, "info", *words]).seconds for _ in range(3))
        own = _whole(bench, words)
        beside = {"info_s": info, "times_info": own["command_s"] / info}
        yield "discover: beside info", {"case": name} | own | beside
    yield from _growth(bench)


def _whole(bench: Bench, words: list[str | Path]) -> Row:
    output = bench.scratch / "found.parquet"
    command = [*SEQMINE, "discover", *words, "-o", output]
    runs = [measure(command) for _ in range(bench.repeats)]
    return {
        "findings": len(pl.read_parquet(output)),
        "command_s": statistics.median(run.seconds for run in runs),
        "peak_mb": max(run.peak_mb for run in runs),
    }


def _abstracts(bench: Bench) -> Rows:
    source, coded = bench.data / "plain/jmlr.txt.gz", bench.scratch / "jmlr.spmf"
    data = seqmine.read(source)
    seqmine.discover(data)  # which fills the compile cache
    own = _whole(bench, [source])
    yield "discover: JMLR abstracts", own
    texts = (data[row].items + 1 for row in range(len(data)))
    coded.write_text("".join(" -1 ".join([*map(str, text), "-2\n"]) for text in texts))
    for peer in (peer for peer in bench.peers if peer.suite == "discover"):
        given = {"input": coded, "output": bench.scratch / "peer.txt"}
        seconds = statistics.median(peer.run(given).whole_seconds for _ in range(bench.repeats))
        row = {
            "findings": len(given["output"].read_text().splitlines()),
            "peer_whole_s": seconds,
            "command_x": seconds / own["command_s"],
        }
        yield f"discover: JMLR beside {peer.name}", row


def _growth(bench: Bench) -> Rows:
    """Copies make every coincidence a finding, so there the answer grows faster than the log."""
    source, shop, retail = (
        bench.data / RETAIL,
        bench.scratch / "shop.parquet",
        bench.scratch / "retail.csv",
    )
    for times in _GROWTH[: 1 if bench.quick else None]:
        seqmine.generate("shop", sequences=_CUSTOMERS * times).write_parquet(shop)
        yield "discover: growth of the generated shop", _stages(shop, {})
        in_worker("write_copies", source=source, path=retail, copies=times, key="CustomerID")
        yield "discover: copies of Online Retail", _stages(retail, RETAIL_COLUMNS)


def _stages(path: Path, reading: Row) -> Row:
    stages = in_worker("stages", miner="discover", path=path, reading=reading, settings=[{}])
    events, mined = stages["events"], stages["mined"][0]
    return {
        "events": events,
        **mined,
        "event_ns": mined["mine_s"] * 1e9 / events,
        "peak_mb": stages["peak_mb"],
    }
