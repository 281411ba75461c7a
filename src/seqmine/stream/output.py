"""A stream's rows as lines of text, each exactly once, or as one result at the end."""

import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.pattern_list import PatternList
from seqmine.io.paths import expand_home
from seqmine.miners.comparison.compare import showing_checks
from seqmine.miners.comparison.groups import CHECKS
from seqmine.miners.matching import recoded
from seqmine.results.patterns import Patterns
from seqmine.results.writers import write_stream
from seqmine.stream.description import tested_windows
from seqmine.stream.slider import Slider
from seqmine.stream.state import WrittenFile

# For each format of lines, how its first line starts, and how a row of one window does.
_STARTS = {
    "csv": ("window,", rb"%d,"),
    "jsonl": ('{"window":', rb'\{"window":%d,'),
    "spmf": (".* #WINDOW: ", rb".* #WINDOW: %d "),
}
_OF_ONE_WINDOW = ("patterns_tested", "testable_support")
_BLOCK_BYTES = 1 << 20


class Lines:
    """Standard output."""

    def __init__(self, slider: Slider, format: str) -> None:
        self._slider, self._state, self._format = slider, slider.state, format
        self._has_begun = False

    def add(self, rows: Patterns) -> None:
        self._write(rows)
        self._has_begun = True

    def close(self) -> None:
        if not self._has_begun:
            self._write(self._slider.no_rows())

    def _write(self, rows: Patterns) -> None:
        # A resumed run's output may be appended to the earlier run's, which has the header.
        out = sys.stdout.buffer
        continues = self._slider.is_resumed and out.seekable() and out.seek(0, os.SEEK_END) > 0
        out.write(self._bytes(rows, is_first=not (self._has_begun or continues)))
        sys.stdout.flush()

    def _bytes(self, rows: Patterns, is_first: bool) -> bytes:
        if self._slider.checkpoint and self._state.form is None and not len(rows):
            return b""  # the columns depend on whether the sequences have times
        if is_first or self._state.columns is None:
            self._state.columns = rows.measures.columns
        content = io.BytesIO()
        if len(rows) or is_first:
            if rows.measures.columns != self._state.columns:
                rows = replace(rows, measures=rows.measures.select(self._state.columns))
            write_stream(rows, content, self._format, is_first)
        return content.getvalue()


class GrowingFile(Lines):
    """A new stream replaces the file at its first window, and a resumed one adds to it."""

    def __init__(self, slider: Slider, format: str, name: str) -> None:
        super().__init__(slider, format)
        self._name, self._path, state = name, expand_home(name).resolve(), slider.state
        is_same = state.output is not None and self._is_same(Path(state.output.path))
        self._output = state.output if state.output and is_same else WrittenFile(str(self._path))
        self._check_size()
        if self._output.size or (not is_same and state.tested and self._size()):
            with self._path.open("r+b") as file:
                self._check_rows(file) if is_same else self._adopt(file)
                self._drop_undelivered(file)
        state.output = self._output = replace(self._output, path=str(self._path))
        if slider.is_resumed:
            slider.save()

    def _write(self, rows: Patterns) -> None:
        self._check_size()
        output = self._output
        with self._path.open("a+b" if output.size else "w+b") as file:
            file.write(self._bytes(rows, is_first=not output.size))
            file.flush()
            if self._slider.checkpoint:
                os.fsync(file.fileno())
            self._confirm(file, file.tell())

    def _confirm(self, file: BinaryIO, end: int) -> None:
        """Count the file as delivered up to here, with anything that others have added."""
        output = self._output
        file.seek(output.size)
        while block := file.read(min(end - output.size, _BLOCK_BYTES)):
            output.size, output.crc = output.size + len(block), zlib.crc32(block, output.crc or 0)

    def _is_same(self, saved: Path) -> bool:
        """It may have been renamed, or its folder moved."""
        has_moved = not saved.exists() and (self._size() > 0 or saved.name == self._path.name)
        return saved == self._path or has_moved

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _check_size(self) -> None:
        if self._size() < self._output.size:
            raise self._refusal("has been cut short" if self._path.exists() else "has gone")

    def _check_rows(self, file: BinaryIO) -> None:
        saved, self._output = self._output, WrittenFile(self._output.path)
        self._confirm(file, saved.size)
        file.seek(saved.size - 1)
        if saved.crc not in (None, self._output.crc) or file.read(1) != b"\n":
            raise self._refusal("has been changed")

    def _adopt(self, file: BinaryIO) -> None:
        """Go on in a copy, or in a file that standard output was sent to."""
        first_line = file.readline().decode(errors="replace")
        if not re.match(_STARTS[self._format][0], first_line):
            raise SeqmineError(f"{self._name} is not a stream's output. Give -o another name.")
        names = {name.lower() for name in re.findall(r"\w+", first_line)} | {"support", "share"}
        self._state.columns = [
            one for one in self._slider.no_rows().measures.columns if one in names
        ]

    def _drop_undelivered(self, file: BinaryIO) -> None:
        """A killed run may have left part of its last window, which is written again."""
        state, end = self._state, file.seek(self._output.size)
        number = state.tested if state.reported_before is not None else -1
        for line in file:
            if re.match(_STARTS[self._format][1] % number, line):
                break
            if not line.endswith(b"\n"):
                if state.reported_before is not None:
                    break
                raise self._refusal("ends in the middle of a line")
            end += len(line)
        file.truncate(end)
        self._confirm(file, end)

    def _refusal(self, problem: str) -> SeqmineError:
        return SeqmineError(
            f"{self._name} {problem} since this stream wrote to it, so rows would be missing. "
            "Restore it, or give -o a new name for the windows that are still to come. To get "
            "every row again, start a new stream with another " + option("state") + " file."
        )


def lines_for(slider: Slider, format: str | None, name: str | None) -> Lines | None:
    """Where the rows go, if the format is one of lines. With no `name`, to standard output."""
    if name is None:
        slider.state.output = None  # that file is no longer complete
    if format in _STARTS:
        return Lines(slider, format) if name is None else GrowingFile(slider, format, name)
    if name is not None and slider.checkpoint:
        raise SeqmineError(
            f"A .{format} file is written only at the end, so a killed run would lose its rows. ",
            "With " + option("state") + ", write a .csv, .jsonl or .spmf file.",
        )
    return None


def join_windows(
    results: Iterable[Patterns], complete: bool = True, notes: tuple[str, ...] = ()
) -> Patterns:
    """All the windows' rows, in order, under the last window's settings."""
    parts = [result.detached() for result in results]
    names = pl.concat(part.data.item_names for part in parts).unique().sort()
    tokens = [recoded(one.patterns, one.data.item_names, names)[0].tokens for one in parts]
    lengths = [part.patterns.lengths for part in parts]
    settings = parts[-1].stats.thresholds.items()
    stats = replace(
        parts[-1].stats,
        candidates=sum(part.stats.candidates for part in parts),
        pruned=dict(sum((Counter(part.stats.pruned) for part in parts), Counter())),
        seconds=sum(part.stats.seconds for part in parts),
        thresholds={name: one for name, one in settings if name not in _OF_ONE_WINDOW},
        complete=complete,
        notes=notes,
    )
    checked = [name for name in CHECKS if any(not one.miner.column(name).hidden for one in parts)]
    return replace(
        parts[-1],
        data=replace(parts[-1].data, item_names=names),
        patterns=PatternList.from_packed(np.concatenate(tokens), np.concatenate(lengths)),
        measures=pl.concat((part.measures for part in parts), how="diagonal_relaxed").rechunk(),
        stats=stats,
        miner=showing_checks(parts[-1].miner, checked),
        windows=pl.concat(map(tested_windows, parts), how="vertical_relaxed").rechunk(),
    )
