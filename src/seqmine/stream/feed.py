"""A stream that is fed rows of events from a file, a pipe or a dataframe."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any, cast

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option
from seqmine.core.options.amounts import duration_seconds
from seqmine.core.options.declare import checked
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences, left_out_lines
from seqmine.core.summary import Tally
from seqmine.io.table import excerpt
from seqmine.miners.comparison.labels import positive_label
from seqmine.miners.comparison.outcome import check_outcome
from seqmine.results.patterns import Patterns
from seqmine.stream.continuation import InputState
from seqmine.stream.options import check_same, reading_of, refuse_unsuited, schedule_of
from seqmine.stream.reading import Reader, is_pipe
from seqmine.stream.records import Arrival, Event, FollowUp, Form, InputRecord, events_of
from seqmine.stream.replay import Replay
from seqmine.stream.resumable import ResumableReader
from seqmine.stream.sessions import Sessions
from seqmine.stream.slider import Slider
from seqmine.stream.state import OpenSessions

# So that memory stays bounded, only this many sequences settle the time allowed for an outcome.
_MOST_FOLLOW_UPS = 200_000


class Feed:
    def __init__(
        self,
        slider: Slider,
        path: Any,
        reading: Mapping[str, Any],
        say: Callable[[str], None],
        *,
        is_resumable: bool,
        flush: bool,
    ) -> None:
        """Checks the reading options against the state. `path` is `Files` or a dataframe.

        If `is_resumable`, the input is one part of a feed, and only `flush` ends that feed.
        """
        self._path, self._reading, self._say = path, checked(ReadOptions, reading, "stream"), say
        refuse_unsuited(reading)
        self.slider, self._options, self._state = slider, slider.options, slider.state
        self._is_resumable, self._flush = is_resumable, flush or not is_resumable
        state = slider.state
        self._reader = (
            ResumableReader(path, self._reading, state.input, flush)
            if is_resumable
            else Reader(path, self._reading)
        )
        if state.reading is not None:
            name = self._options["state"] or "The stream"
            check_same(self._build_expected_reading(state.reading), reading_of(self._reading), name)
        state.reading = reading_of(self._reading)
        self._items: set[str] = set()
        self.slider.sessions = self._sessions = self._sessions_in(state.sessions)
        self._replay = Replay(self.slider, self._take_back)

    def _build_expected_reading(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        """`saved`, plus any option that a refusal in the middle of a feed asks the user to add."""
        addable_names = ["returns"] * ("session_gap" in saved)
        addable_names += ["ties"] * (
            self._state.form is None or self._state.form.clock == "position"
        )
        current = reading_of(self._reading)
        return {name: current[name] for name in addable_names if name in current} | dict(saved)

    def prepare_new_stream(self) -> None:
        """Read a file through first. A pipe cannot be, so it needs the option `positive`."""
        if not is_pipe(self._path):
            self._survey()
        elif self._state.positive is None:
            raise SeqmineError(
                f"On {self.slider.summary.source}, the labels cannot be counted beforehand. Name "
                "the one to set against the rest with " + option("positive") + "."
            )
        schedule_of(self._options, self._state.horizon)

    def results(self) -> Iterator[Patterns]:
        """Each window's result, as soon as it is tested."""
        slider, state, sessions = self.slider, self._state, self._sessions
        if (found := slider.undelivered()) is not None:
            yield found
            slider.confirm()
        yield from slider.results()
        reader = self._reader
        records = (
            self._read_new_records(reader)
            if isinstance(reader, ResumableReader)
            else self._records(reader.batches())
        )
        # A feed may never end, so events that are left out are told of at the 10th, 100th, ...
        next_warning = 10 ** len(str(state.sessions.too_late))
        for record in self._completing(records, sessions):
            if isinstance(record, Arrival):
                slider.receive(record)
            if state.sessions.too_late >= next_warning:
                self._say(self._too_late())
                next_warning *= 10
            if state.waiting:
                yield from slider.results()
        if sessions:
            sessions.check_order()
        if self._flush:
            state.trail.ended = True
            for session in sessions.ended_by(None) if sessions else ():
                slider.receive(slider.cut(session))
                yield from slider.results()
            if not (state.received or reader.summary.left_out):
                raise SeqmineError(f"There are no sequences in {slider.summary.source}.")
            slider.judge_leaps()
            yield from slider.results()
        slider.save()

    @property
    def notes(self) -> tuple[str, ...]:
        """Those that count rows come with `on_input`, when the count is known."""
        return tuple(one for one in self._reader.summary.notes if not isinstance(one, Tally))

    def on_resuming(self) -> Iterator[str]:
        state, last = self._state, self._state.trail.last
        if self.slider.is_resumed:
            done = f"{counted(state.tested, 'window')} and {counted(state.received, 'sequence')}"
            last_id = last.id if last and state.trail.has_ids else state.received
            place = "" if last is None else f", up to sequence {last_id}"
            if isinstance(last, Event):
                place = f", up to event {state.trail.count:,} ({last.item}, of {last.id})"
            yield f"Resuming after {done}{place}."
            if buffered := self._describe_buffer():
                yield f"The state also holds {buffered} from the end of the previous input."

    def on_leftovers(self) -> Iterator[str]:
        state, window = self._state, self._options["window"]
        if not state.tested:
            held = f"Only full windows are tested, and this one holds {state.labelled:,} of "
            yield f"{held}{window:,}. Send more sequences, or lower " + option("window") + "."
        elif (waiting := self._options["step"] - self.slider.needed) > 0:
            yield f"The last {counted(waiting, 'sequence')} did not fill a window."

    def on_input(self) -> Iterator[str]:
        """What became of the input so far."""
        state, outcome, sessions = self._state, self._options["outcome"], self._state.sessions
        yield f"The stream has received {counted(state.received, 'sequence')}."
        if skipped := self._replay.skipped:
            noun = " events" * (self._reading["session_gap"] is not None)
            yield f"Skipped {skipped:,}{noun} that were sent again."
        if left_out := state.received - state.labelled - len(state.waiting):
            cause = f"with {outcome} before the cut, or not watched past it"
            cause = cause if outcome else "with no label"
            yield f"Left out {counted(left_out, 'sequence')} {cause}."
        if state.waiting and self.slider.watches:
            count = counted(len(state.waiting), "sequence")
            yield f"Not yet watched for long enough after the cut, and so not tested: {count}."
        if inherited_count := sessions.inherited_label_count:
            yield (
                f"Gave {counted(inherited_count, 'session')} with no label the label of the same "
                "user's earlier sessions."
            )
        if sessions.late:
            yield f"Put {counted(sessions.late, 'late event')} in time order."
        if sessions.too_late:
            yield self._too_late()
        left_out_rows = Counter(self._reader.summary.left_out)
        if isinstance(self._reader, ResumableReader):
            left_out_rows += self._reader.buffer_left_out
        yield from left_out_lines(left_out_rows)
        yield from (one for one in self._reader.summary.notes if isinstance(one, Tally))
        session_count = len({*sessions.events, *(event.id for event in sessions.pending)})
        unfinished = [counted(session_count, "open session")] * bool(session_count)
        if (
            unfinished := [*unfinished, *filter(None, [self._describe_buffer()])]
        ) and not self._flush:
            yield (
                f"Kept {' and '.join(unfinished)} for the next run. If the feed has ended, run "
                "again with " + option("flush") + "."
            )

    def _describe_buffer(self) -> str:
        buffer = self._state.input.buffer
        rows = [f"{counted(len(buffer.open_rows), 'row')} of an open sequence"]
        line = ["a line with no line end"] * bool(buffer.partial_line.strip())
        return " and ".join(rows * bool(len(buffer.open_rows)) + line)

    def _read_new_records(self, reader: ResumableReader) -> Iterator[InputRecord]:
        """The records that the stream has not seen. Updates the trail and the input's buffer."""
        state, replay, saved, record_count = self._state, self._replay, self._state.input, 0

        def read_unseen(records: Iterator[InputRecord]) -> Iterator[InputRecord]:
            return replay.unseen(
                records,
                None if is_pipe(self._path) else lambda: self._records(copy(reader).batches()),
                lambda: self._records(reader.read_deferred_batches()),
                lambda: reader.continuation,
            )

        def read_all() -> Iterator[InputRecord]:
            yield from read_unseen(self._records(reader.batches()))
            if self._flush and not record_count:  # the input did not reach the buffered rows
                yield from read_unseen(iter(()))

        for record in read_all():
            if not record_count:
                # From here a checkpoint must not hold the old buffer, except to retry this input.
                previous = reader.continuation.describe_input(None)
                state.input = InputState(
                    reader.continuation.header_buffer, previous, saved.spellings
                )
            record_count += 1
            state.trail.add(record)
            if isinstance(record, Arrival) and not state.trail.has_ids:
                record = replace(record, id=str(state.received + 1))
            yield record
        continuation, buffer = reader.continuation, reader.build_end_buffer()
        is_extended = continuation.uses_buffer and not continuation.is_rewound
        is_longer = is_extended or buffer.size >= saved.buffer.size
        if record_count or (is_longer and not replay.ended_early):
            previous = continuation.describe_input(record_count + replay.skipped)
            state.input = InputState(buffer, previous, saved.spellings)
            if (line := reader.discarded_line) is not None:
                self._say(
                    f"Left out {excerpt(line)}: the previous input ended in the middle of that "
                    "line, and this one does not continue it."
                )

    def _records(self, batches: Iterable[Sequences]) -> Iterator[InputRecord]:
        slider, trail = self.slider, self._state.trail
        for batch in batches:
            if not len(batch):  # its rows were all left out, so it shows no clock
                continue
            if self._options["outcome"] is not None and not is_pipe(self._path):
                self._items.update(batch.item_names)
            if not trail.count:
                trail.has_ids = batch.summary.sequence_name not in (None, "row")
            if "session" in batch.summary.columns:
                levels = batch.summary.columns.get("levels", ())
                slider.meet(batch, len(levels))
                batch.clock.ticks(self._reading["session_gap"], option("session_gap"))  # its unit
                yield from events_of(batch, slider.strata_of(batch), levels)
            else:
                yield from slider.arrivals(batch)

    def _sessions_in(self, saved: OpenSessions) -> Sessions | None:
        if (gap := self._reading["session_gap"]) is None:
            return None
        form = Form("number" if duration_seconds(gap, option("session_gap")) is None else "date")
        ticks = form.fine_ticks(gap, "session_gap")
        return Sessions(saved, ticks, self._reading["ties"] == "file-order")

    def _completing(
        self, records: Iterator[InputRecord], sessions: Sessions | None
    ) -> Iterator[InputRecord]:
        """The records, with each session, cut at any landmark, before the event that ends it."""
        if sessions is None:
            return records
        followed = sessions.follow(cast(Iterator[Event], records), self._flush)
        return (self.slider.cut(one) if isinstance(one, Arrival) else one for one in followed)

    def _take_back(self) -> None:
        last = self._state.trail.last
        if not isinstance(last, Event):
            if last and self._state.window and not self._state.trail.has_ids:
                last = replace(last, id=self._state.window[-1].id)  # it was renumbered
            self.slider.take_back(last)
        elif self._sessions:
            self._sessions.take_back(last)
        self._state.trail.take_back()

    def _too_late(self) -> str:
        count = counted(self._state.sessions.too_late, "event")
        gap = option("session_gap", self._reading["session_gap"])
        return f"Left out {count} that came more than " + gap + " after a later one, or too soon."

    def _survey(self) -> None:
        """Settle the positive label and the horizon. Bad input is found before any test.

        A resumable stream only checks the file: its results must not depend on where a file ends.
        """
        slider, options, state = self.slider, self._options, self._state
        if self._is_resumable:
            counts = Counter(one.label for one in self._sequences() if one.label)
            if self._flush and options["outcome"] is None:
                positive_label(counts, options["positive"])
            elif self._flush:
                check_outcome(options["outcome"], sorted(self._items))
            return
        if options["outcome"] is None:
            counts = Counter(one.label for one in self._sequences() if one.label)
            count = counts.total()
            state.positive = positive_label(counts, options["positive"])
        else:
            follow_ups = (one.follow_up for one in self._sequences() if one.follow_up)
            count, unwatched = 0, list[FollowUp]()
            while some := list(islice(follow_ups, _MOST_FOLLOW_UPS)):
                slider.foresee(some)
                count += len(some)
                unwatched = [one for one in unwatched + some if not slider.is_watched(one)]
            count, slider.knows_log_end = count - len(unwatched), True
            check_outcome(options["outcome"], sorted(self._items))
        if state.horizon is None and options["scope"] == "stream":
            state.horizon = max((count - options["window"]) // options["step"] + 1, 1)

    def _sequences(self) -> Iterator[Arrival]:
        """All the file's sequences, with no window and nothing saved."""
        sessions = self._sessions_in(OpenSessions())
        records = self._completing(self._records(self._reader.batches()), sessions)
        yield from (record for record in records if isinstance(record, Arrival))
        if sessions:
            sessions.check_order(share=0.1)
            if sessions.saved.too_late and not self._is_resumable:
                count = counted(sessions.saved.too_late, "event")
                raise SeqmineError(
                    f"{self.slider.summary.source} is not in time order: it has {count} more than ",
                    option("session_gap") + " out of place. Sort its rows by time, or send it on "
                    "standard input to leave such events out.",
                )
            yield from map(self.slider.cut, sessions.ended_by(None))
