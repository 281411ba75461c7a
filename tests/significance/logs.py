"""Labelled logs with a known difference between their groups."""

import random

import polars as pl


def drifting(count, seed=0):
    """(sequence, label) pairs. `a -> b` marks "yes" at first, and `c -> d` from halfway."""
    rng, pairs = random.Random(seed), []
    for number in range(count):
        label = rng.choice(["yes", "no"])
        marks = ["a", "b"] if number < count // 2 else ["c", "d"]
        steps = marks if (label == "yes") == (rng.random() < 0.97) else marks[::-1]
        pairs.append(([*steps, rng.choice("xyz")], label))
    return pairs


def as_frame(pairs):
    rows = [
        (f"s{number}", item, label)
        for number, (steps, label) in enumerate(pairs, 1)
        for item in steps
    ]
    return pl.DataFrame(rows, ["sequence", "item", "label"], orient="row")


def texts(found):
    return found.to_polars(text=True)["pattern"].to_list()
