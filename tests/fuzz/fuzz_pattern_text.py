"""Fuzz the pattern parser: it may raise only SeqmineError, and what it accepts must round-trip.

Not part of the test suite. After `pip install atheris`, run:

    python tests/fuzz/fuzz_pattern_text.py -max_total_time=90
"""

import sys

import atheris
import numpy as np
import polars as pl

with atheris.instrument_imports(include=["seqmine.results.parsing", "seqmine.results.text"]):
    from seqmine.core.errors import SeqmineError
    from seqmine.core.pattern_list import PatternList
    from seqmine.core.store import Sequences
    from seqmine.results.parsing import parse_pattern
    from seqmine.results.text import pattern_texts


def parse(raw):
    depth = raw[0] % 3 if raw else 0
    try:
        pairs = parse_pattern(raw[1:].decode(errors="surrogateescape"), depth)
    except SeqmineError:
        return
    names = sorted({name for name, _ in pairs})
    data = Sequences(np.zeros(1), np.zeros(0), np.zeros(0), pl.Series(names), levels=("x",) * depth)
    patterns = PatternList.from_pairs([[(names.index(name), scope) for name, scope in pairs]])
    assert parse_pattern(pattern_texts(patterns, data).item(), depth) == pairs


if __name__ == "__main__":
    atheris.Setup(sys.argv, parse)
    atheris.Fuzz()
