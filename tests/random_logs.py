"""Small random logs and options, and how to compare a result with the plain reference."""

import os
import random
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from seqmine import Sequences
from seqmine.core.clock import DATES, Clock
from seqmine.core.store import Attribute
from tests.naive import Step, scope_between

ITEMS = "abcde"
DAY = 86_400_000_000
# Set SEQMINE_TEST_ROUNDS to try more.
ROUNDS = int(os.environ.get("SEQMINE_TEST_ROUNDS", "150"))


def seeded():
    """A generator for each round. A failure's captured output ends with its seed."""
    for seed in range(ROUNDS):
        print("seed", seed)
        yield random.Random(seed)


def random_log(rng, depth=None, events=8, widest=None, negative=False):
    depth = rng.choice([0, 0, 0, 1, 2, 3, 4]) if depth is None else depth
    items = ITEMS[: rng.randint(2, len(ITEMS))]
    widest = widest or rng.choice([1, 3])
    log = []
    for _ in range(rng.randint(1, 7)):
        steps, groups, time, room = [], [0] * depth, rng.randint(-3, 9), rng.randint(0, events)
        while room > 0:
            size = min(rng.randint(1, widest), room, len(items))
            values = {i: rng.randint(-9 if negative else 0, 12) for i in rng.sample(items, size)}
            steps.append(Step(tuple(groups), time, values))
            room -= size
            time += rng.choice([0, 1, 1, 2, 5])
            if depth and rng.random() < 0.5:
                groups[rng.randrange(depth)] += 1
        log.append(steps)
    # Copies make patterns common, and supports equal.
    return log + rng.choices(log, k=rng.randint(0, 3)), depth


def within_days(rng, log):
    """Half of the time, the same log with several steps in a day."""
    if rng.random() < 0.5:
        return log
    return [[step._replace(time=Fraction(step.time, 4)) for step in steps] for steps in log]


def store_of(log, depth=0, dated=False, attributes=None):
    def ticks(step):
        return int(step.time * (DAY if dated else 1))

    events = [
        (ITEMS.index(item), scope if item == min(step.items) else 0, ticks(step), step.items[item])
        for steps in log
        for at, step in enumerate(steps)
        for scope in [scope_between(steps, at - 1, at) if at else depth + 1]
        for item in sorted(step.items)
    ]
    items, scopes, times, utilities = np.array(events, np.int64).reshape(-1, 4).T
    return Sequences(
        offsets=np.cumsum([0] + [sum(len(step.items) for step in steps) for steps in log]),
        items=items,
        scopes=scopes,
        item_names=pl.Series(list(ITEMS)),
        times=times,
        clock=DATES if dated else Clock("number"),
        utilities=utilities,
        levels=tuple(f"level{level}" for level in range(depth)),
        attributes=tuple(_attribute(*pair) for pair in (attributes or {}).items()),
    )


def _attribute(name, values):
    known = sorted(set(values) - {None})
    codes = [-1 if value is None else known.index(value) for value in values]
    return Attribute(name, np.array(codes, np.int32), tuple(known))


def some(rng, chance, **choices):
    return {name: rng.choice(list(one)) for name, one in choices.items() if rng.random() < chance}


def item_options(rng):
    options = some(rng, 0.15, min_length=[1, 2, 3], max_length=[3, 4], exclude=["b", "e"])
    options |= some(rng, 0.15, contains=[["a"], ["c"], ["a", "c"]])
    options |= some(rng, 0.4, top=[1, 2, 5, 20])
    return options | rng.choice([{}, {}, {"closed": True}, {"maximal": True}])


def choice_options(rng):
    options = item_options(rng)
    if rng.random() < 0.6:
        ends = [["a"], ["c"], ["a", "d"]]
        options |= some(rng, 0.15, starts_with=ends, ends_with=ends, max_itemset_size=[1, 2])
        options |= some(rng, 0.15, no_repeats=[True])
        options |= some(rng, 0.3, min_gap=[0, 1, 2], max_gap=[2, 3, 5], max_span=[2, 4, 7])
    return options


def in_days(options, *names):
    return {name: f"{value}d" if name in names else value for name, value in options.items()}


def assert_same(found, expected):
    """The same rows in the same order, in the columns that the reference gives."""
    patterns, names = found.patterns.packed(), found.data.item_names.to_list()
    pairs = [(names[token >> 5], token & 31) for token in patterns.tokens.tolist()]
    spans = zip(patterns.starts, patterns.lengths, strict=True)
    assert [tuple(pairs[at : at + n]) for at, n in spans] == [row["pattern"] for row in expected]
    if expected:
        rows = found.to_dicts()
        for name in expected[0].keys() - {"pattern"}:
            ours, theirs = ([row[name] for row in table] for table in (rows, expected))
            if name != "segment":
                theirs = pytest.approx([value and float(value) for value in theirs], abs=1e-9)
            assert ours == theirs, name
