"""Several files, or the parts of one, as a single table or sequence file."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby, permutations
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted
from seqmine.io.table import RawTable, SequenceFile, folded

Loaded: TypeAlias = RawTable | SequenceFile


def matched(first: Loaded, part: Any) -> Any:
    """A part of a later file, which needs the first file's columns, under the first's names.

    A part of a sparse table may lack any. A column of another type is refused if used.
    """
    if _form(part) != _form(first):
        raise SeqmineError(f"{part.source} is {_form(part)}, but {first.source} is {_form(first)}.")
    if isinstance(first, SequenceFile):
        return part
    if not (first.is_sparse or part.is_sparse):
        files = [(part.source, part.names), (first.source, first.names)]
        check_shared(files, [*first.names, *part.names])
    expected, kinds = first.frame.collect_schema(), part.frame.collect_schema()
    spellings = {folded(name): name for name in expected}
    own_names = {own if own in expected else spellings.get(folded(own), own): own for own in kinds}
    columns, refusals = [], {}
    for name, own in own_names.items():
        columns.append(pl.col(own).alias(name))
        if own in part.refusals:
            refusals[name] = part.refusals[own]
        if not part.is_sparse and not _are_alike(kinds[own], expected.get(name, pl.Null)):
            refusals[name] = (
                f"Column {name!r} holds {kinds[own]} values in {part.source}, but {expected[name]} "
                f"values in {first.source}. Give it one type."
            )
            columns[-1] = pl.repeat(None, pl.len(), dtype=expected[name]).alias(name)
    return replace(
        part,
        frame=part.frame.select(columns),
        headers=first.headers if list(own_names) == first.names else tuple(own_names),
        refusals=refusals,
        stored_numbers=part.stored_numbers and (lambda name: part.stored_numbers(own_names[name])),
    )


def _form(part: Loaded) -> str:
    if isinstance(part, RawTable):
        return "a table"
    return "an SPMF file" if part.is_spmf else "plain tokens"


def check_shared(files: Sequence[tuple[str, Collection[str]]], needed: Collection[str]) -> None:
    """Refuse a needed column that one file has and another lacks. Each comes with its columns."""
    for (source, own), (other, names) in permutations(files, 2):
        lacking = set(map(folded, needed)) - set(map(folded, own))
        for name in (name for name in names if folded(name) in lacking):
            raise SeqmineError(
                f"{source} has no column {name!r}, but {other} has. "
                "Files that are read together need the same columns."
            )


def _are_alike(one: Any, other: Any) -> bool:
    if isinstance(one, pl.Datetime) and isinstance(other, pl.Datetime):
        return one.time_zone == other.time_zone
    return (
        one == other
        or pl.Null in (one, other)
        or (one.is_numeric() and other.is_numeric())
        or {one.base_type(), other.base_type()} <= {pl.String, pl.Categorical}
    )


def joined_name(sources: Sequence[str]) -> str:
    return sources[0] + f" and {counted(len(sources) - 1, 'more file')}" * (len(sources) > 1)


def join_parts(parts: Sequence[Any]) -> Loaded:
    """Parts that agree, as one. It still knows the file and the number of each row or line."""
    first: Loaded = parts[0]
    if len(parts) == 1:
        return first
    sources = [source for source, _ in groupby(part.source for part in parts)]
    name, more = joined_name(sources), len(sources) > 1
    if isinstance(first, SequenceFile):
        content = b"".join(part.content for part in parts)
        origins = tuple((len(part.content), part.source, part.first_line) for part in parts)
        return SequenceFile(name, content, first.is_spmf, origins=origins)
    frames = [part.frame for part in parts]
    if first.is_sparse:
        from seqmine.io.formats.records import equally_deep

        frames = list(equally_deep(frames))
    frame = pl.concat(frames, how="diagonal_relaxed")
    names = frame.collect_schema().names()

    def stored_numbers(name: str) -> pl.Series:
        return pl.concat(
            part.stored_numbers(name)
            if part.stored_numbers
            else pl.repeat(None, part.row_count(), dtype=pl.Float64, eager=True)
            for part in parts
        )

    return replace(
        first,
        source=name,
        frame=frame,
        headers=first.headers if names == first.names else tuple(names),
        row_numbers=None if more else np.concatenate([part.row_numbers for part in parts]),
        origins=tuple(parts) if more else (),
        junk=sum((Counter(part.junk) for part in parts), Counter()),
        refusals={name: why for part in reversed(parts) for name, why in part.refusals.items()},
        stored_numbers=stored_numbers if any(part.stored_numbers for part in parts) else None,
        hides_numbers=any(part.hides_numbers for part in parts),
    )
