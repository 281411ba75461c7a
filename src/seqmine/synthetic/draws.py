"""Array steps that both generators take."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.integer[Any]]

DAY = 86_400
HOUR = 3600
_FIRST_DAY = np.datetime64("2024-01-01", "ms")


def falling(count: int, flatness: int) -> NDArray[np.float64]:
    """Zipf-like popularities. The larger `flatness`, the less the first few stand out."""
    return 1 / (np.arange(count) + flatness)


def draw(rng: Generator, popularity: NDArray[np.float64], size: int) -> Integers:
    return rng.choice(len(popularity), size, p=popularity / popularity.sum())


def run_starts(counts: Integers) -> Integers:
    """Where each run begins, when runs of these lengths lie end to end."""
    return np.cumsum(counts) - counts


def run_sums(steps: Integers, counts: Integers) -> Integers:
    """The sum of `steps` since the start of each run. A run's first step counts as zero."""
    totals = np.cumsum(steps)
    return totals - np.repeat(totals[run_starts(counts)], counts)


def named(codes: Integers, names: Sequence[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names)).gather(codes)


def dated(seconds: Integers) -> pl.Series:
    return pl.Series(_FIRST_DAY + seconds.astype("timedelta64[s]"))
