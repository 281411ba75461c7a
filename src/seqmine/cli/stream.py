"""The command that tests a stream: deliver each window as it is tested, then sum up."""

import sys
import time
from collections import Counter
from typing import Any

from rich.text import Text

from seqmine.cli.app import Given
from seqmine.cli.mining import miner_command
from seqmine.cli.output import Destination, input_files, show_patterns
from seqmine.cli.status import INTERRUPTED, STOPPED_EARLY
from seqmine.cli.terminal import compile_notice, say, show
from seqmine.core.messages import Advice, counted, with_flags
from seqmine.core.options.declare import Option, checked
from seqmine.io.atomic import check_distinct, check_output_path
from seqmine.io.paths import name_of, paths_of
from seqmine.miners.significant import reading_with_groups
from seqmine.results.patterns import Patterns, SearchStopped
from seqmine.results.safe import visible
from seqmine.results.text import pattern_texts
from seqmine.results.writers import check_result_path
from seqmine.stream.description import GONE, KEPT, MINER
from seqmine.stream.feed import Feed
from seqmine.stream.options import WINDOWS, StreamOptions, stream_options
from seqmine.stream.output import join_windows, lines_for
from seqmine.stream.slider import HorizonReached, Slider

_GONE_LISTED = 5
_FLUSH = Option(
    "With --state, end the feed after this input: close open sessions, and read the last sequence.",
    default=False,
    panel=WINDOWS,
)


def _stream(file: str, reading: Given, mining: Given, flush: bool, **printing: Any) -> None:
    reading, inputs = reading_with_groups(reading, mining), input_files(file, reading)
    destination = Destination.of(printing, inputs)
    if state := mining.get("state"):
        check_output_path(state, inputs)
        check_distinct({"-o": destination.output, "--state": state})
    with compile_notice(destination.quiet):
        sys.exit(_run(file, reading, mining, destination, flush))


def _run(file: str, reading: Given, mining: Given, destination: Destination, flush: bool) -> int:
    """Returns the exit status."""
    format = check_result_path(destination.output) if destination.output else destination.format
    lists_gone = mining.get("gone", False)
    mining = mining | {"gone": True, "progress": destination.shows_progress}
    options = stream_options(checked(StreamOptions, mining, "stream"))
    slider = Slider(options, name_of(paths_of(file)[0]))
    # Even --quiet must not hide that events are being left out.
    feed = Feed(slider, file, reading, say, is_resumable=bool(slider.checkpoint), flush=flush)
    if not slider.is_resumed:
        feed.prepare_new_stream()
    lines = lines_for(feed.slider, format, destination.output)
    narrator, windows, status, reason = _Narrator(feed, destination), [], 0, ""
    try:
        for found in feed.results():
            changes = Counter(found["change"].to_list())
            present = found[: len(found) - changes[GONE]]
            narrator.on_window(present, changes)
            if lines:
                lines.add(found if lists_gone else present)
            elif destination.output:
                windows.append((found if lists_gone or format == "html" else present).detached())
            else:
                _show_table(present, found[len(present) :], destination.rows, lists_gone)
    except (SearchStopped, HorizonReached) as stopped:
        status, reason = STOPPED_EARLY, stopped.args[0]
    except KeyboardInterrupt:
        status, reason = INTERRUPTED, "Interrupted."
    narrator.say_once(*feed.notes)
    ending = narrator.ending(not status)
    if lines:
        lines.close()
    elif destination.output:
        notes = tuple(filter(None, [*narrator.said, *ending, reason]))
        join_windows(windows or [feed.slider.no_rows()], not status, notes).write(
            destination.output
        )
    destination.say(*ending, *[f"Wrote {destination.output}."] * bool(destination.output))
    if status:
        # Nor must it hide that some of the input went untested.
        say(reason)
    return status


def _show_table(found: Patterns, gone: Patterns, rows: int | None, lists_gone: bool) -> None:
    show_patterns(found, rows)
    texts = pattern_texts(gone[: None if lists_gone else _GONE_LISTED].patterns, gone.data)
    lines = [f"Gone: {visible(text)}" for text in texts]
    if more := len(gone) - len(texts):
        lines.append(f"And {more:,} more have gone; --gone lists them all.")
    show(Text("\n".join([*lines, ""])))


class _Narrator:
    """Says each note once, and one line for each window that changes what is reported."""

    def __init__(self, feed: Feed, destination: Destination) -> None:
        self._feed, self._destination = feed, destination
        self._started = time.perf_counter()
        self._windows = self._windows_with_rows = 0
        self._advice = ""
        self.said: dict[str, None] = {}
        destination.say(*feed.on_resuming())

    def on_window(self, found: Patterns, changes: Counter[str]) -> None:
        rows, notes = len(found), found.stats.notes
        # Advice matters only if no window has rows.
        self._advice = next((with_flags(one) for one in notes if isinstance(one, Advice)), "")
        self.say_once(*self._feed.notes, *(one for one in notes if not isinstance(one, Advice)))
        self._windows += 1
        soundness = found.miner.soundness(found)
        self._windows_with_rows += soundness.sound.any() if soundness else rows > 0
        changed = ", ".join(f"{count:,} {one}" for one, count in changes.items() if one != KEPT)
        if changed and not self._destination.shows_table:
            count = soundness.text if soundness else counted(rows, "pattern")
            self._destination.say(f"Window {self._feed.slider.state.tested}: {count} ({changed}).")

    def say_once(self, *notes: str) -> None:
        self._destination.say(*(note for note in notes if note not in self.said))
        self.said |= dict.fromkeys(notes)

    def ending(self, complete: bool) -> list[str]:
        seconds = time.perf_counter() - self._started
        lines = [
            *self._feed.on_input(),
            f"Tested {counted(self._windows, 'window')} in {seconds:.2f} s, and found patterns in "
            f"{self._windows_with_rows:,}.",
            *(self._feed.on_leftovers() if complete else ()),
        ]
        if self._advice and not self._windows_with_rows:
            lines.append(f"In the last window, {self._advice[0].lower()}{self._advice[1:]}")
        return lines


stream = miner_command(MINER, _stream, flush=_FLUSH)
