"""Python dicts as a table of text, with dotted names for nested fields."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import repeat
from operator import or_
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.declare import name_of_item
from seqmine.core.options.reading import ReadOptions
from seqmine.io.table import RawTable, folded, unique_names

DEEPEST = 100
# A field that no option names is kept only to be listed, guessed or reached by a range of columns.
_MOST_UNNAMED = 1000
_RARE = 0.01
_NONE = type(None)


def too_deep(source: str) -> SeqmineError:
    return SeqmineError(f"{source} is nested too deeply: the limit is {DEEPEST} levels.")


class Fields:
    """Chooses the fields of one source's records. Those that few rows have cost nothing."""

    def __init__(self, source: str, wanted: Collection[str], options: ReadOptions) -> None:
        steps = [folded(name).split(".") for name in wanted]
        self.wanted = {".".join(path[: end + 1]) for path in steps for end in range(len(path))}
        self.source = source
        self.unnamed: set[str] = set()
        self._value_types: dict[str, set[type]] = {}  # by field, over all the records so far
        self._first_dtypes: dict[str, pl.DataType] = {}
        self._allows_mixed = options.get("split") is not None or bool(options.get("path"))

    def get_column_errors(self) -> dict[str, str]:
        """An error for each field that has held both lists and scalars, unless options allow it.

        Such a list may be a basket, or the bytes of one text, as in the systemd journal.
        """
        return {
            name: f"In {self.source}, field {name!r} mixes text and lists. Give it one type. If "
            "each list is a basket and each text is one item, add " + option("split", "") + "."
            for name, types in self._value_types.items()
            if list in types and types - {list, dict, _NONE} and not self._allows_mixed
        }

    def table(self, records: list[Any], numbers: Sequence[int]) -> RawTable:
        columns = list(self._below("", records, records, 1))
        errors = self.get_column_errors()
        for index, column in enumerate(columns):
            # An unusable field keeps its first dtype, so that the parts can still be concatenated.
            dtype = self._first_dtypes.setdefault(column.name, column.dtype)
            if column.name in errors:
                columns[index] = pl.Series(column.name, dtype=dtype).clear(len(records))
        headers = tuple(column.name for column in columns)
        frame = pl.LazyFrame(dict(zip(unique_names(headers), columns, strict=True)))
        rows = np.array(numbers if columns else (), np.int64)
        return RawTable(
            self.source, frame, headers, rows, refusals=errors, hides_numbers=True, is_sparse=True
        )

    def columns(self, name: str, values: list[Any], level: int = 1) -> Iterator[pl.Series]:
        """A column for these values, or one for each of their fields. Lists stay lists."""
        leaves, depth, kinds = values, 0, set(map(type, values))
        self._value_types.setdefault(name, set()).update(kinds)
        while list in kinds and depth <= DEEPEST:
            leaves = [leaf for one in leaves for leaf in (one if type(one) is list else [one])]
            depth, kinds = depth + 1, set(map(type, leaves))
        if level + depth > DEEPEST:
            raise too_deep(self.source)
        if depth and folded(name) not in self.wanted:
            yield pl.Series(name, dtype=pl.List(pl.String)).clear(len(values))
            return
        if dict in kinds:
            objects = [one for one in leaves if type(one) is dict]
            yield from self._below(f"{name}.", values, objects, level + depth + 1)
        if dict not in kinds or kinds - {dict, _NONE}:
            yield _series(name, values, depth, is_text=not depth and kinds <= {str, _NONE})

    def _below(
        self, prefix: str, values: list[Any], objects: list[Any], level: int
    ) -> Iterator[pl.Series]:
        counts: Counter[Any] = Counter()
        for keys, count in Counter(map(tuple, objects)).items():
            counts.update(dict.fromkeys(keys, count))
        getter: Any = _field if prefix else dict.get
        for key, count in counts.items():
            name = f"{prefix}{key}"
            is_rare = (prefix or len(counts) > _MOST_UNNAMED) and count < _RARE * len(objects)
            if not is_rare and len(self.unnamed) < _MOST_UNNAMED:
                self.unnamed.add(name)
            if name in self.unnamed or folded(name) in self.wanted:
                yield from self.columns(name, list(map(getter, values, repeat(key))), level)


def equally_deep(frames: list[pl.LazyFrame]) -> Iterator[pl.LazyFrame]:
    """A field may hold a value in one part of a source, and a list of them in another."""
    depths = [{name: _depth(kind) for name, kind in one.collect_schema().items()} for one in frames]
    deepest = reduce(or_, map(Counter, depths))
    for frame, own in zip(frames, depths, strict=True):
        shallow = frame.select(name for name in own if own[name] < deepest[name]).collect()
        yield frame.with_columns(_series(s.name, s.to_list(), deepest[s.name]) for s in shallow)


def _depth(kind: Any) -> int:
    return 1 + _depth(kind.inner) if isinstance(kind, pl.List) else 0


def _field(value: Any, key: Any) -> Any:
    if type(value) is list:
        return [_field(one, key) for one in value]
    return value.get(key) if type(value) is dict else None


def _series(name: str, values: list[Any], depth: int, is_text: bool = False) -> pl.Series:
    if is_text:
        with suppress(UnicodeError):  # half an emoji, as where a tweet was cut short, becomes a ?
            return pl.Series(name, values, pl.String)
    kind: Any = pl.String
    for _ in range(depth):
        kind = pl.List(kind)
    return pl.Series(name, [_text(one, depth) for one in values], kind)


def _text(value: Any, depth: int) -> Any:
    """The value as text, inside `depth` lists."""
    if value is None:
        return None
    if depth:
        return [_text(one, depth - 1) for one in (value if type(value) is list else [value])]
    if type(value) is str:
        return value.encode(errors="replace").decode()
    return json.dumps(value, default=str) if type(value) in (bool, dict) else name_of_item(value)
