"""False reports and power of `stream` on interleaved sessions, of which each user has several."""

import numpy as np
import polars as pl

import seqmine
from benchmarks.bench import Bench, Rows
from tests.known_logs import generate_user_sessions

_WINDOW, _STEP, _NULL_STREAM_COUNT, _PLANTED_STREAM_COUNT = 1500, 750, 200, 50
_PLANTED_EFFECT = 0.1


def find_stream_patterns(seed: int, label_unit: str, effect: float = 0.0) -> set[str]:
    """The patterns that any window reports. The windows of one log share all of alpha."""
    log = generate_user_sessions(seed, label_unit=label_unit, effect=effect).sort("time")
    session_count = log.select("sequence", pl.col("time").dt.date()).n_unique()
    horizon = (session_count - _WINDOW) // _STEP + 1
    stream = seqmine.Stream(window=_WINDOW, step=_STEP, horizon=horizon, positive="B", jobs=1)
    results = stream.push_events(log, label="label", session_gap="30min", flush=True)
    return {pattern for result in results for pattern in result.to_polars(text=True)["pattern"]}


def measure_session_streams(bench: Bench) -> Rows:
    null_count, planted_count = (
        (1, 1) if bench.quick else (_NULL_STREAM_COUNT, _PLANTED_STREAM_COUNT)
    )
    for label_unit in ("user", "session"):
        false_reports = [bool(find_stream_patterns(seed, label_unit)) for seed in range(null_count)]
        detections = [
            "banner" in find_stream_patterns(seed, label_unit, _PLANTED_EFFECT)
            for seed in range(planted_count)
        ]
        row = {
            "label_for_each": label_unit,
            "false_reports": f"{100 * np.mean(false_reports):.1f}",
            "power": f"{100 * np.mean(detections):.1f}",
        }
        title = f"percent of {null_count} null and {planted_count} planted streams of user sessions"
        yield f"calibration: {title}", row
