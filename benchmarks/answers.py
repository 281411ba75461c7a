"""Whether two miners found the same patterns."""

import re
from pathlib import Path
from typing import NamedTuple, TypeAlias

# Each pattern's measure, where the miner gives one.
Answer: TypeAlias = dict[str, float | None]


class Agreement(NamedTuple):
    agrees: bool
    detail: str


def read_answer(path: Path, tag: str) -> Answer:
    """Read lines such as `2 1 -1 3 -1 #SUP: 4`, keeping the measure after `tag`."""
    measure = re.compile(rf"#{tag}: *(\S+)")
    answer: Answer = {}
    with path.open() as lines:
        for line in lines:
            itemsets = map(str.split, line.partition("#")[0].replace(" -2", "").split(" -1"))
            pattern = " -> ".join(" ".join(sorted(items)) for items in itemsets if items)
            if pattern and not line.startswith("@"):
                found = measure.search(line)
                answer[pattern] = float(found[1]) if found else None
    return answer


def compare(ours: Answer, theirs: Answer, *, min_length: int = 1, top: bool = False) -> Agreement:
    """Compare pattern by pattern, as far as the peer's answer allows."""
    measured = None not in theirs.values()
    checked = "patterns and measures" if measured else "patterns only"
    if min_length > 1:
        ours = {pattern: ours[pattern] for pattern in ours if _length(pattern) >= min_length}
        checked += f", from {min_length} items"
    if top and ours:
        # Either miner may keep any of the patterns that tie for last place.
        last = min(value or 0 for value in ours.values())
        if len(theirs) < len(ours):
            return Agreement(False, f"the peer has {len(theirs):,} of {len(ours):,} patterns")
        ours, theirs = ({p: v for p, v in one.items() if v != last} for one in (ours, theirs))
        checked += ", but for ties in last place"
    differences = {
        "only in seqmine": ours.keys() - theirs.keys(),
        "only in the peer": theirs.keys() - ours.keys(),
        "with another measure": {p for p in ours if measured and theirs.get(p, ours[p]) != ours[p]},
    }
    faults = [
        f"{len(some):,} {how}, such as {min(some)}" for how, some in differences.items() if some
    ]
    return Agreement(not faults, "; ".join(faults) or checked)


def _length(pattern: str) -> int:
    return len(pattern.split()) - pattern.count("->")
