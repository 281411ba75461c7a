"""How a command ends: one clear message and an exit status, never a traceback."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from seqmine.cli.terminal import say
from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.messages import with_flags
from seqmine.core.shell import decode_arguments, quote_argument
from seqmine.core.signals import INTERRUPT_STATUS

BAD_INPUT, STOPPED_EARLY, INTERRUPTED = 2, 3, INTERRUPT_STATUS


@contextmanager
def exit_status() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except SeqmineError as error:
        _fail(_message(error))
    except KeyboardInterrupt:
        say("Interrupted.")
        sys.exit(INTERRUPTED)
    except MemoryError:
        _fail("The machine ran out of memory. Raise the threshold, or lower --max-patterns.")
    except OSError as error:
        is_closed_pipe = _is_closed_pipe(error)
        _discard_output()
        if is_closed_pipe:
            sys.exit(0)
        _fail(f"Cannot use {error.filename or 'standard output'}: {error.strerror or error}.")


def _is_closed_pipe(error: OSError) -> bool:
    """Whether the reader of standard output has exited. Windows reports that as EINVAL."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(BAD_INPUT)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _message(error: SeqmineError) -> str:
    """For a missing column, it ends with the command as typed, but with the likely columns."""
    import difflib

    if not (isinstance(error, MissingColumn) and error.suggested):
        return with_flags(error.message)
    arguments = decode_arguments(sys.argv[1:])
    words = [part for word in arguments for part in word.split("=", word.startswith("--"))]
    for flag, column in error.suggested.items():
        values = {words[at + 1]: at + 1 for at, word in enumerate(words[:-1]) if word == flag}
        if not isinstance(column, str):
            for at in sorted(values.values(), reverse=True):
                del words[at - 1 : at + 1]
            words += [word for name in column for word in (flag, name)]
        elif values:
            words[values[difflib.get_close_matches(column, values, 1, 0)[0]]] = column
        else:
            words += [flag, column]
    return f"{with_flags(error.problem)}\nTry: seqmine {' '.join(map(quote_argument, words))}"
