"""An open file or pipe, as bytes or as blocks of whole lines, within the limits on memory."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import Any

from seqmine.core.errors import SeqmineError
from seqmine.core.memory import memory_budget, size_text
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions
from seqmine.io.paths import FilePath, expand_home, name_of

BLOCK_BYTES = 1 << 22
LONGEST_LINE = 1 << 28
_SAMPLE_SIZE, _LONGEST_HEADER = 1 << 16, 1 << 22
# Roughly what reading a whole file costs. Below the last figure, nothing is checked.
_MEMORY_PER_BYTE, _MEMORY_PER_LINE, _LITTLE_MEMORY = 4, 60, 1 << 24
# gzip reads ahead, so its pace shows only after this many stored bytes.
_TELLING_BYTES = 1 << 17
_LARGE_FILE, _MOST_EXPANSION = 1 << 30, 100


@dataclass(frozen=True)
class Reading:
    """What all the files of one source are read with."""

    options: ReadOptions
    side_names: tuple[str, ...] = ()  # for a side table, the columns that it should have
    part_bytes: int | None = None  # set if each part is used and dropped before the next
    sequence_numbers: Iterator[int] = field(default_factory=lambda: count(1))
    id_counts: dict[str, int] = field(default_factory=dict)  # of the XES trace names so far
    # Called with each file before it is read, and whether it is the source's first and its last.
    on_open: Callable[["InputFile", bool, bool], None] | None = None

    @property
    def is_side_file(self) -> bool:
        return bool(self.side_names)

    @cached_property
    def wanted(self) -> tuple[str, ...]:
        """The column names that help to find a header, or a nested field."""
        from seqmine.io.events.roles import wanted_names

        return self.side_names or tuple(wanted_names(self.options))


def line_end(text: str) -> int:
    return text.rfind("\n") + 1


class InputFile:
    def __init__(self, path: FilePath, stream: io.BufferedReader, reading: Reading) -> None:
        self.name, self.stream, self.reading = name_of(path), stream, reading
        self.options = reading.options
        self.location = expand_home(path).absolute()
        self.is_on_disk = path != "-" and self.location.is_file()
        self.memory_per_byte = 0 if reading.part_bytes else _MEMORY_PER_BYTE
        self.block_bytes = reading.part_bytes or BLOCK_BYTES
        self.ahead = ""  # text that was looked at, and is still to be read
        self.header = ""  # a delimited table's lines up to and including its column names
        # If `may_grow`, the text after the last line end is not parsed, but left in these.
        self.may_grow, self.partial_line, self.partial_character = False, "", b""

    @property
    def wanted(self) -> tuple[str, ...]:
        return self.reading.wanted

    def chunks(self) -> Iterator[bytes]:
        # Once it has some bytes, `read1` never waits for more.
        is_live = self.reading.part_bytes and not self.is_on_disk
        read, size, memory = self.stream.read1 if is_live else self.stream.read, 0, 0
        while chunk := read(self.block_bytes):
            if self.memory_per_byte and (size := size + len(chunk)) >= BLOCK_BYTES:
                memory += self.memory_per_byte * len(chunk) + _MEMORY_PER_LINE * chunk.count(b"\n")
                self.check_room(memory / self.share_read())
            yield chunk

    def content(self) -> bytes:
        self.memory_per_byte = _MEMORY_PER_BYTE
        return b"".join(self.chunks())

    def share_read(self) -> float:
        """How far the reading has come in the file as it is stored. A pipe may end at any time."""
        if not self.is_on_disk:
            return 1
        return os.lseek(self.stream.fileno(), 0, os.SEEK_CUR) / self.location.stat().st_size

    def estimated_lines(self) -> float:
        """From the start of a file on disk. One that unpacks out of all proportion is refused."""
        size = lines = 0
        stored = self.location.stat().st_size
        for chunk in self.chunks():
            size, lines = size + len(chunk), lines + (chunk.count(b"\n") or chunk.count(b"\r"))
            if self.share_read() * stored > _TELLING_BYTES:
                break
        share = self.share_read() if size else 1
        if size / share > max(_LARGE_FILE, _MOST_EXPANSION * stored):
            raise SeqmineError(
                f"{self.name} is too large: it unpacks to about {size_text(size / share)}, over "
                f"{_MOST_EXPANSION} times its size. If that is right, unpack it first."
            )
        return lines / share

    def check_room(self, needed: float) -> None:
        if needed > _LITTLE_MEMORY and needed > (budget := memory_budget(self.options)):
            raise SeqmineError(
                f"{self.name} is too large: reading it would take about {size_text(needed)} of "
                f"memory, and the limit is {size_text(budget)}. Give a part of it."
            )

    @cached_property
    def pieces(self) -> Iterator[str]:
        """The text as it arrives, with every kind of line end turned into a newline."""
        decoder = codecs.getincrementaldecoder(self.options.get("encoding") or "utf-8")()
        newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
        yield from map(newlines.decode, self.chunks())
        if self.may_grow:
            self.partial_character, flags = newlines.getstate()
            yield "\r" * (flags & 1)  # the decoder holds back a CR that may start a CRLF
            return
        yield newlines.decode(b"", final=True)

    def sample(self, is_enough: Callable[[str], bool]) -> str:
        """The first lines: all that have arrived by the time that they are enough."""
        while True:
            lines = self.ahead[: line_end(self.ahead[:_SAMPLE_SIZE]) or line_end(self.ahead)]
            if lines.strip() and (len(self.ahead) > _SAMPLE_SIZE or is_enough(lines)):
                return lines
            if len(self.ahead) > _LONGEST_HEADER or (piece := next(self.pieces, None)) is None:
                break
            self.ahead = (self.ahead + piece).removeprefix("\ufeff")
        if not self.ahead.strip():
            raise SeqmineError(f"{self.name} is empty.")
        return self.ahead[:_LONGEST_HEADER]

    def blocks(self, end_of: Callable[[str], int] = line_end) -> Iterator[str]:
        """The rest of the text, cut where `end_of` says. Each block ends in a newline."""
        held, size = [], 0
        for piece in chain([self.ahead], self.pieces):
            held.append(piece)
            if (size := size + len(piece)) > LONGEST_LINE + len(piece):
                raise SeqmineError(
                    f"{self.name} has a line of more than {size_text(LONGEST_LINE)}, the limit."
                )
            if "\n" in piece and (end := end_of(text := "".join(held))):
                held, size = [text[end:]], len(text) - end
                yield text[:end]
        if self.may_grow:
            self.partial_line = "".join(held)
        elif size:
            yield "".join(held).removesuffix("\n") + "\n"

    def numbered_blocks(self) -> Iterator[tuple[int, str]]:
        """Each block, after the number of its first line."""
        line, last = 1, ""
        for text in self.blocks():
            line, last = line + last.count("\n"), text
            yield line, text


@contextmanager
def opened(path: FilePath, reading: Reading) -> Iterator[InputFile]:
    """The file, unpacked if it is gzipped. Failures to read it become messages."""
    name = name_of(path)
    try:
        with ExitStack() as stack:
            stream: Any
            if path != "-":
                stream = stack.enter_context(expand_home(path).open("rb"))
            elif not hasattr(stream := sys.stdin.buffer, "peek"):
                stream = io.BufferedReader(io.BytesIO(stream.read()))  # a stand-in, as in tests
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            yield InputFile(path, stream, reading)
    except FileNotFoundError:
        raise SeqmineError(f"There is no file {name}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SeqmineError(f"{name} is a damaged or incomplete gzip file: {error}.") from error
    except OSError as error:
        raise SeqmineError(f"Cannot read {name}: {error.strerror or error}.") from error
    except MemoryError:
        raise SeqmineError(f"{name} is too large: memory ran out while reading it.") from None
    except UnicodeError as error:
        keyword = "values_encoding" if reading.is_side_file else "encoding"
        raise SeqmineError(
            f"{name} is not text in the expected encoding. Save it as UTF-8, or add ",
            option(keyword, "cp1252") + " for most Windows files, or ",
            option(keyword, "utf-16") + " for Excel's Unicode text.",
        ) from error
