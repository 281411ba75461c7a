"""Patterns as text, such as `(a, b) -> c`, or as lists, without a Python object for each."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from seqmine.core.parallel import pieces_of
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.core.tokens import token_scope
from seqmine.io.escaping import FORMULA_START_PATTERN
from seqmine.results.safe import CONTROL, visible_texts

# A quote before = + - or @ also keeps a spreadsheet from taking the text for a formula.
# CSV output escapes a semicolon that precedes one, and only a quoted name can hold that escape.
_NEEDS_QUOTES = rf'^$|^[\s"=+\-@]|\s$|[,()\[\]]|[-=]>|{CONTROL}|;($|{FORMULA_START_PATTERN})'
BATCH_TOKENS = 150_000


class Notation(NamedTuple):
    """The marks that go between the names of a pattern."""

    between_items: str
    between_itemsets: str
    after_itemset: str
    # Around an itemset of several items, and around each level of nesting.
    itemset: tuple[str, str]
    level: tuple[str, str]


ARROWS = Notation(", ", " -> ", "", ("(", ")"), ("[", "]"))


def batches(patterns: PatternList) -> list[slice]:
    return pieces_of(patterns.lengths, BATCH_TOKENS)


def spell(
    patterns: PatternList,
    names: pl.Series,
    depth: int,
    notation: Notation,
    quote: Callable[[pl.Series], pl.Series],
) -> pl.Series:
    """Each pattern as a line of text. `quote` must leave no line break in a name."""
    if not len(patterns):
        return pl.Series("pattern", [], pl.String)
    joints = _joints(notation, depth)
    lines = []
    for rows in batches(patterns):
        batch = patterns.take(rows).packed()
        items, used = _used_names(batch, names)
        pieces = np.empty(2 * len(items) + 1, np.uint32)
        pieces[0::2] = _joint_codes(batch, depth)
        pieces[1::2] = items + len(joints)
        text = pl.concat([joints, quote(used)], rechunk=True).gather(pl.Series(pieces)).str.join("")
        lines.append(text.str.split("\n").explode()[1:-1])
    return pl.concat(lines).alias("pattern")


def nest(patterns: PatternList, names: pl.Series, depth: int) -> pl.Series:
    """Each pattern as a list of itemsets, inside one more list for each level."""
    parts = []
    for rows in batches(patterns):
        batch = patterns.take(rows).packed()
        values = names.gather(pl.Series(batch.items))
        scopes = _scopes(batch, depth)
        for scope in range(1, depth + 3):
            opens = scopes >= scope
            values, scopes = _lists(values, opens), scopes[opens]
        parts.append(values)
    return pl.concat(parts).alias("pattern")


def _lists(values: pl.Series, opens: np.ndarray) -> pl.Series:
    """The values in lists, with a new one at each that `opens`."""
    if values.dtype == pl.String and len(values) and opens.all():  # many times quicker
        return values.reshape((-1, 1)).arr.to_list()
    groups = pl.Series(np.cumsum(opens, dtype=np.uint32)).set_sorted()
    grouped = pl.DataFrame({"group": groups, "values": values})
    return grouped.group_by("group", maintain_order=True).agg("values")["values"]


def _used_names(batch: PatternList, names: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """The batch's item codes and their names, cut down when most names are not in it."""
    if len(names) * 10 < len(batch.tokens):
        return batch.items, names
    used, items = np.unique(batch.items, return_inverse=True)
    return items, names.gather(pl.Series(used))


def _scopes(batch: PatternList, depth: int) -> np.ndarray:
    """Each token's scope, with one beyond the top scope where a pattern starts."""
    scopes = np.array(token_scope(batch.tokens), np.uint8)
    scopes[batch.starts] = depth + 2
    return scopes


def _joint_codes(batch: PatternList, depth: int) -> np.ndarray:
    """Which of `_joints` goes before each token, and after the last."""
    scopes = np.pad(_scopes(batch, depth), (1, 2), constant_values=depth + 2)
    shares_itemset = (scopes == 0).view(np.uint8)
    codes: np.ndarray = scopes[1:-1] * 4 + shares_itemset[:-2] * 2 + shares_itemset[2:]
    return codes


@cache
def _joints(notation: Notation, depth: int) -> pl.Series:
    """The marks between two names, by scope and by whether each name shares its itemset."""
    joints = []
    for scope, closes, opens in product(range(depth + 3), (0, 1), (0, 1)):
        levels = min(scope - 1, depth)
        before = notation.itemset[1] * closes + notation.after_itemset + notation.level[1] * levels
        after = notation.level[0] * levels + notation.itemset[0] * opens
        middle = "\n" if scope == depth + 2 else notation.between_itemsets
        joints.append(before + middle + after if scope else notation.between_items)
    return pl.Series(joints)


def pattern_texts(patterns: PatternList, data: Sequences) -> pl.Series:
    return spell(patterns, data.item_names, len(data.levels), ARROWS, quoted)


def quoted(names: pl.Series, when: str = _NEEDS_QUOTES) -> pl.Series:
    """The names, as JSON strings where they match `when`."""
    needed = names.str.contains(when)
    if not needed.any():
        return names
    escaped = visible_texts(names.str.replace_all(r'["\\]', r"\${0}"))
    return ('"' + escaped + '"').zip_with(needed, names).alias(names.name)
