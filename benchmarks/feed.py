"""A stream of interleaved events: its speed, and whether its memory grows with the feed."""

import numpy as np
import polars as pl

from benchmarks.bench import Bench, Rows
from benchmarks.process import SEQMINE, flags, measure

_EVENTS_IN_A_SESSION = 8
_OPTIONS = {"label": "label", "positive": "yes", "session_gap": 1800, "scope": "window"}


def feed(bench: Bench) -> Rows:
    log, state = bench.scratch / "feed.csv", bench.scratch / "feed.json"
    for sessions in [1_000] if bench.quick else [12_500, 125_000]:
        _events(sessions).write_csv(log)
        options = flags(_OPTIONS | {"window": min(sessions, 2_500)})
        for more in ([], ["--state", state, "--flush"]):
            state.unlink(missing_ok=True)
            output = ["-o", bench.scratch / "findings.csv"]
            run = measure([*SEQMINE, "stream", log, *options, *output, *more])
            row = {"events": sessions * _EVENTS_IN_A_SESSION, "state": "yes" if more else "no"}
            row |= {"time_s": run.seconds, "peak_mb": run.peak_mb}
            yield "feed: about 1,600 sessions open at once, in windows of 2,500", row


def _events(sessions: int) -> pl.DataFrame:
    """A session begins every two seconds, and lasts up to 25 minutes."""
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(sessions), _EVENTS_IN_A_SESSION)
    columns = {
        "sequence": owners,
        "time": 2 * owners + rng.integers(1500, size=len(owners)),
        "item": rng.integers(30, size=len(owners)),
        "label": rng.choice(["yes", "no"], sessions)[owners],
    }
    return pl.DataFrame(columns).sort("time")
