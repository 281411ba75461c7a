"""How fast patterns are tested: in a stream of small windows, and many at once."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

import seqmine
from benchmarks.bench import Bench, Rows
from benchmarks.process import SEQMINE, flags, measure
from seqmine.core.store import Attribute, Sequences
from seqmine.statistics.methods import adjust_counts
from seqmine.statistics.tables import margins_of

# FSSPDS's a2a run. No sequence there has more than 14 items.
_A2A = {"window": 100, "min_support": "30%", "max_length": 100, "positive": "+1"}
_ITEMS = 100


def significance(bench: Bench) -> Rows:
    yield from _windows(bench)
    sequences = 2_000 if bench.quick else 100_000
    yield from _counts_alone(bench, sequences, candidates=sequences // 10)
    yield from _whole_miner(bench, sequences)


def _warm_seconds(bench: Bench, work: Callable[[], Any]) -> float:
    times = []
    for _ in range(1 + bench.repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _windows(bench: Bench) -> Rows:
    path = bench.data / "events/a2a.csv.gz"
    data = seqmine.read(path, label="label")
    items = data.item_names.gather(data.items).to_list()
    lists = [items[start:end] for start, end in pairwise(data.offsets.tolist())]
    labels = [data.label.values[code] for code in data.label.codes]
    output, state = bench.scratch / "windows.csv", bench.scratch / "state.json"

    def pushed(options: dict[str, Any]) -> None:
        stream = seqmine.Stream(**options)
        for sequence, label in zip(lists, labels, strict=True):
            stream.push(sequence, label)

    def command(*more: Any) -> Callable[[dict[str, Any]], None]:
        def run(options: dict[str, Any]) -> None:
            state.unlink(missing_ok=True)
            measure([*SEQMINE, "stream", path, "--label", "label", *flags(options), *more])

        return run

    cases = [
        ("Stream.push", 100, pushed),
        ("Stream.push", 1, pushed),
        ("whole command, to CSV", 1, command("-o", output)),
        (
            "whole command, to CSV with --state",
            1,
            command("-o", output, "--state", state, "--flush"),
        ),
    ]
    for case, step, run in cases[: 1 if bench.quick else None]:
        windows = (len(data) - _A2A["window"]) // step + 1
        seconds = _warm_seconds(bench, partial(run, _A2A | {"step": step, "horizon": windows}))
        row = {"case": case, "step": step, "windows": windows, "time_s": seconds}
        row["windows_a_second"] = round(windows / seconds)
        yield "significance: a2a in windows of 100, at 30% and any length", row


def _counts_alone(bench: Bench, sequences: int, candidates: int) -> Rows:
    """Every candidate has a support of its own, which is the most work."""
    random, positives = np.random.default_rng(0), sequences // 2
    supports = random.choice(sequences - 1, candidates, replace=False) + 1
    hits = random.hypergeometric(positives, sequences - positives, supports)
    margins = margins_of(sequences, positives)
    for method in ("exact", "fsspds", "tarone", "strict"):
        work = partial(adjust_counts, method, margins, supports, hits, 0.05, 20.0)
        row = {"method": method, "time_s": _warm_seconds(bench, work)}
        yield f"significance: testing {candidates:,} candidates over {sequences:,} sequences", row


def _whole_miner(bench: Bench, sequences: int) -> Rows:
    random = np.random.default_rng(0)
    lengths = random.integers(30, 50, sequences)
    data = Sequences(
        offsets=np.append(0, np.cumsum(lengths)),
        items=random.integers(_ITEMS, size=lengths.sum()),
        scopes=np.ones(lengths.sum()),
        item_names=pl.Series([f"{item:02}" for item in range(_ITEMS)]),
    )
    cases = [
        ("default", 0.5, {}),
        ("default, with beyond_length", lengths / 80, {}),
        ("westfall-young", 0.5, {"method": "westfall-young"}),
    ]
    for case, chance, options in cases:
        label = Attribute("label", (random.random(sequences) < chance).astype(np.int32), ("a", "b"))
        work = partial(seqmine.significant, replace(data, label=label), max_length=2, **options)
        row = {"case": case, "candidates": work().stats.thresholds["patterns_tested"]}
        row["time_s"] = _warm_seconds(bench, work)
        yield f"significance: search and test, on {sequences:,} sequences of about 40 items", row
