"""`match`: which sequences hold which patterns, as a sparse matrix."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError, import_extra
from seqmine.core.options.declare import with_options
from seqmine.core.options.mining import TimeOptions
from seqmine.core.pattern_list import PatternList
from seqmine.core.store import Sequences
from seqmine.io.read import Source, as_sequences
from seqmine.miners.matching import Holders, matching_of, plain_holders, recoded
from seqmine.results.parsing import PatternLike, parse_pattern
from seqmine.results.patterns import PatternColumn, Patterns, Row

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@with_options(TimeOptions)
def match(
    data: Sequences | Source,
    patterns: Patterns | Iterable[PatternLike],
    **options: Unpack[TimeOptions],
) -> "csr_array":
    """A matrix with a row for each sequence and a column for each pattern: 1 where it occurs.

    `patterns` is a result, some of its rows, or a list of patterns as text or nested lists. Rows
    are matched as their miner counted them, unless you give another gap or span.

    Returns:
        A SciPy sparse array. On the data that was mined, a row's column adds up to its support.

    >>> import seqmine
    >>> seqmine.match([["a", "b"], ["b", "a"]], ["a -> b", "b"]).toarray().tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """
    sparse = import_extra("scipy.sparse", "sklearn")
    data = as_sequences(data)
    limits = {name: value for name, value in options.items() if value is not None}
    if isinstance(patterns, str | Row) or not isinstance(patterns, Iterable):
        raise SeqmineError('Give a result or a list of patterns, such as ["a -> b"].')
    if hasattr(patterns, "columns") and not isinstance(patterns, Patterns):
        raise SeqmineError(
            "A dataframe does not know the limits that its patterns were mined with. Give the "
            "result itself, which has filter and sort."
        )
    if isinstance(patterns, PatternColumn) and patterns.result is not None:
        patterns = patterns.result
    if isinstance(patterns, Patterns):
        count, parts = len(patterns), [matching_of(patterns).holders(patterns, data, **limits)]
    else:
        listed = list(patterns)
        count, parts = len(listed), list(_listed_holders(data, listed, limits))
    columns, rows = map(np.concatenate, zip(*parts, strict=True))
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns.astype(np.int32))), shape=(len(data), count))


def _listed_holders(
    data: Sequences, patterns: list[Any], limits: Mapping[str, Any]
) -> Iterator[Holders]:
    """Rows go together by the result that they came from, and typed patterns under None."""
    places: dict[Patterns | None, list[int]] = {None: []}
    for place, pattern in enumerate(patterns):
        places.setdefault(pattern.result if isinstance(pattern, Row) else None, []).append(place)
    for result, chosen in places.items():
        own = [patterns[place] for place in chosen]
        if result is None:
            part = _typed_holders(data, own, limits)
        else:
            part = matching_of(result).holders(result[own], data, **limits)
        yield Holders(np.array(chosen, np.int32)[part.rows], part.sequences)


def _typed_holders(data: Sequences, patterns: list[Any], limits: Mapping[str, Any]) -> Holders:
    parsed = [parse_pattern(pattern, len(data.levels)) for pattern in patterns]
    codes = {name: code for code, name in enumerate({name for one in parsed for name, _ in one})}
    coded = PatternList.from_pairs([(codes[name], scope) for name, scope in one] for one in parsed)
    names = pl.Series(list(codes), dtype=pl.String).replace(data.item_labels(), data.item_names)
    coded, known = recoded(coded, names, data.item_names)
    rows, sequences = plain_holders(data, coded, limits)
    return Holders(known[rows], sequences)
