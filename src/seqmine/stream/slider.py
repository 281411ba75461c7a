"""Sliding the window, and saving the state so that a kill at any moment loses no window.

A window's sequences are saved before its rows are delivered, and saved again after. A run that
resumes between the two makes the same rows again, at no further charge.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from seqmine.core.clock import DATES, Clock
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import counted, option
from seqmine.core.store import Attribute, Sequences
from seqmine.core.summary import ReadSummary
from seqmine.miners.comparison.labels import named_attribute, positive_label, stratum_columns
from seqmine.miners.comparison.outcome import FollowUps
from seqmine.miners.request import Request
from seqmine.results.patterns import Patterns, SearchInterrupted, SearchStopped
from seqmine.stream.description import MINER
from seqmine.stream.options import check_same, refuse_unsuited, settings_of
from seqmine.stream.records import Arrival, FollowUp, Form, arrivals_of, store_of
from seqmine.stream.sessions import Sessions
from seqmine.stream.state import Checkpoint, ReportedRow, State
from seqmine.stream.window import examine

MOST_WAITING = 1_000_000
# After a test as quick as this, more threads would cost the next one more than they save.
_QUICK_SECONDS = 0.02
_TIMES = {"position": "no times", "number": "numbers as times", "date": "dates as times"}


class HorizonReached(SeqmineError):
    """Every window that the stream was planned for has been tested."""


class Slider:
    def __init__(self, options: Mapping[str, Any], source: str) -> None:
        """`options` come from `stream_options`."""
        self.options, self.summary = options, ReadSummary(source)
        Request.of(MINER, store_of([], Form(), self.summary), options)  # it refuses contradictions
        self.checkpoint = None if options["state"] is None else Checkpoint(options["state"])
        saved, settings = self.checkpoint and self.checkpoint.load(), settings_of(options)
        if saved:
            check_same(saved.settings, settings, options["state"])
        positive = options["positive"] or options["outcome"]
        self.state = saved or State(settings, horizon=options["horizon"], positive=positive)
        self.is_resumed = saved is not None
        self.sessions: Sessions | None = None
        self.knows_log_end = False  # because the whole input has been read once already
        self._first_follow_ups: Sequence[FollowUp] = ()
        self._is_quick = False
        self._strata = sorted(stratum_columns(options["strata"]))

    @property
    def needed(self) -> int:
        """How many more sequences the next test takes."""
        due: int = self.options["window"] + self.state.tested * self.options["step"]
        return due - self.state.labelled

    @property
    def watches(self) -> bool:
        """Whether a sequence is held until its outcome has had time to come."""
        return self.options["outcome"] is not None and self._form.clock != "position"

    @property
    def _form(self) -> Form:
        return self.state.form or Form()

    @cached_property
    def _landmark_time(self) -> int:
        """For use once the form is known."""
        first = self.options["first"]
        return 0 if isinstance(first, int) else self._form.fine_ticks(first, "first")

    def arrivals(self, data: Sequences, needs_strata: bool = True) -> Iterator[Arrival]:
        """The sequences, cut at any landmark."""
        strata = self.strata_of(data) if needs_strata or data.attributes else []
        self.meet(data, len(data.levels))
        return map(self.cut, arrivals_of(data, strata))

    def meet(self, data: Sequences, levels: int) -> None:
        """Check that a batch suits the stream, and take up the names of its columns."""
        refuse_unsuited({"hierarchy": data.hierarchy is not None})
        if len(data.items):
            self.check_form(Form(data.clock.kind, levels))
        self.summary = replace(self.summary, columns=data.summary.columns)

    def cut(self, arrival: Arrival) -> Arrival:
        if (first := self.options["first"]) is None:
            return arrival
        time = self._landmark_time if arrival.items else 0
        return arrival.cut(first if isinstance(first, int) else None, time, self.options["outcome"])

    def strata_of(self, data: Sequences) -> list[Attribute]:
        return [named_attribute(data, name, "strata") for name in self._strata]

    def check_form(self, form: Form) -> None:
        state, options = self.state, self.options
        if state.form is None:
            clock = DATES if form.clock == "date" else Clock(form.clock)
            clock.time_limits(*(options[name] for name in ("min_gap", "max_gap", "max_span")))
            if not isinstance(options["first"], int | None):
                form.fine_ticks(options["first"], "first")
            within = options["within"] and form.fine_ticks(options["within"], "within")
            state.form, state.within = form, within
        elif form != state.form:
            now, then = (
                f"{_TIMES[f.clock]} and {counted(f.levels, 'level')}" for f in (form, state.form)
            )
            raise SeqmineError(f"A new sequence has {now}, but those before it had {then}.")

    def foresee(self, follow_ups: Sequence[FollowUp]) -> None:
        """Learn how far the log goes from a batch of sequences that have yet to be received."""
        self._update_log_end(follow_ups, self._first_follow_ups)
        self._first_follow_ups = self._first_follow_ups or follow_ups[: self.options["window"]]

    def _update_log_end(self, follow_ups: Sequence[FollowUp], earlier: Sequence[FollowUp]) -> None:
        """Judge `follow_ups` together with `earlier` ones, since all may share an outlying time.

        A window's worth of sequences also settles `within`.
        """
        state = self.state
        if self.watches and follow_ups:
            rows = [
                (at, math.inf if wait is None else wait, end)
                for at, wait, end in (*earlier, *follow_ups)
            ]
            after = FollowUps(*np.array(rows, object).T)  # fine ticks overflow NumPy's integers
            state.log_end = after.log_end(state.log_end)
            if state.within is None and len(follow_ups) >= self.options["window"]:
                state.within = after.usual_within(state.log_end) or None

    def is_watched(self, follow_up: FollowUp) -> bool:
        within, log_end = self.state.within, self.state.log_end
        if within is None or log_end is None:
            return not self.watches
        return follow_up.landmark + within <= log_end

    def receive(self, arrival: Arrival) -> None:
        """Put a sequence in line for the window, if it can be compared."""
        state, follow_up = self.state, arrival.follow_up
        state.received += 1
        if arrival.label is None or (self.options["outcome"] is not None and follow_up is None):
            return
        landmark = follow_up.landmark if follow_up and self.watches else 0
        heapq.heappush(state.waiting, (landmark, state.received, arrival))
        if follow_up and self.watches:
            end, within = state.log_end, state.within
            if end is not None and within and follow_up.last_time <= end + within:
                state.log_end = max(end, follow_up.last_time)
            elif not len(state.waiting) % self.options["window"]:
                self.judge_leaps()
        if len(state.waiting) > MOST_WAITING:
            raise SeqmineError(
                f"More than {MOST_WAITING:,} sequences are waiting for their outcome, which is the "
                "limit. Give a shorter ",
                option("within") + ".",
            )

    def judge_leaps(self) -> None:
        """A time far ahead may be a stray. It counts only if the latest sequences bear it out."""
        if not self.knows_log_end and self._settle_within_from_sessions():
            state, size = self.state, self.options["window"]
            latest = heapq.nlargest(size, state.waiting, itemgetter(1))
            oldest = heapq.nsmallest(
                min(size, len(state.waiting) - size), state.waiting, itemgetter(1)
            )
            earlier = [*state.window, *(arrival for _, _, arrival in oldest)]
            self._update_log_end(
                [arrival.follow_up for _, _, arrival in latest if arrival.follow_up],
                [arrival.follow_up for arrival in earlier if arrival.follow_up],
            )

    def _settle_within_from_sessions(self) -> bool:
        """Choose the default `within` of a feed with sessions. Returns False if it is too early.

        Short sessions close first, and seldom hold the outcome. So the sample is the sessions whose
        landmark precedes every open session.
        """
        if self.state.within is not None or self.sessions is None:
            return True
        start = self.sessions.earliest_start(0)
        follow_ups = (arrival.follow_up for _, _, arrival in self.state.waiting)
        self._update_log_end([one for one in follow_ups if one and one.landmark < start], [])
        return self.state.within is not None

    def take_back(self, arrival: Arrival | None) -> None:
        """Undo the last `receive`. A test that it has been part of stands."""
        state = self.state
        others = sorted(one for one in state.waiting if one[1] != state.received)
        if arrival is not None and arrival.label is not None and len(others) == len(state.waiting):
            # An outcome may have come too late to count, so the labels may differ.
            same = (one for one in state.window if one == replace(arrival, label=one.label))
            if member := next(same, None):
                state.window.remove(member)
                state.labelled -= 1
        state.waiting, state.received = others, state.received - 1

    def advance(self) -> Patterns | None:
        """Let sequences into the window until it is tested. If the test fails, they still wait."""
        state, found = self.state, None
        while state.waiting and found is None:
            arrival = state.waiting[0][2]
            if follow_up := arrival.follow_up:
                # Sessions that last longer, as those with the outcome do, must not fall behind.
                if not self.is_watched(follow_up) or (
                    self.sessions
                    and self.sessions.earliest_start(state.within or 0) < follow_up.landmark
                ):
                    break
                if state.within is not None and (follow_up.wait or 0) > state.within:
                    arrival = replace(arrival, label=f"no {self.options['outcome']}")
            found = self._admit(arrival)
            heapq.heappop(state.waiting)
        return found

    def results(self) -> Iterator[Patterns]:
        """Each window that is due. Asking for the next confirms that the last was delivered."""
        try:
            while (found := self.advance()) is not None:
                self.save()
                yield found
                self.confirm()
        except (SearchStopped, SearchInterrupted):
            self.save()
            raise

    def undelivered(self) -> Patterns | None:
        state, before = self.state, self.state.reported_before
        return None if before is None else self._examine(state.window, state.tested, before)[0]

    def no_rows(self) -> Patterns:
        """A result with the usual columns, and no window."""
        return self._examine([], 1, [])[0]

    def confirm(self) -> None:
        self.state.reported_before = None
        self.save()

    def save(self) -> None:
        if self.checkpoint:
            self.checkpoint.save(self.state)

    def _admit(self, arrival: Arrival) -> Patterns | None:
        state, size, found, before = self.state, self.options["window"], None, None
        if self.needed == 1:
            self._check_horizon()
            members, before = [*state.window, arrival][-size:], state.reported
            if state.positive is None and len({one.label for one in members}) > 1:
                state.positive = positive_label(Counter(str(one.label) for one in members), None)
            found, state.reported = self._examine(members, state.tested + 1, before)
            state.tested += 1
        state.labelled, state.reported_before = state.labelled + 1, before
        state.window.append(arrival)
        if len(state.window) > size:
            state.window.popleft()
        return found

    def _examine(
        self, members: Sequence[Arrival], number: int, before: list[ReportedRow]
    ) -> tuple[Patterns, list[ReportedRow]]:
        data = store_of(members, self._form, self.summary, self._strata)
        options = {**self.options, "jobs": self.options["jobs"] or (1 if self._is_quick else None)}
        found, reported = examine(data, number, before, self.state, options)
        self._is_quick = found.stats.seconds < _QUICK_SECONDS
        return found, reported

    def _check_horizon(self) -> None:
        horizon = self.state.horizon
        if horizon is not None and self.state.tested >= horizon:
            why = option("horizon") if self.options["horizon"] else "all that its first file held"
            raise HorizonReached(
                f"The stream was planned for {counted(horizon, 'window')} (" + why,
                "), and no more can be tested. To follow more, start a new stream with a larger ",
                option("horizon") + ".",
            )
