"""Long, dense histories: searches beside an earlier release, and every run with no threshold."""

import statistics
from pathlib import Path

import polars as pl

from benchmarks.bench import Bench, Rows
from benchmarks.cases import CASES, Case
from benchmarks.process import SEQMINE, in_worker, measure
from tests.known_logs import grocery

_THREE_ITEMS = {"max_length": 3}
_DENSE = [
    Case("frequent", "categories.parquet", {"min_support": 618} | _THREE_ITEMS),
    Case("frequent", "categories.parquet", {"min_support": "10%", "max_gap": "7d"} | _THREE_ITEMS),
]


def release(bench: Bench) -> Rows:
    """A peer here is a command that starts a Python in which `seqmine` is another version."""
    _write_journey(bench)
    groups = {"dense": _DENSE} | CASES
    for group, cases in groups.items():
        for case in cases[-1:] if bench.quick else cases:
            path = (bench.scratch if group == "dense" else bench.data) / case.file
            options = case.options | ({"max_length": 2} if bench.quick else {})
            task = {"miner": case.miner, "path": path, "options": options, "repeats": bench.repeats}
            ours = in_worker("stages_warm", **task)
            row = {
                "case": case.name,
                **{name: ours[name] for name in ("patterns", "read_s", "mine_s")},
            }
            yield f"release: {group}", row
            for peer in (peer for peer in bench.peers if peer.suite == "release"):
                theirs = in_worker("stages_warm", peer.template, **task)
                ratios = {
                    "case": case.name,
                    "peer_own_s": theirs["read_s"] + theirs["mine_s"],
                    "warm_2_x": (theirs["read_s"] + theirs["mine_s"])
                    / (ours["read_s"] + ours["mine_s"]),
                    "mining_x": theirs["mine_s"] / ours["mine_s"],
                    "agrees": all(ours[name] == theirs[name] for name in ("patterns", "supports")),
                }
                yield f"release: {group}, beside {peer.name}", ratios


def defaults(bench: Bench) -> Rows:
    _write_journey(bench)
    grocery(0, n=100 if bench.quick else 2000).write_parquet(bench.scratch / "grocery.parquet")
    logs = {"grocery": "region", "categories": "age", "products": "age"}
    for name, attribute in list(logs.items())[: 1 if bench.quick else None]:
        log, weights = bench.scratch / f"{name}.parquet", bench.scratch / "weights.csv"
        prices = pl.read_parquet(log).group_by("item").agg(weight=pl.col("utility").mean().round(2))
        prices.drop_nulls().write_csv(weights)
        output = bench.scratch / "found.jsonl"
        runs = {
            **{miner: [] for miner in ("frequent", "rules", "utility", "periodic", "discover")},
            "weighted": ["--weights", weights],
            "segments": ["--by", attribute],
            "significant": ["--label", "label"],
        }
        info = _median_seconds(["info", log], bench)
        yield f"defaults: {name}", {"case": "info", "command_s": info, "times_info": 1.0}
        for miner, flags in runs.items():
            seconds = _median_seconds([miner, log, *flags, "-o", output], bench)
            row = {"case": miner, "command_s": seconds, "times_info": seconds / info}
            yield f"defaults: {name}", row


def _median_seconds(words: list[str | Path], bench: Bench) -> float:
    """After one run that may compile. A partial answer fails, by its exit status."""
    times = [measure([*SEQMINE, *words]).seconds for _ in range(bench.repeats + 1)]
    return statistics.median(times[1:])


def _write_journey(bench: Bench) -> None:
    """Complete Journey by category and by product. The label is whether a coupon was redeemed."""

    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(bench.data / "complete-journey" / f"{name}.parquet")

    lines = table("transactions").join(table("products"), "product_id", "left")
    lines = lines.join(table("demographics"), "household_id", "left")
    redeemers = table("coupon_redemptions")["household_id"].implode()
    for name, item in {"categories": "product_category", "products": "product_id"}.items():
        log = lines.select(
            sequence="household_id",
            time=pl.col("transaction_timestamp").dt.date(),
            item=item,
            utility="sales_value",
            age=pl.col("age").cast(pl.String),
            label=pl.col("household_id").is_in(redeemers),
        )
        log.drop_nulls("item").write_parquet(bench.scratch / f"{name}.parquet")
