"""The compiled pass over a sequence file, which turns every word into a code."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel, signed, unsigned

# How a scan ends.
DONE, VOCABULARY_FULL, AFTER_END, UNFINISHED, MISPLACED_TIME, MISPLACED_ATTRIBUTES = range(6)
# The scope of a word before -3, which is no event.
ATTRIBUTE = 255
ABSENT = -1

_NEWLINE, _SPACE, _HASH, _PERCENT, _AT, _MINUS, _ZERO = b"\n #%@-0"
_LESS, _GREATER, _OPEN, _CLOSE, _S, _U = b"<>[]SU"
_END_SEQUENCE, _END_ATTRIBUTES = 2, 3  # -2 and -3
_SPREAD = 0x9E3779B97F4A7C15 - (1 << 64)
_NO_BYTES: Any = np.int64(0)  # so that keys wrap round in plain Python too


class Vocabulary(NamedTuple):
    """The distinct words, in a hash table that is never more than half full."""

    slots: Array  # a word's code plus one, or 0. The length is a power of two.
    keys: Array
    starts: Array
    ends: Array
    size: Array


class ScannedEvents(NamedTuple):
    """Codes of each event's words. `utilities` and `times` are empty if the file can have none."""

    offsets: Array
    items: Array
    scopes: Array
    utilities: Array
    times: Array


@inlined
def _with_byte(key: int, byte: int) -> int:
    """A word of up to seven bytes is its own key, so most need no comparison."""
    return (key << 8 | byte) ^ (key >> 56) * _SPREAD


@inlined
def _code_of_part(text: Array, start: int, end: int, words: Vocabulary) -> int:
    key = _NO_BYTES
    for position in range(start, end):
        key = _with_byte(key, text[position])
    return _code(text, start, end, key, words)


@inlined
def _code(text: Array, start: int, end: int, key: int, words: Vocabulary) -> int:
    slot = (key * _SPREAD >> 32) & (len(words.slots) - 1)
    while words.slots[unsigned(slot)]:
        code = unsigned(words.slots[unsigned(slot)] - 1)
        if words.keys[code] == key and words.ends[code] - words.starts[code] == end - start:
            position = end if end - start < 8 else start
            while position < end and text[position] == text[words.starts[code] + position - start]:
                position += 1
            if position == end:
                return signed(code)
        slot = (slot + 1) & (len(words.slots) - 1)
    new = words.size[0]
    words.size[0] = words.slots[slot] = new + 1
    words.keys[new], words.starts[new], words.ends[new] = key, start, end
    return signed(new)


@kernel
def scan(
    text: Array, is_spmf: bool, words: Vocabulary, events: ScannedEvents
) -> tuple[int, int, int]:
    """Scan text that ends in a newline. Gives the outcome, the position and the sequences read.

    The events need room for one in every two bytes, and the offsets for every line and one more.
    """
    position = count = sequences = events.offsets[0] = 0
    first = marker = 0  # this line's first event, and its last word if that was -1, -2 or -3
    scope, time, is_blank = 1, ABSENT, True
    has_marker = has_ends = False  # any marker on this line; -2 on earlier ones
    while position < len(text):
        byte = text[unsigned(position)]
        if byte <= _SPACE:
            if byte == _NEWLINE and not is_blank:
                # Some files end every line in -1, but after a line with -2 that shows a cut.
                if is_spmf and marker != _END_SEQUENCE and (marker == 0 or has_ends):
                    return UNFINISHED, position, sequences
                has_ends = marker == _END_SEQUENCE
                sequences += 1
                events.offsets[sequences] = first = count
                scope, time, is_blank, marker, has_marker = 1, ABSENT, True, 0, False
            position += 1
            continue
        start = position
        is_comment = is_blank and (byte == _HASH or byte == _PERCENT or byte == _AT)  # noqa: SIM109
        if (is_spmf and is_comment) or (
            marker == _END_SEQUENCE and byte == _S and text[start + 1] == _U
        ):
            while text[position] != _NEWLINE:
                position += 1
            continue
        if marker == _END_SEQUENCE:
            return AFTER_END, start, sequences
        bracket, key, last = 0, _NO_BYTES, byte
        while text[unsigned(position)] > _SPACE:
            last = text[unsigned(position)]
            bracket = position if last == _OPEN else bracket
            position, key = position + 1, _with_byte(key, last)
        is_blank, marker = False, 0
        if words.size[0] + 2 > len(words.keys):
            return VOCABULARY_FULL, start, sequences
        if is_spmf and byte == _MINUS and position - start == 2 and _ZERO < last <= _ZERO + 3:
            marker, time = last - _ZERO, ABSENT
            if marker == _END_ATTRIBUTES:
                if has_marker:
                    return MISPLACED_ATTRIBUTES, start, sequences
                for event in range(first, count):
                    events.scopes[event] = ATTRIBUTE
            scope, has_marker = 1, True
        elif len(events.times) and byte == _LESS and last == _GREATER:
            if scope == 0 or time != ABSENT:
                return MISPLACED_TIME, start, sequences
            time = _code_of_part(text, start + 1, position - 1, words)
        else:
            if len(events.utilities) and bracket > start and last == _CLOSE:
                utility = _code_of_part(text, bracket + 1, position - 1, words)
                item = _code_of_part(text, start, bracket, words)
            else:
                item, utility = _code(text, start, position, key, words), ABSENT
            if len(events.utilities):
                events.utilities[count] = utility
            if len(events.times):
                events.times[count] = time
            events.items[unsigned(count)], events.scopes[unsigned(count)] = item, scope
            count += 1
            scope = 0 if is_spmf else 1
    return DONE, position, sequences
