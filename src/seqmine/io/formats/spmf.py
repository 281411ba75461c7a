"""Sequence files: SPMF's dialects, and plain tokens with one item per step."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.clock import DATES, Clock
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import Message, option
from seqmine.core.store import NO_TIME, Attribute, Sequences
from seqmine.core.summary import ReadSummary
from seqmine.io.assembly import assembled
from seqmine.io.formats import spmf_scanner as scanner
from seqmine.io.formats.comments import DECLARATION_PATTERN
from seqmine.io.formats.spmf_names import Declarations, read_declarations
from seqmine.io.table import SequenceFile, excerpt
from seqmine.io.values.codes import Coded, as_attribute
from seqmine.io.values.exact import TIME_DECIMALS, UTILITY_DECIMALS, Exact, parse

_PROBLEMS = {
    scanner.AFTER_END: "there is more after -2. Put each sequence on a line of its own.",
    scanner.UNFINISHED: "the sequence does not end in -2, so the file may be cut short. "
    "For plain tokens, one per step, add " + option("input_format", "tokens") + ".",
    scanner.MISPLACED_TIME: "a time must come first in its itemset, as in <5> 1 2 -1.",
    scanner.MISPLACED_ATTRIBUTES: "-3 must follow the attributes, before any itemset.",
}
_TOKENS_NOTE = Message(
    "Read as plain tokens: each line is a sequence, and each word a step. ",
    *("If it is a table, name its columns with ", option("sequence"), " and ", option("item"), "."),
)
# Words that are SPMF's syntax gone wrong, rather than names.
_NO_ITEM = r"^-[0-9]|^[#<]|[\[\]]|^SUtility:|^[0-9]+[,:(]"
_SEQUENCE_LINE = re.compile(rb"^[\0-\t\v- ]*[^\0- #%@]", re.MULTILINE)
_DECLARATION_LINE = re.compile(b"^" + DECLARATION_PATTERN.encode(), re.MULTILINE)


class _ScannedFile:
    """A scanned file: its events as codes into its distinct words."""

    def __init__(self, file: SequenceFile) -> None:
        self.file = file
        self.content = file.content if file.content.endswith(b"\n") else file.content + b"\n"
        if not file.is_spmf and b"@" in self.content:  # the scanner skips no line of plain tokens
            self.content = _DECLARATION_LINE.sub(b"", self.content)
        text = np.frombuffer(self.content, np.uint8)
        events = self._room(text, file.is_spmf)
        outcome, capacity = scanner.VOCABULARY_FULL, 1 << 11
        while outcome == scanner.VOCABULARY_FULL:
            capacity *= 8
            keys, starts, ends = np.empty((3, capacity), np.int64)
            slots, size = np.zeros(2 * capacity, np.int32), np.zeros(1, np.int64)
            words = scanner.Vocabulary(slots, keys, starts, ends, size)
            outcome, position, sequences = scanner.scan(text, file.is_spmf, words, events)
        if outcome != scanner.DONE:
            raise self._error_at(position, _PROBLEMS[outcome])
        self.has_numbers = bool(len(events.utilities) or len(events.times))
        offsets = events.offsets[: sequences + 1]
        self.events = scanner.ScannedEvents(
            offsets, *(array[: offsets[-1]] for array in events[1:])
        )
        spans = zip(starts[: size[0]].tolist(), ends[: size[0]].tolist(), strict=True)
        spellings = [self.content[start:end] for start, end in spans]
        self.words = pl.Series(spellings, dtype=pl.Binary).cast(pl.String)

    def _room(self, text: NDArray[np.uint8], is_spmf: bool) -> scanner.ScannedEvents:
        # Memory that the scan never touches costs nothing.
        most = len(text) // 2 + 1
        return scanner.ScannedEvents(
            offsets=np.empty(most + 1, np.int64),
            items=np.empty(most, np.int32),
            scopes=np.empty(most, np.uint8),
            utilities=np.empty(most if is_spmf and b"[" in self.content else 0, np.int32),
            times=np.empty(most if is_spmf and b"<" in self.content else 0, np.int32),
        )

    def _error_at(self, position: int, problem: str) -> SeqmineError:
        return SeqmineError(f"{self.file.place(position)}: ", problem)

    def sequence_error(self, sequence: int, problem: str) -> SeqmineError:
        line = next(islice(_SEQUENCE_LINE.finditer(self.content), sequence, None))
        return self._error_at(line.start(), problem)

    def event_error(self, event: int, problem: str) -> SeqmineError:
        sequence = int(np.searchsorted(self.events.offsets, event, side="right")) - 1
        return self.sequence_error(sequence, problem)

    def word_error(self, coded: Coded, faulty: pl.Series, problem: str) -> SeqmineError:
        event = coded.first_row(faulty)
        return self.event_error(
            event, f"{excerpt(coded.values[int(coded.codes[event])])} {problem}"
        )

    def coded(self, codes: NDArray[Any], all_words: bool = False) -> Coded:
        """The codes with their words. Words that only serve elsewhere are null."""
        coded = Coded(codes, self.words)
        return coded if all_words else Coded(codes, self.words.set(pl.Series(~coded.used()), None))


def read_sequence_file(file: SequenceFile) -> Sequences:
    if (data := read_sequence_part(file, {})) is None:
        raise SeqmineError(f"There are no sequences in {file.source}: it has only comments.")
    return data


def read_sequence_part(
    file: SequenceFile, names: dict[str, dict[str, str]], first_number: int | None = None
) -> Sequences | None:
    """The sequences on these lines, if any. `names` holds what was declared, and gains more."""
    scan = _ScannedFile(file)
    declared = read_declarations(file, names)
    if len(scan.events.offsets) == 1:
        return None
    attributes = _split_attributes(scan, declared)
    events = scan.events
    items = scan.coded(events.items, all_words=not (attributes or scan.has_numbers))
    if file.is_spmf and (faulty := items.values.str.contains(_NO_ITEM).fill_null(False)).any():
        raise scan.word_error(items, faulty, "is not an item, such as 3 or 3[8] with its utility.")
    items = items.renamed(declared.named("ITEM", items.values))
    count = len(events.offsets) - 1
    has_ids = declared.has("SEQUENCE") or first_number is not None
    draft = Sequences(
        offsets=events.offsets.copy(),
        items=items.codes.copy() if items.codes is events.items else items.codes,
        scopes=events.scopes.copy(),
        item_names=items.values,
        ids=declared.numbered("SEQUENCE", count, first=first_number or 1) if has_ids else None,
        attributes=attributes,
        summary=ReadSummary(file.source, count, notes=() if file.is_spmf else (_TOKENS_NOTE,)),
    )
    if (times := _numbers(scan, events.times, "time", TIME_DECIMALS)) is not None:
        owners = draft.event_sequences()
        if (backwards := (np.diff(times.values) < 0) & (owners[1:] == owners[:-1])).any():
            raise scan.event_error(int(backwards.argmax()), "the times go backwards.")
        is_dated = declared.has("MICROSECONDS") and not times.decimals
        clock = DATES if is_dated else Clock("number", 10**times.decimals)
        draft = replace(draft, times=times.values, clock=clock)
        if is_dated and declared.has("START"):
            stated = declared.numbered("START", count, "none", first_number or 1)
            starts = stated.cast(int, strict=False).fill_null(NO_TIME).to_numpy()
            draft = replace(draft, starts=np.minimum(starts, draft.earliest_times()))
    return assembled(draft, _numbers(scan, events.utilities, "utility", UTILITY_DECIMALS))


def _numbers(
    scan: _ScannedFile, codes: NDArray[np.int32], what: str, decimals: int
) -> Exact | None:
    """The events' times or utilities, which all of them must have if any has."""
    absent = codes == scanner.ABSENT
    if absent.all():
        return None
    if absent.any():
        raise scan.event_error(int(absent.argmax()), f"an item has no {what}, but others have.")
    coded = scan.coded(codes)
    numbers = parse(
        coded.values, decimals, lambda bad, problem: scan.word_error(coded, bad, problem)
    )
    return numbers.take(coded.codes)


def _split_attributes(scan: _ScannedFile, declared: Declarations) -> tuple[Attribute, ...]:
    """Take the words before each -3 out of the events."""
    events = scan.events
    is_attribute = events.scopes == scanner.ATTRIBUTE
    if not is_attribute.any():
        return ()
    before = np.searchsorted(np.flatnonzero(is_attribute), events.offsets)
    counts = np.diff(before)
    if (uneven := counts != counts[0]).any():
        line = int(uneven.argmax())
        raise scan.sequence_error(
            line, f"the number of attributes is {counts[line]}, but on the first line {counts[0]}."
        )
    scan.events = scanner.ScannedEvents(
        events.offsets - before, *(a[~is_attribute] if len(a) else a for a in events[1:])
    )
    columns = events.items[is_attribute].reshape(len(counts), -1).T
    attributes = []
    for name, codes in zip(
        declared.numbered("ATTRIBUTE", len(columns), "attribute"), columns, strict=True
    ):
        coded = scan.coded(codes)
        values = declared.named("VALUE", coded.values.replace("*", None))
        attributes.append(as_attribute(name, coded.renamed(values)))
    return tuple(attributes)
