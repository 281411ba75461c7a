"""Reading a feed that arrives as several inputs, which may be split at any byte.

A run buffers what the end of its input leaves incomplete: a line with no line end, and the rows of
the last sequence. The next run prepends that buffer to its input, unless the input repeats it.
`replay` then skips the complete records that an input repeats.
"""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from seqmine.core.options.reading import InputFormat, ReadOptions
from seqmine.io.files import InputFile, Reading
from seqmine.io.formats import parts_of
from seqmine.io.formats.delimited import find_layout
from seqmine.io.joining import Loaded
from seqmine.io.loading import file_parts
from seqmine.io.table import RawTable, SequenceFile, Spellings

_FINGERPRINT_BYTES, _READ_BYTES, _MAX_HEAD_BYTES = 1 << 12, 1 << 16, 1 << 22
# An input that completed this many records has rows that the next part of a feed cannot repeat.
_MIN_RECORDS_TO_IDENTIFY = 3
# Parquet, workbooks and XML, which are not read by lines.
_DOCUMENT_SIGNATURE = re.compile(
    rb"PAR1\x15|PK\x03\x04|\xd0\xcf\x11\xe0|(\xef\xbb\xbf)?<(\?xml|log[\s>])"
)
_SPMF_DECLARATION = re.compile(rb"^@.*\n", re.MULTILINE)


@dataclass(frozen=True)
class InputBuffer:
    """The unprocessed end of an input, and what is needed to parse the text that follows it."""

    input_format: InputFormat | None = None
    header: str = ""  # a table's lines up to its column names, or SPMF's declarations
    partial_line: str = ""  # the text after the last line end
    partial_character: bytes = b""  # the bytes after the last complete character
    open_rows: pl.DataFrame = field(default_factory=pl.DataFrame)  # of the last sequence, unparsed
    last_row: pl.DataFrame = field(default_factory=pl.DataFrame)  # for fill_down and sparse columns
    separator: str | None = None

    @property
    def size(self) -> tuple[int, int, int]:
        """Of two buffers that start at the same row, the larger extends further into the feed."""
        return len(self.open_rows), len(self.partial_line), len(self.partial_character)

    def encode_text(self, encoding: str) -> bytes:
        """The bytes to prepend to an input that continues this one."""
        text = self.header + self.partial_line
        return (text.encode(encoding) if text else b"") + self.partial_character

    def build_open_table(self, source: str, spellings: Spellings) -> RawTable:
        is_json = self.input_format == "jsonl"
        return replace(
            RawTable.of(source, self.open_rows),
            row_numbers=np.arange(1, len(self.open_rows) + 1),
            separator=self.separator,
            spellings=spellings,
            hides_numbers=is_json,
            is_sparse=is_json,
        )


@dataclass(frozen=True)
class PreviousInput:
    """Identifies the latest input, so that sending it again repeats no row."""

    path: str | None  # None for a pipe
    head_size: int
    head_sha256: str
    # The buffer that was prepended to it, without which its first rows cannot be parsed again.
    prepended: InputBuffer | None
    record_count: int | None = None  # the records that it completed; None until it has ended


@dataclass
class InputState:
    buffer: InputBuffer = field(default_factory=InputBuffer)
    previous: PreviousInput | None = None
    spellings: Spellings = field(default_factory=Spellings)


class _NoCompleteLine(Exception):
    """The input has ended before its first line end, so there is nothing to parse yet."""


class Continuation:
    """One pass over an input, with the saved partial line prepended if the input continues it."""

    def __init__(self, saved: InputState, options: ReadOptions, flush: bool) -> None:
        self._previous, self._options, self._flush = saved.previous, options, flush
        self._encoding = options["encoding"] or "utf-8"
        self.start_buffer = saved.buffer
        self.end_buffer = InputBuffer()
        self._identity = PreviousInput(None, 0, _compute_sha256(b""), None)
        self.continues_text = False  # whether its first byte follows the previous input's last
        self.is_retry = False  # whether it starts as the previous input did
        self.is_rewound = False  # whether `start_buffer` is the one from before the previous input
        self.uses_buffer = False  # whether any of `start_buffer` has been prepended
        self.has_header = False
        self.repeats_partial_line = False
        self._last_file: InputFile | None = None

    @property
    def is_next_part(self) -> bool:
        """Whether the bytes alone show that the input follows a run that ended normally."""
        has_ended = self._previous is None or self._previous.record_count is not None
        return self.continues_text and has_ended and not self.is_retry

    @property
    def header_buffer(self) -> InputBuffer:
        """The buffer of a run that stops in the middle of this input."""
        return replace(self.end_buffer, partial_line="", partial_character=b"")

    def describe_input(self, record_count: int | None) -> PreviousInput | None:
        """This input, for the next run to compare with. `record_count` is None until it ends."""
        if record_count is not None and not self._identity.head_size:  # it was empty
            return self._previous if self._previous and self._previous.head_size else None
        prepended = self.start_buffer if self.uses_buffer else None
        return replace(self._identity, prepended=prepended, record_count=record_count)

    def read_files(self, source: Any) -> Iterator[Loaded]:
        """The parts of the files in `source`. Afterwards `end_buffer` has the incomplete text."""
        declarations = dict[bytes, None]()
        input_format: InputFormat | None = None
        try:
            for part in file_parts(source, self._options, on_open=self._open_file):
                assert self._last_file is not None
                if isinstance(part, SequenceFile):
                    input_format = "spmf" if part.is_spmf else "tokens"
                    if part.is_spmf:
                        declarations |= dict.fromkeys(_SPMF_DECLARATION.findall(part.content))
                    header, separator = b"".join(declarations).decode(), None
                else:
                    input_format = self._last_file.options["input_format"]
                    header, separator = self._last_file.header, part.separator
                self.end_buffer = InputBuffer(input_format, header, separator=separator)
                yield part
        except _NoCompleteLine:
            pass
        if input_format is None:  # nothing was parsed, and any header is in the partial line
            self.end_buffer = InputBuffer(
                self.start_buffer.input_format, separator=self.start_buffer.separator
            )
        if (file := self._last_file) is not None:
            self.end_buffer = replace(
                self.end_buffer,
                partial_line=file.partial_line,
                partial_character=file.partial_character,
            )

    def read_tables(self, parts: list[Loaded]) -> Iterator[Loaded]:
        """The `parts` of a dataframe, which has no text to continue."""
        tables = [part for part in parts[:1] if isinstance(part, RawTable)]
        self._identify(
            None, b"".join(repr(one.collect(rows=100).rows()).encode() for one in tables)
        )
        if not parts:  # no input, so the buffer alone is read
            self.end_buffer = replace(self.start_buffer, partial_line="", partial_character=b"")
        return iter(parts)

    def parse_partial_line(self, source: str) -> list[Loaded]:
        """The saved partial line as a complete line, for an input that does not continue it."""
        content = self.start_buffer.encode_text(self._encoding).decode(self._encoding, "replace")
        options: Any = self._options | {"input_format": self.start_buffer.input_format}
        reading = Reading(options | {"encoding": None})
        stream: Any = io.BufferedReader(io.BytesIO(f"{content}\n".encode()))
        file = InputFile("-", stream, reading)
        file.name = source
        return list(parts_of(file))

    def _open_file(self, file: InputFile, is_first: bool, is_last: bool) -> None:
        self._last_file, file.may_grow = file, is_last and not self._flush
        path = str(file.location) if file.is_on_disk else None
        if _DOCUMENT_SIGNATURE.match(head := file.stream.peek(_FINGERPRINT_BYTES)):
            if is_first:
                # Different documents often start alike.
                size = file.location.stat().st_size if file.is_on_disk else 0
                self._identify(None, b"%d:%b" % (size, head[:_FINGERPRINT_BYTES]))
                self.has_header = True
            return
        head, has_ended = self._read_head(file)
        if is_first:
            self._identify(path, head)
            head = self._prepend_text(file, head)
        file.stream = io.BufferedReader(_PrefixedStream(head, file.stream))
        if has_ended and is_last:
            self._check_has_line(file, head)

    def _read_head(self, file: InputFile) -> tuple[bytes, bool]:
        """The first bytes, including a header and two rows, and whether they are all there is."""
        line_count = self.start_buffer.header.count("\n") + 2
        min_size, head = self._previous.head_size if self._previous else 0, b""
        while len(head) < min_size or (
            head.count(b"\n") < line_count and len(head) < _MAX_HEAD_BYTES
        ):
            if not (chunk := file.stream.read1(_READ_BYTES)):
                return head, True
            head += chunk
        return head, False

    def _identify(self, path: str | None, head: bytes) -> None:
        """Compare the input with the previous one, and for a retry restore that one's buffer."""
        if previous := self._previous:
            shared_head, record_count = head[: previous.head_size], previous.record_count
            self.is_retry = previous.head_sha256 == _compute_sha256(shared_head) and (
                record_count is None
                or record_count >= _MIN_RECORDS_TO_IDENTIFY
                or (path is not None and path == previous.path and b"\n" in shared_head)
            )
            if self.is_retry and previous.prepended:
                self.start_buffer, self.is_rewound = previous.prepended, True
        # The fingerprint must reach past the header, which other files share.
        head = head[: head.find(b"\n") + 1 + _FINGERPRINT_BYTES]
        self._identity = PreviousInput(path, len(head), _compute_sha256(head), None)

    def _prepend_text(self, file: InputFile, head: bytes) -> bytes:
        buffer, text = self.start_buffer, self._decode(head)
        partial_line = buffer.partial_line.rstrip("\r")
        # A header is complete within the lines that the saved one took.
        first_lines = "".join(text.splitlines(keepends=True)[: buffer.header.count("\n") or 1])
        self.has_header = buffer.input_format is not None and (
            find_layout(first_lines, file).matches > 1
            or (bool(buffer.header) and text.startswith(buffer.header.partition("\n")[0] + "\n"))
        )
        body = text.removeprefix(first_lines) if self.has_header and buffer.header else text
        self.repeats_partial_line = bool(partial_line) and body.startswith(partial_line)
        self.continues_text = not head or self._continues_text(file, head, text)
        if not self.continues_text:
            return head
        self.uses_buffer = True
        if buffer.input_format:
            file.options = file.options | {"input_format": buffer.input_format}
        return buffer.encode_text(self._encoding) + head

    def _continues_text(self, file: InputFile, head: bytes, text: str) -> bool:
        """Whether `head`, decoded as `text`, is the rest of the buffer's text, and no new file."""
        buffer = self.start_buffer
        if (self.is_retry and not self.is_rewound) or not buffer.encode_text(self._encoding):
            return False
        line, line_end, _ = text.partition("\n")
        rest = self._decode(buffer.partial_character + head).partition("\n")[0]
        if _is_json_object(buffer.partial_line + rest):
            return buffer.input_format in (None, "jsonl")
        if _is_json_object(buffer.partial_line):
            return False
        if self.has_header or (line_end and _is_json_object(line)):
            return False
        if buffer.input_format in ("csv", "tsv") or (buffer.header and not buffer.partial_line):
            return True
        # Lines of items have no syntax that shows a split, so only a pipe continues them.
        is_split = buffer.input_format in (None, "jsonl") or not file.is_on_disk
        return is_split and not self.repeats_partial_line

    def _check_has_line(self, file: InputFile, content: bytes) -> None:
        """Raise `_NoCompleteLine` if `content`, which is all of `file`, cannot be parsed yet."""
        text = content.decode(self._encoding, "ignore").removeprefix("\ufeff").lstrip()
        # A JSON array needs no line end. A final CR may be half of a CRLF.
        if not (text and (self._flush or re.search(r"^\[|\n|\r.", text))):
            file.partial_line = "".join(file.pieces).removeprefix("\ufeff").lstrip()
            raise _NoCompleteLine

    def _decode(self, content: bytes) -> str:
        text = content.decode(self._encoding, "ignore").removeprefix("\ufeff")
        return text.replace("\r\n", "\n").replace("\r", "\n")


class _PrefixedStream(io.RawIOBase):
    """The bytes of `prefix`, then those of `stream`. Each read returns what has arrived."""

    def __init__(self, prefix: bytes, stream: io.BufferedReader) -> None:
        self._prefix, self._stream = io.BytesIO(prefix), stream

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def readinto(self, buffer: Any) -> int:
        if byte_count := self._prefix.readinto(buffer):
            return byte_count
        chunk = self._stream.read1(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
