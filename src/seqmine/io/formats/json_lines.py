"""JSON Lines, or one JSON array of objects. Python's parser keeps every digit, and takes NaN."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, count
from typing import Any

import numpy as np

from seqmine.core.errors import SeqmineError
from seqmine.io.files import InputFile
from seqmine.io.formats.records import Fields, too_deep
from seqmine.io.table import RawTable

_MEMORY_PER_BYTE = 12  # of an array, whose objects all exist at once
_BLOCK_BYTES = 1 << 20  # whose objects stay in the processor's cache
_ADVICE = "Give one event on each line, in braces, or one array of them."


@lru_cache(1 << 12)
def _format_number(digits: str) -> str:
    """A JSON number in positional notation. A float would drop the nanoseconds of an epoch time."""
    if "e" in digits or "E" in digits:
        return np.format_float_positional(float(digits), trim="-")
    return digits.rstrip("0").removesuffix(".")


_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=_format_number,
    parse_constant=lambda word: None if word == "NaN" else word,
)


def parts(file: InputFile) -> Iterator[RawTable]:
    fields = Fields(file.name, file.wanted, file.options)
    file.block_bytes = min(file.block_bytes, _BLOCK_BYTES)
    if file.sample(bool).lstrip().startswith("["):
        file.memory_per_byte = _MEMORY_PER_BYTE
        text = "".join(chain([file.ahead], file.pieces))
        records = _objects(text, file.name, range(1, len(text) + 2), "entry")
        yield fields.table(records, range(1, len(records) + 1))
        return
    for first, text in file.numbered_blocks():
        lines = list(map(str.strip, text.split("\n")))
        numbers = list(compress(count(first), lines))
        # One call for a block is several times as quick as one for each line.
        records = _objects("[{}]".format(",\n".join(filter(None, lines))), file.name, numbers)
        if records:
            yield fields.table(records, numbers)


def _objects(text: str, source: str, lines: Sequence[int], unit: str = "line") -> list[Any]:
    """The objects in an array, whose lines have these numbers in the file."""
    try:
        records: list[Any] = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        # A line that is cut short shows only where the next one starts.
        index = error.lineno - 1 - (error.colno == 1 and error.msg.startswith("Expecting prop"))
        column = f" at column {error.colno:,}" * (unit == "entry")  # an array may be one long line
        raise SeqmineError(
            f"{source}, line {lines[index]} is not valid JSON: "
            f"{error.msg.removesuffix(' at')}{column}. {_ADVICE}"
        ) from error
    except RecursionError:
        raise too_deep(source) from None
    if unit == "line" and len(records) != len(lines):
        raise SeqmineError(f"{source} is not valid JSON. {_ADVICE}")
    if set(map(type, records)) - {dict}:
        number = next(compress(lines, (type(record) is not dict for record in records)))
        raise SeqmineError(f"{source}, {unit} {number} is not an object. {_ADVICE}")
    return records
