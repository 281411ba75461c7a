"""How many patterns the MHUPFPS paper's pruning (its Theorem 4.2) would lose on Online Retail."""

from functools import cache
from typing import Any

import seqmine
from benchmarks.bench import Bench, Rows
from benchmarks.cases import RETAIL, RETAIL_COLUMNS

_SHARED: dict[str, Any] = {"min_support_ratio": 0.3, "max_period": 4, "min_sequences": 5}
_MAX_STD = 1.5


def pruning(bench: Bench) -> Rows:
    data = seqmine.read(bench.data / RETAIL, **RETAIL_COLUMNS)
    for ratio in ("2%", "5%", "10%")[: 1 if bench.quick else None]:
        options = _SHARED | {"min_utility_ratio": ratio}
        right = _supports(seqmine.periodic(data, max_std=_MAX_STD, **options))
        # The paper's bound, upSeqRa, applies every test but the deviation.
        lost = _lost(set(right), _supports(seqmine.periodic(data, **options)))
        row = {
            "min_utility_ratio": ratio,
            "patterns": len(right),
            "of_several_items": sum(len(items) > 1 for items in right),
            "lost": lost,
        }
        yield "pruning: patterns that the published bound loses", row


def _supports(found: seqmine.Patterns) -> dict[tuple[str, ...], int]:
    return {tuple(row["pattern"][0]): row["support"] for row in found}


def _lost(right: set[tuple[str, ...]], bounds: dict[tuple[str, ...], int]) -> int:
    """The paper joins two kept itemsets that share all but their last item."""

    @cache
    def is_kept(items: tuple[str, ...]) -> bool:
        joined = len(items) == 1 or (is_kept(items[:-1]) and is_kept(items[:-2] + items[-1:]))
        return joined and tuple(sorted(items)) in bounds

    def in_search_order(items: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(items, key=lambda item: (bounds.get((item,), 0), item)))

    return sum(not is_kept(in_search_order(items)) for items in right)
