"""What every suite is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.peers import Peer

Row: TypeAlias = dict[str, Any]
# Each row comes with the title of its table.
Rows: TypeAlias = Iterator[tuple[str, Row]]


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    peers: tuple[Peer, ...] = ()
    repeats: int = 3
    # Only the first case of each suite and small sizes, to check the set-up.
    quick: bool = False
