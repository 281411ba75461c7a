"""A pattern that a user gives, as text or as nested lists."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.limits import MAX_PATTERN_LENGTH
from seqmine.core.messages import counted

PatternLike: TypeAlias = str | Sequence[Any] | Mapping[str, Any]

_ARROWS = ("->", "=>")
_TOKEN = re.compile(
    r'(?P<mark>[-=]>|[,()\[\]])|(?P<quoted>"(?:[^"\\]|\\.)*+"?)'
    r"|(?P<bare>\S(?:(?![-=]>)[^,()\[\]])*+)",
    re.DOTALL,
)
_QUOTE_HINT = 'Put a name in "double quotes" if it holds a comma, a bracket or an arrow.'


def parse_pattern(given: PatternLike, depth: int) -> list[tuple[str, int]]:
    """The (name, scope) pairs of text, nested lists or a result's row, with `depth` levels."""
    pattern = given.get("pattern", given) if isinstance(given, Mapping) else given
    nested = _Parser(pattern, depth).pattern() if isinstance(pattern, str) else pattern
    pairs = list(_pairs(nested, depth + 1, depth + 1, depth))
    if len(pairs) > MAX_PATTERN_LENGTH:
        raise SeqmineError(f"A pattern may hold at most {MAX_PATTERN_LENGTH:,} items.")
    if any(re.search(r"[\ud800-\udfff]", name) for name, _ in pairs):
        raise SeqmineError("The pattern holds a name that is not valid Unicode text.")
    return pairs


def _pairs(group: Any, scope: int, first_scope: int, depth: int) -> Iterator[tuple[str, int]]:
    """The pairs of a group whose members lie `scope` apart. The first gets `first_scope`."""
    if isinstance(group, pl.Series):
        group = group.to_list()
    elif scope == depth == 0 and _is_name(group):
        group = [group]
    listed = isinstance(group, list | tuple) or (scope == 0 and isinstance(group, set | frozenset))
    if not listed or not group or (scope == 0 and not all(map(_is_name, group))):
        example = "[" * depth + '[["a", "b"], ["c"]]' + "]" * depth
        raise SeqmineError(
            f"A pattern for this data is text, a result's row such as found[0], or lists of names "
            f"nested like {example}, with no list empty. {group!r:.60} does not fit."
        )
    for index, member in enumerate(group if scope else sorted(set(map(str, group)))):
        first = scope if index else first_scope
        yield from _pairs(member, scope - 1, first, depth) if scope else [(member, first)]


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int)


class _Parser:
    """Reads pattern text into nested lists."""

    def __init__(self, text: str, depth: int) -> None:
        self.text, self.depth = text, depth
        self.tokens = list(_TOKEN.finditer(text))[::-1]

    def pattern(self) -> list[Any]:
        if any(token[0] in (*_ARROWS, "[") for token in self.tokens):
            pattern = self._steps(self.depth)
        else:
            # One itemset means the same at any depth, so it needs no brackets.
            pattern = self._steps(0)
            for _ in range(self.depth):
                pattern = [pattern]
        if self.tokens:
            raise self._error('"->" or the end', f"Write items together as (a, b). {_QUOTE_HINT}")
        return pattern

    def _steps(self, levels: int) -> list[Any]:
        steps: list[Any] = []
        while not steps or self._take(*_ARROWS):
            steps.append(self._group(levels) if levels else self._itemset())
        return steps

    def _group(self, levels: int) -> list[Any]:
        if not self._take("["):
            start, end = "[" * self.depth, "]" * self.depth
            raise self._error(
                '"["',
                f"The data has {counted(self.depth, 'level')}, so write a pattern like "
                f"{start}a -> b{end} -> {start}c{end}.",
            )
        steps = self._steps(levels - 1)
        if not self._take("]"):
            raise self._error('"->" or "]"')
        return steps

    def _itemset(self) -> list[str]:
        if not self._take("("):
            return [self._name()]
        names = [self._name()]
        while self._take(","):
            names.append(self._name())
        if not self._take(")"):
            raise self._error('"," or ")"')
        return names

    def _name(self) -> str:
        if self.tokens and self.tokens[-1][0] == "[":
            hint = f"Each level takes one pair of square brackets, and the data has {self.depth}."
            raise self._error("an item's name", f"{hint} {_QUOTE_HINT}")
        if not self.tokens or self.tokens[-1]["mark"]:
            raise self._error("an item's name", "A pattern reads like (a, b) -> c.")
        token = self.tokens[-1]
        try:
            name: str = json.loads(token[0], strict=False) if token["quoted"] else token[0].rstrip()
        except ValueError:
            hint = r'Close the quotes, and inside them write \" for " and \\ for \.'
            raise self._error("a whole quoted name", hint) from None
        self.tokens.pop()
        return name

    def _take(self, *marks: str) -> bool:
        found = bool(self.tokens) and self.tokens[-1][0] in marks
        if found:
            self.tokens.pop()
        return found

    def _error(self, expected: str, hint: str = _QUOTE_HINT) -> SeqmineError:
        place = f"at character {self.tokens[-1].start() + 1}" if self.tokens else "at the end"
        shown = self.text if len(self.text) <= 100 else self.text[:100] + "..."
        return SeqmineError(
            f"Cannot read the pattern {shown!r}: expected {expected} {place}. {hint}"
        )
