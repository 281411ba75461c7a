"""Results made by hand, so that these tests do not depend on a miner."""

import numpy as np
import polars as pl

from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.miners import described
from seqmine.miners.matching import Matching
from seqmine.results.parsing import parse_pattern
from seqmine.results.patterns import Patterns
from seqmine.results.stats import Stats
from seqmine.stream.description import MINER as STREAM

AWKWARD_NAMES = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "\t=1",
    "\x1b[31mred",
    "[bold]b[/bold]",
    "<img src=x onerror=alert(1)>",
    "</script><b>x</b>",
    "<r><t>x</t></r>",
    "two\nlines",
    'a, "b" -> (c)',
    "http://example.com",
    "日本語",
]


def made(patterns, *, depth=0, miner="frequent", complete=True, **measures):
    """A result with these patterns (text or lists), in which each has support 2 of 4."""
    pairs = [parse_pattern(pattern, depth) for pattern in patterns]
    names = sorted({name for pattern in pairs for name, _ in pattern})
    data = Sequences(
        np.zeros(5),
        np.zeros(0),
        np.zeros(0),
        pl.Series(names, dtype=pl.String),
        levels=tuple(f"level{number}" for number in range(depth)),
    )
    coded = [[(names.index(name), scope) for name, scope in pattern] for pattern in pairs]
    columns = {
        "support": pl.Series([2] * len(pairs), dtype=pl.Int64),
        "share": pl.Series([0.5] * len(pairs), dtype=pl.Float64),
    }
    stats = Stats(miner, "support", complete=complete)
    return Patterns(
        data,
        PatternList.from_pairs(coded),
        pl.DataFrame(columns | measures),
        stats,
        STREAM if miner == "stream" else described(miner),
        Matching(),
    )
