"""Columns as integer codes, so that each distinct value is cleaned or parsed only once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from seqmine.core.options.declare import name_of_item
from seqmine.core.sorting import Integers, blocks, picked
from seqmine.core.store import Attribute
from seqmine.io.table import PADDING

_SMALL_RANGE = 1 << 12
_NUMPY_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)


@dataclass(frozen=True)
class Coded:
    """Row `r` holds `values[codes[r]]`, or nothing where its code is -1."""

    codes: Integers  # of any width
    values: pl.Series

    def cells(self, rows: Any = slice(None)) -> pl.Series:
        """What these rows hold, with null for nothing."""
        return self.values.extend_constant(None, 1).gather(self.codes[rows])

    def spread(self, each: ArrayLike, blank: Any = None) -> NDArray[Any]:
        """An element for each row, from one for each value, and one for any rows with none."""
        return picked(np.asarray(each) if blank is None else np.append(each, blank), self.codes)

    def first_row(self, chosen: pl.Series) -> int:
        """The first row whose value is one of those that the mask chooses."""
        return int(self.spread(chosen.fill_null(False), False).argmax())

    def used(self) -> NDArray[np.bool_]:
        """Whether each value is in some row."""
        used = np.zeros(len(self.values) + 1, np.bool_)
        for block in blocks(len(self.codes)):
            used[self.codes[block].astype(np.intp)] = True
        return used[:-1]

    def keeping(self, chosen: ArrayLike) -> Self:
        """With only the values that a mask chooses, or those at these positions, in that order."""
        chosen = np.asarray(chosen)
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        positions = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
        codes = np.full(len(self.values), -1, np.int32)
        codes[positions] = np.arange(len(positions))
        return self._recoded(codes, self.values.gather(positions))

    def without_unused(self) -> Self:
        return self.keeping(self.used())

    def renamed(self, values: pl.Series) -> Self:
        """With new values, which may repeat or be null, coded in sorted order."""
        distinct = values.drop_nulls().unique().sort()
        return self._recoded(_positions(values, distinct), distinct)

    def as_names(self) -> Self:
        """With the values as text, coded in code-point order."""
        return self.renamed(as_text(self.values))

    def as_ids(self, kept: NDArray[np.bool_] | None = None, seen: set[str] | None = None) -> Self:
        """Coded in order: numerically if the `kept` rows hold only numbers, or else as text.

        `seen` gathers whether this batch or an earlier one has a "fraction" or "text" among them.
        """
        if self.values.dtype.is_integer():
            return self if self.values.is_sorted() else self.renamed(self.values)
        seen = set() if seen is None else seen
        ids = self.as_names()
        is_whole = ids.values.str.contains(r"^-?[0-9]+(\.0+)?$").to_numpy()
        counts = is_whole | (True if kept is None else Coded(ids.codes[kept], ids.values).used())
        ids = ids.keeping(counts)
        if not is_whole[counts].all():
            seen.add("fraction")
        # A column with gaps has often been through floats, which made 17850 into 17850.0.
        if not seen and ids.values.str.contains(".", literal=True).any():
            ids = ids.renamed(ids.values.str.replace(r"\.0+$", ""))
        numbers = ids.values.cast(pl.Int128, strict=False)
        if numbers.has_nulls():
            numbers = ids.values.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.has_nulls():
            seen.add("text")
        return ids if "text" in seen else ids.keeping(numbers.rank("ordinal").arg_sort())

    def _recoded(self, codes: NDArray[np.int32], values: pl.Series) -> Self:
        """The same rows, with a new code for each old one."""
        if np.array_equal(codes, np.arange(len(codes))):
            return replace(self, values=values)
        kind = _code_type(len(values))
        return replace(self, codes=self.spread(codes.astype(kind), kind(-1)), values=values)


def encode(values: pl.Series) -> Coded:
    """Codes in no particular order."""
    kind = values.dtype
    if kind == pl.Null:
        values = values.cast(pl.String)
    if isinstance(kind, pl.Categorical | pl.Enum):
        coded = encode(values.to_physical())
        return replace(coded, values=coded.values.cat.to(kind).cast(pl.String))
    if kind in _NUMPY_INTEGERS and values.count():
        low, high = int(values.min()), int(values.max())  # type: ignore[arg-type]
        if high - low <= len(values) + _SMALL_RANGE and max(-low, high) < 1 << 62:
            # Numbers that lie close together need no hashing.
            codes = np.empty(len(values), _code_type(high - low + 1))
            filled = values.fill_null(low) if values.has_nulls() else values
            np.subtract(filled.to_numpy(), low, out=codes, dtype=np.int64, casting="unsafe")
            codes[values.is_null().arg_true().to_numpy()] = -1
            return Coded(codes, pl.int_range(low, high + 1, eager=True).cast(kind)).without_unused()
    distinct = values.unique(maintain_order=True).drop_nulls()
    distinct = distinct.drop_nans() if kind.is_float() else distinct
    return Coded(_positions(values, distinct), distinct)


def _code_type(count: int) -> type[np.signedinteger[Any]]:
    return np.int8 if count < 1 << 7 else np.int16 if count < 1 << 15 else np.int32


def _positions(values: pl.Series, distinct: pl.Series) -> NDArray[np.int32]:
    if distinct.is_empty():
        return np.full(len(values), -1, np.int32)
    if values.dtype == pl.String:
        return values.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    numbers = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    codes = pl.first().replace_strict(distinct, numbers, default=-1, return_dtype=pl.Int32)
    return values.to_frame().lazy().select(codes).collect(engine="streaming").to_series().to_numpy()


def as_attribute(name: str, coded: Coded) -> Attribute:
    coded = coded.without_unused()
    return Attribute(name, np.array(coded.codes, np.int32), tuple(coded.values))


def as_text(values: pl.Series) -> pl.Series:
    """Values as typed, without padding, with one spelling of each accent, and null where blank."""
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    text = values.cast(pl.String)
    if values.dtype.is_float():
        whole = values.cast(pl.Int128, strict=False).cast(pl.String)
        return whole.zip_with((values == values.floor()) & whole.is_not_null(), text)
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return text if values.dtype.is_integer() else text.str.replace(r"\.0+$", "")
    text = text.str.strip_chars(PADDING)
    if text.str.len_bytes().sum() > text.str.len_chars().sum():  # not all of it is ASCII
        text = text.str.replace_all("[\u00a0\u202f]", " ").str.normalize("NFC")
    return text.replace("", None) if (text == "").any() else text


def is_missing(item: Any) -> bool:
    # Comparing pandas' NA gives neither true nor false.
    return item is None or type(item).__name__ == "NAType" or item == "" or item != item


def value_text(value: Any, _flag: str = "") -> str:
    """A label or an id, spelled as it is when read from a typed table."""
    value = value.item() if hasattr(value, "item") else value
    return str(value).lower() if isinstance(value, bool) else name_of_item(value)


def label_text(value: Any) -> str | None:
    """A Python value as a label. None, NaN, pandas' NA and empty text are no label."""
    return None if is_missing(value) else value_text(value).strip() or None
