"""A tree of prefixes that a search must keep to, so that every partition counts the same patterns.

Node `n`, from 1, is element `n - 1` of an ascending array: its parent's number, and then its token.
The empty pattern is node 0.
"""

import numpy as np

from seqmine.core.compiled import Array, inlined
from seqmine.core.pattern_list import PatternList
from seqmine.core.sorting import changes, first_from

UNGUIDED = np.empty(0, np.int64)
OUTSIDE = -1


def guide_to(patterns: PatternList) -> tuple[Array, Array]:
    """The tree of all their prefixes, and each pattern's node. Equal patterns share one."""
    levels, count, length = [UNGUIDED], 0, 0
    nodes, rows = np.zeros(len(patterns), np.int64), np.arange(len(patterns))
    while len(rows := rows[patterns.lengths[rows] > length]):
        keys = nodes[rows] << 32 | patterns.tokens[patterns.starts[rows] + length]
        # A search lists the patterns of one prefix together, so only the first need be sorted.
        firsts = np.flatnonzero(changes(keys))
        level, places = np.unique(keys[firsts], return_inverse=True)
        nodes[rows] = np.repeat(count + 1 + places, np.diff(firsts, append=len(keys)))
        levels.append(level)
        count, length = count + len(level), length + 1
    return np.concatenate(levels), nodes


@inlined
def child_in(guide: Array, node: int, token: int) -> int:
    """The node with this token added, or OUTSIDE. Children come after their parent."""
    place = first_from(guide, node, len(guide), node << 32 | token)
    return place + 1 if place < len(guide) and guide[place] == node << 32 | token else OUTSIDE


@inlined
def has_children(guide: Array, node: int) -> bool:
    place = first_from(guide, node, len(guide), node << 32)
    return bool(place < len(guide) and guide[place] >> 32 == node)
