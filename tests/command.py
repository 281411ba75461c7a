"""Running the command, in this process or in its own."""

import io
import os
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from seqmine.cli import main

SEQMINE = [sys.executable, "-m", "seqmine"]


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def both(self):
        return self.err + self.out


def run(*arguments, stdin=""):
    """Run it here, as on a terminal of 80 columns."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    stdin_bytes = stdin if isinstance(stdin, bytes) else stdin.encode()
    with (
        mock.patch.object(sys, "argv", ["seqmine", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin_bytes))),
        mock.patch.dict(os.environ, COLUMNS="80"),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Ended(ended.value.code, *(text.buffer.getvalue().decode() for text in (out, err)))


def run_line(line):
    """Run a command line as a user would paste it."""
    program, *arguments = shlex.split(line)
    assert program == "seqmine"
    return run(*arguments)
