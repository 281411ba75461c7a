"""Telling, in a resumed run's input, what the stream has seen from what is new.

An input may start again at any record that the stream has seen, or just carry on. So first find
where in it the stream's last record lies, and then skip that far, checking the fingerprints.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, tee

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.io.table import excerpt
from seqmine.stream.continuation import Continuation
from seqmine.stream.records import Arrival, Event, InputRecord
from seqmine.stream.slider import Slider
from seqmine.stream.state import LEAST_STRIDE, PRINT_BYTES, REMEMBERED, InputStart, digest

# This many records in a row are not the same by chance.
_SURE_RUN = 32
_MOST_INPUTS = 1000


class Replay:
    def __init__(self, slider: Slider, take_back: Callable[[], None]) -> None:
        self._slider, self._trail, self._take_back = slider, slider.state.trail, take_back
        self._recent = bytes(self._trail.recent)
        # How many records came before each one that is known by its digest.
        self._places = {one.first: one.received - one.overlap for one in self._trail.inputs[::-1]}
        # The run before the last record, which may have grown. With no ids, it must be varied.
        run = self._recent[-_SURE_RUN * PRINT_BYTES :]
        kinds = len({run[at : at + PRINT_BYTES] for at in range(0, len(run), PRINT_BYTES)})
        self._ending = run[:-PRINT_BYTES] * (kinds > (2 if self._trail.has_ids else 3))
        self.skipped = 0
        self.ended_early = False  # whether the input ended before the stream's last record

    def unseen(
        self,
        records: Iterator[InputRecord],
        reread: Callable[[], Iterator[InputRecord]] | None,
        read_deferred: Callable[[], Iterator[InputRecord]],
        continuation: Callable[[], Continuation],
    ) -> Iterator[InputRecord]:
        """The `records` that are new, after any of `read_deferred` that they do not repeat.

        `reread` gives `records` again, if the input is a file. `continuation` returns how the
        input's first bytes relate to the previous input, once the first record has been read.
        """
        trail, state, count = self._trail, self._slider.state, self._trail.count
        ahead, records = tee(records)
        first, place, seen = next(ahead, None), None, 0
        is_new = first is None or (continuation().is_next_part and self._may_come_next(first))
        if first is not None and not is_new:
            # A new event may equal a recent one, so that alone does not show a restart.
            is_inconclusive = self._is_recent_event(first) and not trail.ended
            place = None if is_inconclusive else self._places.get(digest(first.json))
            is_other_input = place is None and count > 1 and not continuation().uses_buffer
            if is_other_input and state.horizon != self._slider.options["horizon"]:
                raise SeqmineError(
                    "The state was made for another file, whose windows take all of ",
                    option("alpha")
                    + f", and {self._slider.summary.source} does not start as that ",
                    "did. To follow several files, start a new stream with another ",
                    option("state") + " file.",
                )
            seen = count and self._overlap(first, ahead) if place is None else count - place
        del ahead  # or `tee` would keep every record for it
        if place is None and not (seen or is_new) and reread and self._ending:
            ends = (n for n, (_, run) in enumerate(self._runs(reread()), 2) if run == self._ending)
            seen = next(ends, 0)
        if not seen and (deferred := list(read_deferred())):
            first, place, records = deferred[0], None, chain(deferred, records)
            seen = int(isinstance(first, Arrival) and trail.has_ids and self._is_last(first, b""))
        if first is None:
            return
        if (grown := self._skip(records, seen)) is None:
            # A known input may end early only where it did before, or in half of the last record.
            ends_before = {count - 1, *(one.received for one in trail.inputs)}
            if place is not None and place + self.skipped not in ends_before:
                raise self._refusal()
            self.ended_early = True
            return
        if place is None:
            older = trail.inputs[1:-_MOST_INPUTS]
            trail.inputs[1:-_MOST_INPUTS] = [
                one for one in older if not one.received % LEAST_STRIDE
            ]
            trail.inputs.append(InputStart(digest(first.json), seen, count))
            if trail.ended and not seen and isinstance(first, Arrival):
                state.waiting.clear()  # their own log has ended, so they are watched no further
        if place is not None or seen or is_new or not self._ending:
            yield from chain(grown, records)
            return
        for record, run in self._runs(records):
            if run == self._ending:
                raise self._refusal("goes back further than the state remembers")
            yield record

    def _is_recent_event(self, record: InputRecord) -> bool:
        sessions = self._slider.sessions
        return (
            isinstance(record, Event) and sessions is not None and not sessions.is_too_late(record)
        )

    def _may_come_next(self, record: InputRecord) -> bool:
        """Whether `record` can be new even if it equals a record that the stream has seen."""
        return self._is_recent_event(record) or not self._trail.has_ids

    def _overlap(self, first: InputRecord, rest: Iterator[InputRecord]) -> int:
        """How many records an input has up to the stream's last, reading no more than it must."""
        trail, recent, last = self._trail, self._recent, self._trail.last
        forgotten = trail.count - len(recent) // PRINT_BYTES
        is_later = isinstance(first, Event) and isinstance(last, Event) and first.time >= last.time
        patience = 2 + (trail.stride + _SURE_RUN) * (forgotten > 0 and not is_later)
        # A file that has lost its start may begin with the end of a sequence.
        skips_first = trail.fingerprint(first) not in recent and not self._is_last(first, b"")
        runs = self._runs(chain([] if skips_first else [first], rest))
        before, at, is_old, count = b"", 0, False, 0
        for count, (record, run) in enumerate(runs, 1 + skips_first):
            # After an unknown event, one copy of the last event is a duplicate and no overlap.
            is_duplicate = skips_first and count == 2 and isinstance(record, Event)
            if self._is_last(record, before) and not is_duplicate:
                return count
            before, at = run, recent.find(run, max(at, 0))
            place = self._places.get(digest(record.json)) if trail.has_ids else None
            if place is not None and max(place - count, 0) < forgotten:
                return trail.count - place + count - 1
            if at < 0 and is_old:
                raise self._refusal()
            if at < 0 and count >= patience:
                return 0
            is_old = at >= 0 and len(run) >= len(self._ending) > 0
        # It has ended. If all of it is old, the last record lies somewhere past that.
        is_known = trail.has_ids and before and at >= 0 and not self._is_recent_event(first)
        return count + 1 if is_old or is_known else 0

    def _skip(self, records: Iterator[InputRecord], seen: int) -> list[InputRecord] | None:
        """Pass over `seen` records, and give back the last if it has grown. None if too few."""
        if not seen:
            return []
        trail, prints = self._trail, bytearray()
        for record in islice(records, seen - 1):
            prints += trail.fingerprint(record) if self.skipped else b""
            del prints[: -REMEMBERED * PRINT_BYTES]
            self.skipped += 1
        if (last := next(records, None)) is None:
            return None
        if _agree(prints + trail.fingerprint(last), self._recent):
            self.skipped += 1
            return []
        if not _agree(prints, self._recent[:-PRINT_BYTES]):
            if not _agree(prints, self._recent):
                raise self._refusal()
            trail.last = None  # it had no label yet
        self._take_back()
        return [last]

    def _is_last(self, record: InputRecord, before: bytes) -> bool:
        """Whether this is the stream's last record, or that grown, after a run of fingerprints."""
        trail, last = self._trail, self._trail.last
        if (own := trail.fingerprint(record)) and self._recent.endswith(before + own):
            return trail.has_ids or len(before) >= len(self._ending) > 0
        if not (isinstance(last, Arrival) and isinstance(record, Arrival) and trail.has_ids):
            return False
        if not own and record == last:  # a sequence with no label has no fingerprint
            return True
        earlier = self._recent[-_SURE_RUN * PRINT_BYTES :].removesuffix(trail.fingerprint(last))
        if record.id != last.id or record == last or not _agree(before, earlier):
            return False
        # One item may have been cut in the middle of its name.
        lost = (Counter(last.items) - Counter(record.items)).total()
        if lost > 1 or len(record.items) < len(last.items):
            raise self._refusal(f"starts in the middle of sequence {excerpt(last.id)}")
        return True

    def _runs(self, records: Iterable[InputRecord]) -> Iterator[tuple[InputRecord, bytes]]:
        """Each record, and the latest fingerprints up to its own."""
        run, size = b"", len(self._ending) or (_SURE_RUN - 1) * PRINT_BYTES
        for record in records:
            run = (run + self._trail.fingerprint(record))[-size:]
            yield record, run

    def _refusal(self, problem: str = "") -> SeqmineError:
        problem = problem or "starts as it did before, but other sequences followed then"
        return SeqmineError(
            f"Cannot resume: {self._slider.summary.source} {problem}. Send the same sequences "
            "again, whole, or only new ones, or start a new stream with another ",
            option("state") + " file.",
        )


def _agree(ours: bytes | bytearray, theirs: bytes) -> bool:
    return ours.endswith(theirs) or theirs.endswith(ours)
