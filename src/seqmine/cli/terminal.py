"""What the command prints: answers on standard output, and all else on standard error."""

import gc
import importlib
import os
import pkgutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

from seqmine.core.messages import with_flags

_BLAS = "scipy.linalg.cython_blas"


def configure_standard_streams() -> None:
    """Replace closed streams with the null device, and make redirected text UTF-8 on Windows."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    # A Windows console is already UTF-8. Files and pipes default to the ANSI code page.
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def get_terminal_width(stream: TextIO) -> int | None:
    """The width in columns, or None if `stream` is not a terminal.

    `isatty` is not sufficient: on Windows it is also true for the null device, NUL.
    """
    try:
        return (os.get_terminal_size(stream.fileno()).columns or 80) if stream.isatty() else None
    except OSError:
        return None


def show(*renderables: Any) -> None:
    """Print with Rich. In a file or a pipe, lines are not wrapped to a terminal's width."""
    from rich.console import Console, Group

    wide = None if get_terminal_width(sys.stdout) or "COLUMNS" in os.environ else 200
    console = Console(width=wide, highlight=False)
    with console.capture() as capture:
        console.print(Group(*renderables), crop=False)
    text = "".join(line.rstrip(" ") + "\n" for line in capture.get().split("\n")[:-1])
    # A terminal that cannot show a name gets an escape for it.
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()


def say(*lines: str) -> None:
    """Print plain lines. Control characters from the user's data must not drive the terminal."""
    for line in (one for text in lines for one in with_flags(text).split("\n")):
        safe = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
        # A terminal would break lines within words. A command to paste stays on one line.
        if (width := get_terminal_width(sys.stderr)) and "seqmine " not in safe:
            safe = textwrap.fill(safe, width, break_long_words=False, break_on_hyphens=False)
        print(safe, file=sys.stderr, flush=True)


@contextmanager
def compile_notice(
    quiet: bool = False, ahead: Callable[[], None] | None = None
) -> Iterator[Callable[[], bool]]:
    """Say once that the wait is for compiling, if any happens inside. Yields whether it has.

    A second process then runs `ahead`, which should call the kernels that will be needed last.
    The two meet in the cache.
    """
    from seqmine.core.compiled.calling import before_compiling

    compiled, ending = False, ExitStack()

    def notice() -> None:
        nonlocal compiled
        if compiled:
            return
        compiled = True
        if not quiet:
            say("Compiling this search for your machine. It takes some seconds, only once.")
        if ahead:
            _run_beside(ahead, ending)
        _load_numba_without_blas()

    before_compiling.append(notice)
    try:
        yield lambda: compiled
    finally:
        before_compiling.remove(notice)
        ending.close()


def _run_beside(function: Callable[[], None], ending: ExitStack) -> None:
    import subprocess

    from seqmine.core.memory import usable_cores

    if usable_cores() > 1:
        run = [sys.executable, "-P", "-m", __name__, f"{function.__module__}:{function.__name__}"]
        nowhere = subprocess.DEVNULL
        second = subprocess.Popen(run, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        ending.callback(ending.enter_context(second).kill)


def _load_numba_without_blas() -> None:
    """Where SciPy is installed, Numba loads its linear algebra, which no kernel uses."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]


if __name__ == "__main__":
    gc.disable()  # collecting slows the compiler, and this process is short-lived
    with compile_notice(quiet=True):
        pkgutil.resolve_name(sys.argv[1])()
