"""Outside miners, each run from a command template."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.process import BenchmarkError, measure

_REPORTED = re.compile(r"^(seconds|untimed|min-length): *(\d[\d.eE+-]*)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class PeerRun:
    whole_seconds: float
    own_seconds: float | None  # as the peer reports it, without starting its process
    peak_mb: float
    min_length: int


@dataclass(frozen=True)
class Peer:
    suite: str
    name: str
    template: str

    def run(self, placeholders: Mapping[str, Any]) -> PeerRun:
        try:
            command = [word.format_map(placeholders) for word in shlex.split(self.template)]
        except (KeyError, ValueError) as error:
            known = " ".join(f"{{{name}}}" for name in placeholders)
            raise BenchmarkError(
                f"Cannot fill {self.name}'s command ({error}). Use {known}."
            ) from None
        run = measure(command)
        reported = {name: float(value) for name, value in _REPORTED.findall(run.output)}
        return PeerRun(
            whole_seconds=run.seconds - reported.get("untimed", 0),
            own_seconds=reported.get("seconds"),
            peak_mb=run.peak_mb,
            min_length=int(reported.get("min-length", 1)),
        )


def write_tidy_copy(source: Path, target: Path) -> None:
    """The sequences in strict SPMF form, since peers misread stray spaces and bare tokens."""
    with source.open() as lines, target.open("w") as tidy:
        for tokens in filter(None, map(str.split, lines)):
            bare = "-1" not in tokens
            tidy.write(" -1 ".join([*tokens, "-2\n"]) if bare else " ".join(tokens) + "\n")
