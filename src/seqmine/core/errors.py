"""The errors that a user can cause."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from seqmine.core.messages import Message, flag_of, renamed, settings


class SeqmineError(ValueError):
    """Bad input or usage. The message names the cause and what to do about it."""

    def __init__(self, *parts: str) -> None:
        """The parts are text, and mentions of options from `core.messages.option`."""
        self.message = Message(*parts)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)


class MissingColumn(SeqmineError):
    """A column is not there. `suggested` maps flags to the columns that were probably meant."""

    def __init__(self, problem: str, **meant: str | tuple[str, ...] | None) -> None:
        columns = {keyword: column or "COL" for keyword, column in meant.items()}
        super().__init__(problem, " Try: " + settings(**columns) if meant else "")
        self.problem, self.meant = problem, meant
        self.suggested = {flag_of(keyword): column for keyword, column in meant.items() if column}


@contextmanager
def named_as(**keywords: str) -> Iterator[None]:
    """For a miner that reads columns under an option of its own, as `strata` reads `attributes`."""
    try:
        yield
    except MissingColumn as error:
        meant = {keywords.get(keyword, keyword): column for keyword, column in error.meant.items()}
        raise MissingColumn(renamed(error.problem, keywords), **meant) from None


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SeqmineError(
            f"This needs {module}, which comes with the extra seqmine[{extra}]. "
            f'Install seqmine again with it; in a clone, that is: pip install ".[{extra}]"'
        ) from error
