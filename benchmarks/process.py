"""Measured runs of other processes."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
SEQMINE = (sys.executable, "-m", "seqmine")


class BenchmarkError(Exception):
    """A run failed, so it has no figure."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    status: int
    output: str


def measure(
    command: Sequence[str | Path],
    *,
    allowed: Sequence[int] = (0,),
    cap_bytes: int = 0,
    environment: Mapping[str, str] | None = None,
) -> Run:
    """Run a command to its end. `cap_bytes` limits its address space, as `ulimit -v` does."""
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as report:
        meter = [sys.executable, "-IS", str(_HERE / "meter.py"), report.name, str(cap_bytes)]
        done = subprocess.run(
            meter + words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(environment or {})},
        )
        run = None if done.returncode else Run(**json.load(report), output=done.stdout)
    if run is None or run.status not in allowed:
        ending = f"ended with status {run.status}" if run else "could not start"
        raise BenchmarkError(f"{shlex.join(words)} {ending}:\n{done.stderr[-1000:]}")
    return run


def in_worker(task: str, python: str = "", /, **arguments: Any) -> dict[str, Any]:
    """Call a function of worker.py in a new process. Its peak memory joins the answer.

    `python` is the command that starts the interpreter, if it is not this one.
    """
    request = json.dumps(arguments, default=str)
    run = measure(
        [*(shlex.split(python) or [sys.executable]), "-P", _HERE / "worker.py", task, request]
    )
    return {**json.loads(run.output), "peak_mb": run.peak_mb}


def flags(options: Mapping[str, Any]) -> list[str]:
    """Python keywords as the command line spells them."""
    words = []
    for name, value in options.items():
        words += ["--" + name.replace("_", "-")] + ([] if value is True else [str(value)])
    return words
