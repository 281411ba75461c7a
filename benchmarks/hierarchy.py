"""`frequent` on SIGN under a made-up tree of three levels, with three members in each group."""

import statistics
import time

import polars as pl

import seqmine
from benchmarks.answers import compare, read_answer
from benchmarks.bench import Bench, Rows
from benchmarks.peers import write_tidy_copy
from benchmarks.process import SEQMINE, measure

_LEVELS = ("kind", "family")
# A group's number is its place in its level, plus this for each level up to it.
_LEVEL_STEP = 1000
_SUPPORTS = (560, 500)


def hierarchy(bench: Bench) -> Rows:
    source, tree, log, output = (
        bench.scratch / name for name in ("input.txt", "tree.txt", "log.parquet", "peer.txt")
    )
    write_tidy_copy(bench.data / "plain/SIGN.txt", source)
    seqmine.convert(source, log)
    events = pl.read_parquet(log).with_columns(
        (pl.col("item").cast(int) // 3**depth + _LEVEL_STEP * depth).alias(level)
        for depth, level in enumerate(_LEVELS, 1)
    )
    events.write_parquet(log)
    paths = events.select("item", *_LEVELS).unique().rows()
    links = {f"{path[at]} {path[at + 1]}\n" for path in paths for at in range(len(_LEVELS))}
    tree.write_text("".join(sorted(links)))
    flags = [word for level in _LEVELS for word in ("--hierarchy", level)]
    for support in _SUPPORTS[: 1 if bench.quick else None]:
        times = []
        for _ in range(bench.repeats + 1):
            start = time.perf_counter()
            found = seqmine.frequent(seqmine.read(log, hierarchy=_LEVELS), min_support=support)
            times.append(time.perf_counter() - start)
        warm = statistics.median(times[1:])
        command = [*SEQMINE, "frequent", log, *flags, "--min-support", str(support)]
        whole = measure([*command, "-o", bench.scratch / "found.parquet"]).seconds
        case = {"case": f"SIGN --min-support {support}"}
        own = {"patterns": len(found), "warm_2_s": warm, "command_s": whole}
        yield "hierarchy: seqmine", case | own
        texts = found.to_polars(text=True)["pattern"].str.replace_all(r"\w+=", "")
        ours = dict(zip(texts, found["support"], strict=True))
        for peer in (peer for peer in bench.peers if peer.suite == "hierarchy"):
            given = {"input": source, "tree": tree, "output": output, "min_support": support}
            runs = [peer.run(given) for _ in range(bench.repeats)]
            seconds = statistics.median(run.own_seconds or run.whole_seconds for run in runs)
            ratios = {
                "peer_own_s": seconds,
                "warm_2_x": seconds / warm,
                "command_x": statistics.median(run.whole_seconds for run in runs) / whole,
                "agrees": compare(ours, read_answer(output, "SUP")).agrees,
            }
            yield f"hierarchy: beside {peer.name}", case | ratios
