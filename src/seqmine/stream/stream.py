"""Which patterns separate two groups, window by window (FSSPDS, repaired)."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.forks import methods_not_after_fork
from seqmine.core.options.declare import with_options
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences
from seqmine.io.nested import flattened
from seqmine.io.read import Source
from seqmine.io.values.codes import label_text, value_text
from seqmine.miners.comparison.labels import read_groups, stratum_columns, with_label
from seqmine.results.patterns import Patterns
from seqmine.stream.feed import Feed
from seqmine.stream.options import StreamOptions, schedule_of, stream_options
from seqmine.stream.records import Arrival, Form, Stratum
from seqmine.stream.slider import Slider

_SOURCE = "the stream"


@methods_not_after_fork
class Stream:
    """Tests the latest `window` sequences for patterns that separate two groups.

    By default, the chance of any false report in the whole stream is at most `alpha`.

    >>> import seqmine
    >>> stream = seqmine.Stream(window=40, positive="left", contains="wait", max_length=1)
    >>> for _ in range(20):
    ...     _, found = stream.push(["call", "wait"], "left"), stream.push(["call"], "stayed")
    >>> found[0]["pattern"], found[0]["window"]
    ([['wait']], 1)
    """

    @with_options(StreamOptions)
    def __init__(self, **options: Unpack[StreamOptions]) -> None:
        self._options = stream_options(options)
        self._slider = Slider(self._options, _SOURCE)
        schedule_of(self._options, self._slider.state.horizon)

    def __repr__(self) -> str:
        return f"<Stream: {self.received:,} received, {self.tested:,} tested>"

    @property
    def received(self) -> int:
        """The sequences taken in, with or without a label. After a restart, go on from here."""
        return self._slider.state.received

    @property
    def tested(self) -> int:
        """The windows tested."""
        return self._slider.state.tested

    def push(
        self,
        sequence: Iterable[Any] | Sequences,
        label: Any = None,
        *,
        stratum: Any = None,
        id: Any = None,
        entity: Any = None,
    ) -> Patterns | None:
        """Add one sequence. Returns the window's result if one is tested, and otherwise None.

        `sequence` is a list of steps, or a store of one such as `data[7]`, which may bring its own
        times, label, stratum, id and entity. `entity` names the user, if users have several
        sequences. If the test is stopped, the sequence is not taken in.
        """
        arrival = self._arrival(sequence)
        if self._options["outcome"] is not None and label is not None:
            raise SeqmineError("A label has no meaning with outcome, which labels each sequence.")
        arrival = replace(
            arrival,
            id=arrival.id if id is None else value_text(id),
            label=arrival.label if label is None else label_text(label),
            stratum=arrival.stratum if stratum is None else self._stratum(stratum),
            entity=arrival.entity if entity is None else label_text(entity),
        )
        _check_text(arrival)
        slider = self._slider
        self._receive(arrival)
        try:
            found = slider.advance()
        except BaseException:
            slider.take_back(arrival)
            slider.state.trail.take_back()
            raise
        slider.save()
        return found

    def extend(
        self, data: Sequences | Source, label: str | None = None, *, flush: bool = False
    ) -> Iterator[Patterns]:
        """Add whole, labelled sequences in order, as the results are asked for. Yields each result.

        `label` names the label's column or attribute, unless the data was read with one. With an
        outcome, `flush` says that the log ends here, so that its latest times count.
        """
        slider, data = self._slider, read_groups(data, label, {"strata": self._options["strata"]})
        data = self._numbered(data if label is None else with_label(data, label))
        if not (data.label or self._options["outcome"]):
            raise SeqmineError("extend needs labels. Name their column: extend(data, label=...).")
        return self._results(slider.arrivals(data), flush)

    @with_options(ReadOptions)
    def push_events(
        self, source: Source | None = None, *, flush: bool = False, **options: Unpack[ReadOptions]
    ) -> Iterator[Patterns]:
        """Add the next part of a feed, as the results are asked for. Yields each window's result.

        `source` is a file or a table with a row for each event, and may end anywhere. Its last
        sequence, or its sessions with `session_gap`, stay open for the next call, unless `flush`
        ends the feed. Give the same reading options in every call.
        """
        if any(isinstance(value, Mapping) for value in options.values()):
            raise SeqmineError("push_events needs label, entity and attributes as column names.")
        if (options["label"] is None) == (self._options["outcome"] is None):
            raise SeqmineError("push_events needs either label, or a stream made with outcome.")
        reading = {**options, "attributes": stratum_columns(self._options["strata"]) or None}
        self._slider.state.reported_before = None  # the caller has moved on
        feed = Feed(self._slider, source, reading, warnings.warn, is_resumable=True, flush=flush)
        return feed.results()

    def undelivered(self) -> Patterns | None:
        """After a restart: the last window's result, if the run may have died before using it."""
        return self._slider.undelivered()

    def _results(self, arrivals: Iterable[Arrival], flush: bool) -> Iterator[Patterns]:
        for arrival in arrivals:
            self._receive(arrival)
            yield from self._slider.results()
        if flush:
            self._slider.judge_leaps()
            yield from self._slider.results()
        self._slider.save()

    def _receive(self, arrival: Arrival) -> None:
        self._slider.state.reported_before = None  # the caller has moved on
        self._slider.receive(arrival)
        if self._slider.checkpoint:
            self._slider.state.trail.add(arrival)

    def _arrival(self, sequence: Iterable[Any] | Sequences) -> Arrival:
        if not isinstance(sequence, Sequences):
            items, scopes, levels = flattened(sequence, self.received + 1)
            if items:
                self._slider.check_form(Form(levels=levels))
            return self._slider.cut(Arrival(str(self.received + 1), None, None, items, scopes))
        if len(sequence) != 1:
            raise SeqmineError(f"push takes one sequence, not {len(sequence):,}. Use extend.")
        return next(self._slider.arrivals(self._numbered(sequence), needs_strata=False))

    def _stratum(self, given: Any) -> Stratum:
        names = stratum_columns(self._options["strata"])
        if not names:
            raise SeqmineError("A stratum needs a stream made with strata='some name'.")
        if len(names) == 1:
            return label_text(given)
        if not isinstance(given, list | tuple) or len(given) != len(names):
            raise SeqmineError(f"stratum must be a list of values for {', '.join(names)}.")
        by_name = dict(zip(names, given, strict=True))
        return [label_text(by_name[name]) for name in sorted(names)]

    def _numbered(self, data: Sequences) -> Sequences:
        """Sequences with no ids are numbered through the whole stream."""
        if data.ids is not None:
            return data
        return replace(data, ids=pl.int_range(len(data), eager=True) + (self.received + 1))


def _check_text(arrival: Arrival) -> None:
    """Once in the window, a name that cannot be stored would fail every test that holds it."""
    try:
        "".join([*arrival.items, arrival.id, arrival.label or "", arrival.entity or ""]).encode()
    except UnicodeError as error:
        raise SeqmineError(f"A name in this sequence is not valid text: {error}.") from error
