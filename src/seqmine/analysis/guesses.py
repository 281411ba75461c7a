"""Read a source for `info`, with likely columns standing in for those that were not named."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import polars as pl

from seqmine.analysis.profile import step_counts
from seqmine.core.errors import SeqmineError
from seqmine.core.messages import settings
from seqmine.core.options.reading import ReadOptions
from seqmine.core.store import Sequences
from seqmine.io.events.guessing import Guess, guess_roles, is_user_column_name
from seqmine.io.events.roles import (
    assign_roles,
    found_roles,
    given_roles,
    with_its_date,
)
from seqmine.io.prepare import prepared
from seqmine.io.read import Source, load_or_start, read_loaded, table_of
from seqmine.io.table import RawTable
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import is_plain

_LABEL_WORDS = r"label|class|target|outcome|churn|convert|fraud|^y$"
_MOST_VALUES = 50
_ATTRIBUTES = 2
# An attribute may change in this share of the sequences, as when a customer moves abroad.
_MOST_CONFLICTS = 0.01
# A column with fewer values, such as new_user, is an attribute and not an id.
_MIN_USER_COUNT = 10
_SAMPLE_ROWS = 1_000_000
# Sequences are degenerate if only this share of them is of any use, among enough events to tell.
_HARDLY_ANY, _ENOUGH_EVENTS = 0.05, 20


def read_with_guesses(source: Source, options: ReadOptions) -> tuple[Sequences, Guess]:
    """The sequences, and what was guessed to read them."""
    loaded = load_or_start(source, options)
    if (table := table_of(loaded)) is None:
        return read_loaded(source, loaded, options), Guess()
    guess = _likely_roles(*prepared(table, options))
    options = _with(options, guess.options)
    try:
        groups = _guess_entity(*prepared(table, options))
        if groups := groups | _likely_groups(*prepared(table, _with(options, groups))):
            # A later row may rule out a label, and the data is worth describing without it.
            with suppress(SeqmineError):
                data = read_loaded(source, loaded, _with(options, groups))
                guess.options |= groups
                return data, guess
        return read_loaded(source, loaded, options), guess
    except SeqmineError as error:
        if not guess.options:
            raise
        advice = "\nThese columns were guessed, so name any that is wrong: "
        raise SeqmineError(error.message, advice, settings(**guess.options)) from error


def faults(data: Sequences, items: pl.DataFrame) -> Iterator[tuple[tuple[str, ...], str]]:
    """Why these sequences can hold no pattern worth finding, with the roles to suspect."""
    if 2 * data.summary.left_out.get("no sequence", 0) > data.summary.rows:
        yield ("sequence",), "Most rows have no sequence id."
    if data.event_count < _ENOUGH_EVENTS:
        return
    if (step_counts(data) > 1).mean() < _HARDLY_ANY:
        yield ("sequence", "time"), "Hardly any sequence has a second step, so no order can show."
    if len(data) == 1 and "sequence" in data.summary.columns:
        yield ("sequence",), "All the events are in one sequence."
    shared = items.filter(pl.col("support") > 1)["events"].sum()
    if len(items) == 1:
        yield ("item",), "All the events are the same item."
    elif len(data) > 1 and shared < _HARDLY_ANY * data.event_count:
        yield ("item", "sequence"), "Hardly any item is in two sequences."


def _with(options: ReadOptions, guessed: Mapping[str, Any]) -> ReadOptions:
    return cast(ReadOptions, {**options, **guessed})


def _likely_roles(table: RawTable, options: ReadOptions) -> Guess:
    """Guesses for the roles with no column, unless the table can be read without them."""
    roles, missing = found_roles(table, options)
    if any(name for _, name in missing):
        assign_roles(table, options)  # which says what was probably meant
    known = dict(roles)
    for keyword, role in (("profits", "profits"), ("one_sequence", "sequence")):
        if options.get(keyword) is not None and options.get(keyword) is not False:
            known.setdefault(role, ())
    guess = guess_roles(table, known) if missing else Guess()
    if options.get("date_format"):
        guess.options.pop("date_format", None)
    elif not options.get("time") and (
        pair := with_its_date(table, given_roles(guess.options) | roles)
    ):
        guess.options["time"] = pair
    return guess


def _guess_entity(table: RawTable, options: ReadOptions) -> dict[str, Any]:
    """Return the option `entity`, if a column of user ids groups several sequences together."""
    roles = assign_roles(table, options)
    if options.get("entity") is not None or "sequence" not in roles:
        return {}
    # A user id may also be one part of a composite sequence id.
    used = {name for role, names in roles.items() if role != "sequence" for name in names}
    candidates = [
        name
        for name, dtype in table.frame.collect_schema().items()
        if name not in used and (name,) != roles["sequence"] and is_user_column_name(name)
        if is_plain(dtype) and not dtype.is_temporal()
    ]
    if not candidates:
        return {}
    sample = table.collect(list(dict.fromkeys([*roles["sequence"], *candidates])), _SAMPLE_ROWS)
    keys, user_counts = _build_sequence_keys(sample, roles["sequence"]), {}
    for name in candidates:
        pairs = pl.DataFrame({"key": keys, "user": as_text(sample[name])}).drop_nulls().unique()
        sequence_count, user_count = pairs["key"].n_unique(), pairs["user"].n_unique()
        is_constant = len(pairs) - sequence_count <= _MOST_CONFLICTS * sequence_count
        if is_constant and _MIN_USER_COUNT <= user_count < sequence_count:
            user_counts[name] = user_count
    return {"entity": max(user_counts, key=user_counts.__getitem__)} if user_counts else {}


def _build_sequence_keys(sample: pl.DataFrame, id_columns: tuple[str, ...]) -> pl.Series:
    """Return one text key for each row, which is equal for the rows of one sequence."""
    keys = pl.DataFrame(as_text(sample[name]) for name in id_columns)
    return keys.select(pl.concat_str(pl.all(), separator="\0")).to_series()


def _likely_groups(table: RawTable, options: ReadOptions) -> dict[str, Any]:
    """A label and attributes, among the spare columns that have one value for each sequence."""
    roles = assign_roles(table, options)
    if options.get("label") or options.get("attributes") or "sequence" not in roles:
        return {}
    taken = {name for names in roles.values() for name in names}
    schema = table.frame.collect_schema()
    spare = [
        name
        for name, kind in schema.items()
        if name not in taken and is_plain(kind) and not kind.is_temporal()
    ]
    if not spare:
        return {}
    sample = table.collect([*roles["sequence"], *spare], _SAMPLE_ROWS)
    key = _build_sequence_keys(sample, roles["sequence"])
    evenness, labels = {}, []
    for name in spare:
        pairs = pl.DataFrame({"key": key, "value": as_text(sample[name])}).drop_nulls().unique()
        holders, kinds = pairs["key"].n_unique(), pairs["value"].n_unique()
        conflicts = len(pairs) - holders
        if 1 < kinds <= min(_MOST_VALUES, holders - 1) and conflicts <= _MOST_CONFLICTS * holders:
            if kinds == 2 and not conflicts and re.search(_LABEL_WORDS, name.lower()):
                labels.append(name)
            else:
                # The sequences outside its largest group: how much it has to tell apart.
                evenness[name] = holders - max(pairs["value"].unique_counts())
    best = sorted(evenness, key=lambda name: -evenness[name])[:_ATTRIBUTES]
    groups = {"attributes": tuple(best), "label": next(iter(labels), None)}
    return {role: names for role, names in groups.items() if names}
