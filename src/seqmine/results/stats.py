"""How a result was found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

PARTIAL_NOTICE = "Partial result: the run stopped early, so patterns may be missing."


@dataclass(frozen=True)
class Stats(Mapping[str, Any]):
    """The resolved thresholds and the work done. Read it as attributes or as a mapping."""

    miner: str
    # The column that the rows are ranked by.
    measure: str
    # Every option that shaped the result, by keyword. Shares are resolved to counts.
    thresholds: dict[str, Any] = field(default_factory=dict)
    candidates: int = 0
    pruned: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    complete: bool = True
    # Whole sentences for the user: the defaults applied, and why a run stopped early.
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))
