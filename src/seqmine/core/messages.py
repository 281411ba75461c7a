"""Errors and notes that name options: as keywords in Python, and as flags in the command."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from seqmine.core.shell import quote_argument

# The options whose flag is not their keyword with dashes.
_FLAGS = {"levels": "--level", "attributes": "--by"}
# The command sets this, so that what it saves names flags.
IN_COMMAND = ContextVar("in the command", default=False)


def flag_of(keyword: str) -> str:
    return _FLAGS.get(keyword) or "--" + keyword.replace("_", "-")


def keyword_of(flag: str) -> str:
    special = (keyword for keyword, own in _FLAGS.items() if own == flag)
    return next(special, flag[2:].replace("-", "_"))


@dataclass(frozen=True)
class Mention:
    """An option in a message. With a value, it is shown as the user would set it."""

    keyword: str
    value: Any = None

    def as_keyword(self) -> str:
        return self.keyword if self.value is None else f"{self.keyword}={self.value!r}"

    def as_flag(self) -> str:
        flag = flag_of(self.keyword)
        if self.value is None or self.value is True:
            return flag
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        return " ".join(f"{flag} {quote_argument(str(value))}" for value in values)


@dataclass(frozen=True)
class Wording:
    """Words that differ altogether between Python and the command."""

    python: str
    command: str

    def as_keyword(self) -> str:
        return self.python

    def as_flag(self) -> str:
        return self.command


class Message(str):
    """Text as Python users read it, which keeps its parts so that `with_flags` can respell it.

    Build one from parts, or with `+`. An f-string or `str.join` would keep only the text.
    """

    parts: tuple[str | Mention | Wording, ...]

    def __new__(cls, *parts: str | Mention | Wording) -> "Message":
        flat = tuple(
            inner
            for part in parts
            for inner in (part.parts if isinstance(part, Message) else [part])
        )
        text = "".join(part if isinstance(part, str) else part.as_keyword() for part in flat)
        message = super().__new__(cls, text)
        message.parts = flat
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts


class Advice(Message):
    """A note on what to change, since nothing was found."""


def option(keyword: str, value: Any = None) -> Message:
    """`option("max_gap", "7d")` reads max_gap='7d' in Python and --max-gap 7d in the command."""
    return Message(Mention(keyword, value))


def worded(*, python: str, command: str) -> Message:
    return Message(Wording(python, command))


def settings(**values: Any) -> Message:
    """Several options with their values, as they would be typed together."""
    mentions = [option(keyword, value) for keyword, value in values.items()]
    return joined(mentions, worded(python=", ", command=" "))


def joined(texts: list[Any], separator: str = " ") -> Message:
    """As `str.join`, but messages keep their parts."""
    return Message(*[part for text in texts for part in (separator, text)][1:])


def renamed(text: str, keywords: Mapping[str, str]) -> Message:
    """The message with other keywords in place of some that it mentions."""
    return Message(
        *(
            replace(part, keyword=keywords.get(part.keyword, part.keyword))
            if isinstance(part, Mention)
            else part
            for part in Message(text).parts
        )
    )


def with_flags(text: str) -> str:
    """The text as the command shows it."""
    if not isinstance(text, Message):
        return text
    return "".join(part if isinstance(part, str) else part.as_flag() for part in text.parts)


def as_typed(text: str) -> str:
    """With flags in the command, and with keywords in Python."""
    return with_flags(text) if IN_COMMAND.get() else str(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
