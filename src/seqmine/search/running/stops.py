"""Why a search ended before it was complete."""

import math
from contextlib import AbstractContextManager
from typing import Any

from seqmine.core.compiled.calling import search_clock
from seqmine.core.messages import Message, option
from seqmine.core.progress import watching

_FEWER_ROWS = Message(
    *("Raise the threshold, set ", option("max_length"), " or ", option("top")),
    *(", or raise ", option("max_patterns"), "."),
)


class Stop(Exception):
    """Raised to end a search. The rows found so far stand, as a partial result."""

    @property
    def message(self) -> Message:
        """The cause, and what to change."""
        return Message(*self.args)

    def __str__(self) -> str:
        return str(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker sends the message, from which a subclass's constructor could not start."""
        return Stop.__new__, (type(self), *self.args)


class Interrupted(Stop):
    def __init__(self) -> None:
        super().__init__("The search was interrupted.")


class TimedOut(Stop):
    def __init__(self, seconds: float | None) -> None:
        cause = f"The search ran out of its {seconds:g} s. "
        super().__init__(cause, "Raise the threshold, or raise ", option("timeout"), ".")


class TooManyPatterns(Stop):
    def __init__(self, limit: int) -> None:
        super().__init__(f"There are more than {limit:,} patterns. ", _FEWER_ROWS)


class TooManyItems(Stop):
    def __init__(self, limit: int) -> None:
        super().__init__(f"The patterns hold more than {limit:,} items in all. ", _FEWER_ROWS)


class PatternTooLong(Stop):
    def __init__(self, limit: int) -> None:
        cause = f"Patterns grew past the limit of {limit:,} items. "
        super().__init__(cause, "Set ", option("max_length"), ".")


class OutOfRoom(Stop):
    def __init__(self, allowed_bytes: int) -> None:
        size = f"{allowed_bytes / 2**30:.1f} GB"
        cause = f"The search needs more than its {size} of working memory for each thread. "
        super().__init__(cause, "Set ", option("max_length"), ", or raise the threshold.")


def time_limit(seconds: float | None) -> AbstractContextManager[None]:
    """Within this, a report that comes too late raises `TimedOut`. Compiling takes no time."""
    deadline = search_clock() + (seconds or math.inf)

    def check(*_: object) -> None:
        if search_clock() >= deadline:
            raise TimedOut(seconds)

    return watching(check)
