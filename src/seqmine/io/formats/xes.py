"""XES process logs, streamed through Expat: a row for each event, with its case's attributes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.parsers import expat

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.io.files import InputFile
from seqmine.io.formats.records import DEEPEST, Fields, too_deep
from seqmine.io.table import PADDING, RawTable, folded

_STANDARD = {"sequence": "case:concept:name", "time": "time:timestamp", "item": "concept:name"}
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")


def parts(file: InputFile) -> Iterator[RawTable]:
    log, fields = _Log(file), Fields(file.name, file.wanted, file.options)
    file.memory_per_byte = min(file.memory_per_byte, 1)  # most of the text is markup
    try:
        for chunk in _read_chunks(file):
            log.parser.Parse(chunk)
            if log.rows:
                table = fields.table(log.rows, log.lines)
                log.rows, log.lines = [], []
                yield replace(table, hides_numbers=False, is_ordered=True, has_generated_ids=True)
        if not (log.tags and file.may_grow):  # a growing file has yet to close its elements
            log.parser.Parse(b"", True)
    except (expat.ExpatError, LookupError) as error:
        raise SeqmineError(f"Cannot read {file.name} as XES: {error}.") from error


def _read_chunks(file: InputFile) -> Iterator[str] | Iterator[bytes]:
    """Text in the given or declared encoding, since Expat lacks multi-byte ones such as Shift_JIS.

    With neither, the bytes are UTF-8 or UTF-16, which Expat decodes itself.
    """
    if not file.options.get("encoding"):
        if not (declaration := _DECLARED_ENCODING.match(file.stream.peek(512))):
            return file.chunks()
        encoding = declaration[1].decode()
        try:
            "a".encode(encoding)
        except LookupError:
            raise SeqmineError(
                f"{file.name} declares the unknown encoding {encoding!r}. Name its codec with ",
                option("encoding") + ", such as cp932 or cp1252.",
            ) from None
        file.options = file.options | {"encoding": encoding}
    return file.pieces


class _Log:
    """The parser's handlers, which gather the rows of each trace as it ends."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.EntityDeclHandler = self._refuse_entity
        self.tags: list[str] = []  # of the open elements
        self.case: dict[str, str | None] = {}
        self.events: list[tuple[int, dict[str, str | None]]] = []
        self.rows: list[dict[str, str | None]] = []
        self.lines: list[int] = []
        self.named = set(map(folded, file.wanted))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tags.append(tag.rpartition(":")[2])
        key, value = attributes.get("key"), attributes.get("value")
        match self.tags:
            case ["log", "trace", "event", _] if key:
                self.events[-1][1][f"event:{key}" if key in _STANDARD else key] = value
            case ["log", "trace", "event"]:
                self.events.append((self.parser.CurrentLineNumber, {}))
            case ["log", "trace", _] if key:
                self.case[f"case:{key}"] = value
            case ["log", "event"]:
                raise self._error("an event is outside any trace.")
            case [root] if root != "log":
                raise self._error(f"this is XML, but not an XES log: it opens with <{tag}>.")
            case tags if len(tags) > DEEPEST:
                raise too_deep(self.file.name)

    def _end(self, _tag: str) -> None:
        if self.tags.pop() != "trace" or len(self.tags) != 1:
            return
        name = self._make_unique_id()
        for line, event in self.events or [(self.parser.CurrentLineNumber, {})]:
            row = event | self.case | {_STANDARD["sequence"]: name}
            standard = {
                role: row[key] if key in self.named else row.pop(key)
                for role, key in _STANDARD.items()
                if key in row
            }
            self.rows.append(standard | row)
            self.lines.append(line)
        self.case, self.events = {}, []

    def _make_unique_id(self) -> str:
        """The trace's name, with a counter if an earlier trace in any of the files has that id."""
        reading = self.file.reading
        name = (self.case.get(_STANDARD["sequence"]) or "").strip(PADDING)
        sequence_id = name = name or f"#{next(reading.sequence_numbers)}"
        while sequence_id in reading.id_counts:
            reading.id_counts[name] += 1
            sequence_id = f"{name} ({reading.id_counts[name]})"
        reading.id_counts[sequence_id] = 1
        return sequence_id

    def _refuse_entity(self, *_declaration: Any) -> None:
        raise self._error("it declares an XML entity, which XES never needs.")

    def _error(self, problem: str) -> SeqmineError:
        return SeqmineError(f"{self.file.name}, line {self.parser.CurrentLineNumber}: {problem}")
