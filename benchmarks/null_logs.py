"""How often a whole run reports anything, on logs that hold a trap and nothing to find."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import polars as pl

import seqmine
from benchmarks.bench import Bench, Row, Rows
from seqmine.io.entities import get_entity_ids
from seqmine.miners.comparison.options import METHODS
from tests import known_logs

_RUNS, _ITEMS = 200, 20
# The share of sessions with the label B that get the page "banner", beyond the 5% that all do.
_BANNER_EFFECT = 0.05
# These err at nearly the rate allowed, so it takes more runs to tell.
_MORE_RUNS = {"outcome at random": 1000, "outcome at random, --first 5": 1000}


def shoppers(seed: int, count: int = 2000) -> pl.DataFrame:
    """Uneven histories that begin all through a year. Item 0 is in season in its last third.

    Each column after `item` depends on chance, length or the starting day, but on no item.
    """
    random = np.random.default_rng(seed)
    is_heavy, days = random.random(count) < 0.4, random.integers(360, size=count)
    lengths = 1 + (random.lognormal(1.5, 0.7, count) * (1 + is_heavy)).astype(np.int64)
    noise, owners = random.integers(6, size=count), np.repeat(np.arange(count), lengths)
    is_late = random.random(count) < 0.15 + 0.4 * (days > 235)
    in_season = (days[owners] > 235) & (random.random(len(owners)) < 0.2)
    columns = {
        "sequence": owners,
        "time": days[owners] * 10**6 + np.arange(len(owners)),
        "item": random.integers(_ITEMS, size=len(owners)) * ~in_season,
        "noise": noise[owners],
        "heavy": is_heavy[owners],
        "late": is_late[owners],
        "both": (is_heavy | is_late)[owners],
        "stated": pl.Series(noise[owners]).set(pl.Series(~is_heavy[owners]), None),
    }
    return pl.DataFrame(columns)


def _outcome(log: Callable[[int], pl.DataFrame], seed: int, **options: object) -> bool:
    return len(seqmine.significant(log(seed), jobs=1, **options)) > 0


def _streamed_outcome(seed: int) -> bool:
    log = known_logs.null_outcome(seed, n=3000)
    stream = seqmine.Stream(window=400, outcome="buy", first=5, jobs=1)
    return any(len(found) for found in stream.extend(log))


def _like_for_like(label: str, seed: int, count: int = 2000) -> bool:
    found = seqmine.significant(shoppers(seed, count), label=label, max_length=2, jobs=1)
    soundness = found.miner.soundness(found)
    return bool(soundness.sound.any() if soundness else len(found))


def _segments(by: str, seed: int) -> bool:
    return len(seqmine.segments(shoppers(seed), by=by, jobs=1)) > 0


def _read_user_sessions(seed: int, label_unit: str, effect: float = 0) -> seqmine.Sequences:
    log = known_logs.generate_user_sessions(seed, label_unit=label_unit, effect=effect)
    return seqmine.read(log, session_gap="30min", label="label", attributes="label")


def _predict_session_outcome(data: seqmine.Sequences) -> seqmine.Patterns:
    """Make each session one step, followed by "buy" if its label is B, and test that outcome."""
    assert data.label is not None
    sessions = np.split(data.item_names.gather(data.items).to_numpy(), data.offsets[1:-1])
    sequences = [
        [items.tolist(), *["buy"] * (label == "B")]
        for items, label in zip(sessions, data.label.texts(), strict=True)
    ]
    entity_ids = get_entity_ids(data)
    assert entity_ids is not None
    with_outcome = seqmine.read(sequences, entity=dict(enumerate(entity_ids.tolist(), 1)))
    return seqmine.significant(with_outcome, outcome="buy", first=1, jobs=1)


_SESSION_TESTS: dict[str, Callable[[seqmine.Sequences], seqmine.Patterns]] = {
    **{f"--method {name}": partial(seqmine.significant, method=name, jobs=1) for name in METHODS},
    "--strata length": partial(seqmine.significant, strata="length", jobs=1),
    "--outcome": _predict_session_outcome,
    "segments": partial(seqmine.segments, jobs=1),
}


def measure_user_sessions(run_count: int) -> Rows:
    """Yield each test's false reports and power on `generate_user_sessions`, by label unit."""
    rows: dict[str, Row] = {name: {"test": name} for name in _SESSION_TESTS}
    for effect, label_unit in product((0, _BANNER_EFFECT), ("user", "session")):
        report_counts = Counter[str]()
        for seed in range(run_count):
            data = _read_user_sessions(seed, label_unit, effect)
            for name, run_test in _SESSION_TESTS.items():
                patterns = run_test(data)["pattern"].to_list()
                report_counts[name] += [["banner"]] in patterns if effect else bool(patterns)
        column = f"{'power' if effect else 'false_reports'},_label_by_{label_unit}"
        for name, row in rows.items():
            row[column] = f"{100 * report_counts[name] / run_count:.1f}"
    for row in rows.values():
        yield f"calibration: percent of {run_count} logs of users' sessions", row


def _has_cohort_segments(seed: int, sequence_count: int = 2000) -> bool:
    log = known_logs.generate_cohorts(seed, sequence_count=sequence_count)
    return len(seqmine.segments(log, by="channel", jobs=1)) > 0


CASES: dict[str, Callable[[int], bool]] = {
    "outcome at random": partial(_outcome, known_logs.null_outcome, outcome="buy"),
    "outcome at random, --first 5": partial(
        _outcome, known_logs.null_outcome, outcome="buy", first=5
    ),
    "outcome at random, in a stream": _streamed_outcome,
    "outcome with late joiners": partial(
        _outcome, known_logs.late_joiners, outcome="churn", first="1d"
    ),
    "label that goes with length": partial(_like_for_like, "heavy"),
    "the same, with 10,000 sequences": partial(_like_for_like, "heavy", count=10_000),
    "label that goes with a season": partial(_like_for_like, "late"),
    "label that goes with both": partial(_like_for_like, "both"),
    "segments at random": partial(_segments, "noise"),
    "segments that go with length": partial(_segments, "heavy"),
    "segments known only for heavy buyers": partial(_segments, "stated"),
    "segments that go with the calendar": _has_cohort_segments,
    "the same, with 10,000 joiners": partial(_has_cohort_segments, sequence_count=10_000),
}


def null_logs(bench: Bench) -> Rows:
    for name, reports in CASES.items():
        runs = 1 if bench.quick else _MORE_RUNS.get(name, _RUNS)
        share = np.mean([reports(seed) for seed in range(runs)])
        row = {"log": name, "runs": runs, "false_reports": f"{100 * share:.1f}"}
        yield "calibration: percent of whole runs with a false report", row
    yield from measure_user_sessions(1 if bench.quick else _RUNS)
