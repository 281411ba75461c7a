"""Many patterns as three arrays, so that a million results are never a million objects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqmine.core.sorting import ranges
from seqmine.core.tokens import make_token, token_item, token_scope


@dataclass(frozen=True, eq=False)
class PatternList:
    """Pattern `p` is `tokens[starts[p]:starts[p] + lengths[p]]`.

    Items and scopes are as in `Sequences`, so a pattern opens with the top scope.
    Patterns may lie in `tokens` in any order, and may share them.
    """

    tokens: NDArray[np.int32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def from_packed(cls, tokens: NDArray[np.int32], lengths: NDArray[np.int32]) -> "PatternList":
        """Patterns that lie in `tokens` back to back."""
        return cls(tokens, np.cumsum(lengths, dtype=np.int64) - lengths, lengths)

    @classmethod
    def from_pairs(cls, patterns: Iterable[Sequence[tuple[int, int]]]) -> "PatternList":
        """Patterns given as lists of (item, scope)."""
        listed = list(patterns)
        tokens = [make_token(item, scope) for pattern in listed for item, scope in pattern]
        return cls.from_packed(
            np.array(tokens, np.int32), np.array([len(pattern) for pattern in listed], np.int32)
        )

    def take(self, rows: NDArray[Any] | slice) -> "PatternList":
        """The patterns chosen by positions, a mask or a slice. No token is copied."""
        return PatternList(self.tokens, self.starts[rows], self.lengths[rows])

    @property
    def items(self) -> NDArray[np.int32]:
        """The item of each token."""
        return np.asarray(token_item(self.tokens))

    def with_items(self, items: NDArray[np.integer[Any]]) -> "PatternList":
        """The same shapes, with another item for each token."""
        tokens = make_token(items.astype(np.int32), token_scope(self.tokens))
        return PatternList(tokens, self.starts, self.lengths)

    def last_tokens(self) -> NDArray[np.int32]:
        return self.tokens[self.starts + self.lengths - 1]

    def item_columns(self) -> list[NDArray[np.int32]]:
        """Every pattern's first item, its second, and so on. A short one repeats its last."""
        places = (np.minimum(n, self.lengths - 1) for n in range(self.lengths.max(initial=0)))
        return [token_item(self.tokens[self.starts + place]) for place in places]

    def last_itemsets(self) -> "PatternList":
        """Each pattern's last itemset, which keeps its scope to the one before."""
        firsts, ends = np.flatnonzero(token_scope(self.tokens)), self.starts + self.lengths
        starts = firsts[np.searchsorted(firsts, ends) - 1]
        return PatternList(self.tokens, starts, (ends - starts).astype(np.int32))

    def packed(self) -> "PatternList":
        """The same patterns, lying back to back in an array of their own."""
        return self.from_packed(self.tokens[ranges(self.starts, self.lengths)], self.lengths)
