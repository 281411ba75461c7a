"""All that a stream remembers, and the file that holds it. docs/stream.md lists its fields.

Files that users hold must stay readable. Every key is written and read by name below, and
any change to the keys needs a new version.
"""

import base64
import hashlib
import io
import json
import os
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Any, TypedDict

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.io.atomic import atomic_output, check_output_path
from seqmine.io.paths import expand_home
from seqmine.io.table import Spellings
from seqmine.stream.continuation import InputBuffer, InputState, PreviousInput
from seqmine.stream.records import Arrival, Event, FollowUp, Form, InputRecord, compact

FORMAT, VERSION = "seqmine stream state", 3
_VERSION_1_COLUMNS = (
    "support share support_positive support_negative favours odds_ratio p_value log10_p p_adjusted "
    "beyond_length change window first_sequence last_sequence level scope"
)
REMEMBERED, PRINT_BYTES, LEAST_STRIDE = 100_000, 8, 100


class ReportedRow(TypedDict):
    pattern: list[tuple[str, int]]  # items and their scopes
    favours_positive: bool


@dataclass
class InputStart:
    """Where an input began or might begin, so that it is recognised if it is sent again."""

    first: str  # the SHA-256 of its first record
    overlap: int  # how many of its records the stream had already
    received: int  # how many the stream had in all


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass
class Trail:
    """What has been taken in, so that it is not taken twice."""

    count: int = 0
    inputs: list[InputStart] = field(default_factory=list)
    # The fingerprints of the latest records, end to end.
    recent: bytearray = field(default_factory=bytearray)
    last: InputRecord | None = None  # which may have been read half written
    ended: bool = False  # whether the feed was flushed after it
    has_ids: bool = True  # and not just each sequence's place in its file

    @property
    def stride(self) -> int:
        """`inputs` lists a record at least this often, which outlasts the fingerprints."""
        return LEAST_STRIDE << (self.count // (1000 * LEAST_STRIDE)).bit_length()

    def fingerprint(self, record: InputRecord) -> bytes:
        """A sequence with no label has none, as it takes no part."""
        text = record.json
        if isinstance(record, Arrival) and record.label is None:
            return b""
        if isinstance(record, Arrival) and not self.has_ids:
            text = text.replace(compact(record.id), "", 1)
        return hashlib.sha256(text.encode()).digest()[:PRINT_BYTES]

    def add(self, record: InputRecord) -> None:
        if self.count and not self.count % self.stride:
            self.inputs.append(InputStart(digest(record.json), 0, self.count))
        self.recent += self.fingerprint(record)
        del self.recent[: -REMEMBERED * PRINT_BYTES]
        self.count, self.last, self.ended = self.count + 1, record, False

    def take_back(self) -> None:
        if self.last is not None and self.fingerprint(self.last):
            del self.recent[-PRINT_BYTES:]
        self.count, self.last = self.count - 1, None


@dataclass
class OpenSessions:
    events: dict[str, list[Event]] = field(default_factory=dict)
    clock: int | None = None  # the latest time of any event
    late: int = 0
    too_late: int = 0
    # Events that were read, and wait for later ones to decide whether the clock leaps.
    pending: deque[Event] = field(default_factory=deque)
    skipped_times: range | None = None  # those that the last leap passed over; None if unknown
    # Each user's `UserValues`, least recently active first. As JSON, so that saving is a join.
    user_values: OrderedDict[str, str] = field(default_factory=OrderedDict)
    inherited_label_count: int = 0


@dataclass
class WrittenFile:
    """The command's output file, and the start of it that holds delivered rows."""

    path: str
    size: int = 0
    crc: int | None = 0


@dataclass
class State:
    settings: dict[str, Any]
    # The command's reading options. Python's caller does its own reading.
    reading: dict[str, Any] | None = None
    horizon: int | None = None
    positive: str | None = None
    form: Form | None = None
    # With an outcome: the time that it is waited for, and the latest time known.
    within: int | None = None
    log_end: int | None = None
    received: int = 0
    labelled: int = 0
    tested: int = 0
    trail: Trail = field(default_factory=Trail)
    sessions: OpenSessions = field(default_factory=OpenSessions)
    input: InputState = field(default_factory=InputState)
    # A heap of the sequences that are not yet in the window, by their landmark and number.
    waiting: list[tuple[int, int, Arrival]] = field(default_factory=list)
    reported: list[ReportedRow] = field(default_factory=list)
    # Kept only until the last window's rows are delivered, so that they can be made again.
    reported_before: list[ReportedRow] | None = None
    output: WrittenFile | None = None
    # The measures that the output began with. Rows that continue it have the same.
    columns: list[str] | None = None
    window: deque[Arrival] = field(default_factory=deque)


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        check_output_path(path)
        self.name, self._path = os.fspath(path), expand_home(path).absolute()
        self._stamp = self._current_stamp()

    def load(self) -> State | None:
        """The saved state, or None if there is no file yet."""
        if self._stamp is None:
            return None
        try:
            saved = json.loads(self._path.read_bytes())
        except OSError as error:
            raise SeqmineError(f"Cannot read {self.name}: {error.strerror or error}.") from error
        except (ValueError, RecursionError):
            saved = None
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise SeqmineError(
                f"{self.name} is not a stream's state file, or is damaged. To start a new stream, "
                "give " + option("state") + " a file that does not exist yet."
            )
        if saved.get("version") not in range(1, VERSION + 1):
            raise SeqmineError(
                f"{self.name} is a state file of version {saved.get('version')}, and this seqmine "
                f"reads versions 1 to {VERSION}. Upgrade seqmine."
            )
        if saved.pop("checksum", None) != digest(compact(saved)):
            raise SeqmineError(
                f"{self.name} has been edited or damaged. Restore a copy, or start a new stream "
                "with another " + option("state") + " file."
            )
        version = saved["version"]
        saved = _from_version_1(saved) if version == 1 else saved
        return _state(_migrate_version_2(saved) if version <= 2 else saved)

    def save(self, state: State) -> None:
        if self._current_stamp() != self._stamp:
            raise SeqmineError(
                f"Something else has changed {self.name}. Two runs cannot share a state file, "
                "because each would spend the same levels."
            )
        text = _text(state)
        with atomic_output(self._path) as temporary:
            temporary.write_bytes(f'{text[:-1]},"checksum":"{digest(text)}"}}\n'.encode())
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns


def _text(state: State) -> str:
    trail, sessions, form, output = state.trail, state.sessions, state.form, state.output
    last, window, skipped_times = trail.last, state.window, sessions.skipped_times
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "settings": state.settings,
        "reading": state.reading,
        "horizon": state.horizon,
        "positive": state.positive,
        "form": form and {"clock": form.clock, "levels": form.levels},
        "within": state.within,
        "log_end": state.log_end,
        "received": state.received,
        "labelled": state.labelled,
        "tested": state.tested,
        "trail": {
            "count": trail.count,
            "inputs": [
                {"first": start.first, "overlap": start.overlap, "received": start.received}
                for start in trail.inputs
            ],
            "recent": base64.b64encode(trail.recent).decode(),
            "last": "window" if window and window[-1] == last else _encode_record(last),
            "ended": trail.ended,
            "has_ids": trail.has_ids,
        },
        "sessions": {
            "events": {
                user: list(map(Event.to_list, events)) for user, events in sessions.events.items()
            },
            "clock": sessions.clock,
            "late": sessions.late,
            "too_late": sessions.too_late,
            "pending": list(map(Event.to_list, sessions.pending)),
            "skipped_times": (
                None if skipped_times is None else [skipped_times.start, skipped_times.stop]
            ),
        },
        "input": _encode_input(state.input),
        "waiting": [
            [
                landmark,
                number,
                arrival.to_dict() | {"follow_up": _encode_follow_up(arrival.follow_up)},
            ]
            for landmark, number, arrival in state.waiting
        ],
        "follow_ups": [
            _encode_follow_up(arrival.follow_up) for arrival in window if arrival.follow_up
        ],
        "reported": state.reported,
        "reported_before": state.reported_before,
        "output": output and {"path": output.path, "size": output.size, "crc": output.crc},
        "columns": state.columns,
    }
    window_json = ",".join(arrival.json for arrival in window)
    return f'{compact(fields)[:-1]},{_encode_user_values(sessions)}"window":[{window_json}]}}'


def _state(saved: dict[str, Any]) -> State:
    trail, sessions, form, output = (saved[key] for key in ("trail", "sessions", "form", "output"))
    last = saved["window"][-1] if trail["last"] == "window" else trail["last"]
    # Sequences from before version 3 have no follow-up, and they stand first in the window.
    for arrival, follow_up in zip(saved["window"][::-1], saved["follow_ups"][::-1], strict=False):
        arrival["follow_up"] = follow_up
    return State(
        settings=saved["settings"],
        reading=saved["reading"],
        horizon=saved["horizon"],
        positive=saved["positive"],
        form=form and Form(clock=form["clock"], levels=form["levels"]),
        within=saved["within"],
        log_end=saved["log_end"],
        received=saved["received"],
        labelled=saved["labelled"],
        tested=saved["tested"],
        trail=Trail(
            count=trail["count"],
            inputs=[
                InputStart(
                    first=start["first"], overlap=start["overlap"], received=start["received"]
                )
                for start in trail["inputs"]
            ],
            recent=bytearray(base64.b64decode(trail["recent"])),
            last=last
            and (_decode_event(last) if isinstance(last, list) else _decode_arrival(last)),
            ended=trail["ended"],
            has_ids=trail["has_ids"],
        ),
        sessions=OpenSessions(
            events={
                user: list(map(_decode_event, events))
                for user, events in sessions["events"].items()
            },
            clock=sessions["clock"],
            late=sessions["late"],
            too_late=sessions["too_late"],
            pending=deque(map(_decode_event, sessions["pending"])),
            skipped_times=sessions["skipped_times"] and range(*sessions["skipped_times"]),
            user_values=OrderedDict(
                (values[0], compact(values)) for values in saved.get("user_values", ())
            ),
            inherited_label_count=saved.get("inherited_label_count", 0),
        ),
        input=_decode_input(saved["input"]),
        waiting=[
            (landmark, number, _decode_arrival(arrival))
            for landmark, number, arrival in saved["waiting"]
        ],
        reported=saved["reported"],
        reported_before=saved["reported_before"],
        output=output and WrittenFile(path=output["path"], size=output["size"], crc=output["crc"]),
        columns=saved["columns"],
        window=deque(map(_decode_arrival, saved["window"])),
    )


def _encode_record(record: InputRecord | None) -> list[Any] | dict[str, Any] | None:
    if record is None:
        return None
    return record.to_list() if isinstance(record, Event) else record.to_dict()


def _encode_user_values(sessions: OpenSessions) -> str:
    """The optional members of the state's JSON object, each with a trailing comma."""
    if not sessions.user_values:
        return ""
    return (
        f'"user_values":[{",".join(sessions.user_values.values())}],'
        f'"inherited_label_count":{sessions.inherited_label_count},'
    )


def _decode_event(values: list[Any]) -> Event:
    user, label, stratum, item, time, groups = values[:6]
    return Event(
        id=user,
        label=label,
        stratum=stratum,
        item=item,
        time=time,
        groups=groups,
        entity=values[6] if len(values) > 6 else None,
        time_remainder=values[7] if len(values) > 7 else 0,
    )


def _encode_follow_up(follow_up: FollowUp | None) -> list[int | None] | None:
    return [follow_up.landmark, follow_up.wait, follow_up.last_time] if follow_up else None


def _decode_arrival(fields: dict[str, Any]) -> Arrival:
    after = fields.get("follow_up")
    return Arrival(
        id=fields["id"],
        label=fields["label"],
        stratum=fields["stratum"],
        items=fields["items"],
        scopes=fields["scopes"],
        times=fields["times"],
        ticks_per_unit=fields["ticks_per_unit"],
        follow_up=after and FollowUp(landmark=after[0], wait=after[1], last_time=after[2]),
        entity=fields.get("entity"),
    )


def _encode_input(input_state: InputState) -> dict[str, Any]:
    previous, spellings = input_state.previous, input_state.spellings
    return {
        "buffer": _encode_buffer(input_state.buffer),
        "previous": previous
        and {
            "path": previous.path,
            "head_size": previous.head_size,
            "head_sha256": previous.head_sha256,
            "prepended": previous.prepended and _encode_buffer(previous.prepended),
            "record_count": previous.record_count,
        },
        # What earlier rows showed about the values, which later rows alone may leave ambiguous.
        "inferred": {
            "date_orders": list(spellings.date_orders.items()),
            "numeric_dates": spellings.numeric_dates,
            "clock_digits": spellings.clock_digits,
            "yearless_day_range": spellings.yearless_day_range,
            "has_leap_day": spellings.has_leap_day,
            "decimal_marks": spellings.decimal_marks,
            "code_columns": sorted(spellings.lettered),
            "newest_first": spellings.newest_first,
        },
    }


def _decode_input(fields: dict[str, Any] | None) -> InputState:
    if fields is None:
        return InputState()
    previous, inferred = fields["previous"], fields["inferred"]
    return InputState(
        buffer=_decode_buffer(fields["buffer"]),
        previous=previous
        and PreviousInput(
            path=previous["path"],
            head_size=previous["head_size"],
            head_sha256=previous["head_sha256"],
            prepended=previous["prepended"] and _decode_buffer(previous["prepended"]),
            record_count=previous["record_count"],
        ),
        spellings=Spellings(
            date_orders={tuple(orders): chosen for orders, chosen in inferred["date_orders"]},
            numeric_dates=inferred["numeric_dates"],
            clock_digits=inferred["clock_digits"],
            yearless_day_range=tuple(inferred["yearless_day_range"]),
            has_leap_day=inferred["has_leap_day"],
            decimal_marks=inferred["decimal_marks"],
            lettered=set(inferred["code_columns"]),
            newest_first=inferred["newest_first"],
        ),
    )


def _encode_buffer(buffer: InputBuffer) -> dict[str, Any]:
    return {
        "input_format": buffer.input_format,
        "header": buffer.header,
        "separator": buffer.separator,
        "partial_line": buffer.partial_line,
        "partial_character": buffer.partial_character.hex(),
        "open_rows": _encode_frame(buffer.open_rows),
        "last_row": _encode_frame(buffer.last_row),
    }


def _decode_buffer(fields: dict[str, Any]) -> InputBuffer:
    return InputBuffer(
        input_format=fields["input_format"],
        header=fields["header"],
        separator=fields["separator"],
        partial_line=fields["partial_line"],
        partial_character=bytes.fromhex(fields["partial_character"]),
        open_rows=_decode_frame(fields["open_rows"]),
        last_row=_decode_frame(fields["last_row"]),
    )


def _encode_frame(frame: pl.DataFrame) -> str | None:
    """The frame as Parquet in Base64, which keeps its column types. None if it has no columns."""
    if not frame.width:
        return None
    # A categorical column would bring the values of rows that are not in the frame.
    frame = frame.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    frame.write_parquet(content := io.BytesIO())
    return base64.b64encode(content.getvalue()).decode()


def _decode_frame(text: str | None) -> pl.DataFrame:
    return pl.read_parquet(base64.b64decode(text)) if text else pl.DataFrame()


def _migrate_version_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 2 buffered no input, and named a session's user only in its id."""
    if "session_gap" in (saved["reading"] or {}):
        for session in [*saved["window"], *(arrival for _, _, arrival in saved["waiting"])]:
            session["entity"] = session["id"]
    sessions = saved["sessions"] | {"pending": [], "skipped_times": None}
    return saved | {"sessions": sessions, "input": None, "follow_ups": []}


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It kept no fingerprints, so those of its window stand in."""
    prints = b"".join(Trail().fingerprint(_decode_arrival(one)) for one in saved["window"])
    trail = {
        "count": saved["received"],
        "inputs": saved["inputs"],
        "recent": base64.b64encode(prints),
        "last": "window" if saved["window"] else None,
        "ended": False,
        "has_ids": True,
    }
    output = {"path": saved["output"], "size": saved.pop("output_bytes"), "crc": None}
    return saved | {
        "trail": trail,
        "within": None,
        "log_end": None,
        "sessions": {"events": {}, "clock": None, "late": 0, "too_late": 0},
        "waiting": [],
        "output": saved["output"] and output,
        "columns": _VERSION_1_COLUMNS.split(),
    }
