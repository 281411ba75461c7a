"""Output files that appear whole or not at all."""

import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seqmine.core.errors import SeqmineError
from seqmine.core.signals import unwind_on_termination
from seqmine.io.paths import FilePath, expand_home, paths_of
from seqmine.io.permissions import copy_permissions


def check_output_path(path: FilePath, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of `inputs` (others are ignored).

    This also removes what a killed run left of the same output.
    """
    try:
        target = _resolved(path)
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise SeqmineError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise SeqmineError(f"Cannot write {path}: there is no folder {target.parent}.")
        if target.exists():
            _check_replaceable(path, target, inputs)
        _create_beside(target).unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error
    for leftover in target.parent.glob(f"{_hidden_prefix(target)}*"):
        with suppress(OSError):  # a live run holds it
            with leftover.open("rb+") as file:
                _lock(file)
            leftover.unlink()


def check_distinct(outputs: Mapping[str, str | None]) -> None:
    """Refuse two outputs, given by flag, that name one file."""
    given = {flag: _resolved(path) for flag, path in outputs.items() if path}
    if len(set(given.values())) < len(given):
        raise SeqmineError(f"{' and '.join(given)} name the same file. Give each its own.")


@contextmanager
def atomic_output(path: FilePath) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which replaces `path` if the block succeeds."""
    check_output_path(path)
    target = _resolved(path)
    temporary = None
    with unwind_on_termination():
        try:
            temporary = _create_beside(target)
            with temporary.open("rb+") as held:
                with suppress(OSError):  # some file systems have no locks
                    _lock(held)
                yield temporary
                os.fsync(held.fileno())
            temporary.replace(target)
        except OSError as error:
            raise _cannot_write(path, error) from error
        finally:
            if temporary is not None:
                temporary.unlink(missing_ok=True)


def _lock(file: BinaryIO) -> None:
    """Claim the file until it is closed or the process dies. On Windows, opening it does that."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _resolved(path: FilePath) -> Path:
    """Where the bytes belong: writing through a symbolic link keeps the link."""
    return Path(os.path.realpath(expand_home(path)))


def _check_replaceable(path: object, target: Path, inputs: Iterable[object]) -> None:
    files = (_resolved(file) for source in inputs for file in paths_of(source))
    if any(file.exists() and target.samefile(file) for file in files):
        raise SeqmineError(f"Cannot write {path}: it is an input. Choose another name.")
    if not target.is_file():
        raise SeqmineError(f"Cannot write {path}: it is not an ordinary file.")
    if not os.access(target, os.W_OK):
        raise SeqmineError(f"Cannot write {path}: it is read-only.")


def _hidden_prefix(target: Path) -> str:
    return f".seqmine-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _create_beside(target: Path) -> Path:
    # The tempfile module would make the result private to its owner.
    temporary = target.with_name(f"{_hidden_prefix(target)}{os.urandom(4).hex()}{target.suffix}")
    if not target.exists():
        temporary.touch(exist_ok=False)
        return temporary
    # It is private at first, so that nobody opens it before it has the permissions of `target`.
    temporary.touch(0o600, exist_ok=False)
    try:
        copy_permissions(target, temporary)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    return temporary


def _cannot_write(path: object, error: OSError) -> SeqmineError:
    return SeqmineError(f"Cannot write {path}: {error.strerror or error}.")
