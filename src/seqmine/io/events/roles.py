"""Which column plays which role."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from seqmine.core.errors import MissingColumn, SeqmineError
from seqmine.core.messages import Message, joined, option
from seqmine.core.options.reading import ReadOptions, condition_parts, given_names
from seqmine.io.events.time_columns import (
    date_for,
    day_for,
    find_date_parts,
    holds_clock_times,
    holds_dates,
    mentions,
    mostly,
)
from seqmine.io.table import SAMPLE_ROWS, RawTable, folded

Roles: TypeAlias = dict[str, tuple[str, ...]]

AMOUNTS = ("utility", "quantity", "price")
# A column with one of these names needs no flag.
NAMED_ROLES = ("sequence", "item", "time", *AMOUNTS)
ROLES = (*NAMED_ROLES, "then_by", "levels", "attributes", "label", "entity", "hierarchy")
# `convert` adds this column where times and ids alone would lose a sequence or its place.
RANK = "sequence_rank"
# Preparation adds these: where an item's step stands in the file, how many items share its row's
# amount, and whether the row meets the conditions.
STEP, SHARERS, PASSES = "step in the file", "items in the row", "meets the conditions"
OWN_COLUMNS = (RANK, STEP, SHARERS, PASSES)
_LISTED_COLUMNS = 40


def given_roles(options: Mapping[str, Any]) -> Roles:
    return {role: names for role in ROLES if (names := given_names(options, role))}


def wanted_names(options: ReadOptions) -> list[str]:
    """Every column that needs no flag, or that an option names."""
    named = [name for key in (*ROLES, "fill_down", "path") for name in given_names(options, key)]
    named += [end for path in given_names(options, "path") for end in path.split("..")]
    named += [
        condition_parts(one)[0] for key in ("where", "bin") for one in given_names(options, key)
    ]
    return list(dict.fromkeys([*NAMED_ROLES, *named]))


def find_column(table: RawTable, name: str) -> str | None:
    """The column of that name, in any letter case unless there is an exact match."""
    pairs = list(zip(table.headers, table.names, strict=True))
    found = [column for header, column in pairs if header == name]
    found = found or [column for header, column in pairs if folded(header) == folded(name)]
    if len(found) > 1:
        raise SeqmineError(f"{table.source} has {len(found)} columns named {name!r}. Rename one.")
    return found[0] if found else name if name in table.names else None


def assign_roles(table: RawTable, options: ReadOptions) -> Roles:
    """The table's columns for each role that has any."""
    values = [role for role in ("utility", "price", "profits") if options.get(role) is not None]
    if len(values) > 1:
        raise SeqmineError("Give only one of ", joined(list(map(option, values)), " and "), ".")
    roles, missing = found_roles(table, options)
    if missing:
        raise _missing_column(table, roles, missing)
    if not options.get("date_format") and not table.spellings.needs_no_date:
        _check_whole_times(table, roles)
    return roles


def _check_whole_times(table: RawTable, roles: Roles) -> None:
    """Refuse times that would run backwards for want of the days in another column."""
    ignore = "To ignore the days, spell the times with " + option("date_format")
    ignore += ", as %H:%M or number."
    if columns := with_its_date(table, roles):
        *date_columns, time = map(repr, columns)
        raise MissingColumn(
            f"In {table.source}, column {time} has only times of day, and the dates are in "
            f"{' and '.join(date_columns)}. Give them together. " + ignore,
            time=columns,
        )
    if len(times := roles.get("time", ())) == 1:
        sample = table.collect(times, SAMPLE_ROWS).to_series()
        if not holds_dates(sample) and (day := day_for(table, times[0], roles.get("sequence", ()))):
            problem = f"In {table.source}, column {times[0]!r} starts again with each {day!r}. "
            raise MissingColumn(problem + ignore, time=(day,), then_by=times)
        is_time_slot = mostly(sample, r"^\d\d?:\d\d ?-\d\d?:\d\d$")  # rejected when it is parsed
        if holds_clock_times(sample) and not (is_time_slot or _has_date_key(table, roles)):
            raise SeqmineError(
                f"In {table.source}, column {times[0]!r} has only times of day, so the order "
                "across midnight is unknown. Repeat " + option("time") + " to add the date's "
                "columns. If each sequence lies within one day, add ",
                option("date_format", "%H:%M") + ".",
            )
        table.spellings.needs_no_date = sample.count() > 0


def _has_date_key(table: RawTable, roles: Roles) -> bool:
    """Whether the sequence id includes the date, so that each sequence lies within one day."""
    keys = table.collect(roles.get("sequence", ()), SAMPLE_ROWS)
    return any(holds_dates(key) or mentions(key.name, "day date") for key in keys)


def found_roles(table: RawTable, options: ReadOptions) -> tuple[Roles, list[tuple[str, str]]]:
    """The roles that have columns, and each role and given name, if any, that has none."""
    given, missing = given_roles(options), []
    roles: Roles = {}
    for role, names in given.items():
        found = {name: find_column(table, name) for name in names}
        missing += [(role, name) for name, column in found.items() if column is None]
        roles[role] = tuple(dict.fromkeys(filter(None, found.values())))
    taken = {column for role in NAMED_ROLES for column in roles.get(role, ())}
    for role in NAMED_ROLES:
        is_valued = roles.keys() & {"utility", "price"} or options.get("profits") is not None
        if role in given or (role in ("utility", "price") and is_valued):
            continue
        if (column := find_column(table, role)) and column not in taken:
            roles[role] = (column,)
        elif role == "item" or (role == "sequence" and not options.get("one_sequence")):
            missing.append((role, ""))
    return roles | {
        name: (own,) for name in OWN_COLUMNS if (own := find_column(table, name))
    }, missing


def with_its_date(table: RawTable, roles: Roles) -> tuple[str, ...]:
    """The date's columns and the time column, if the times need dates that no role covers."""
    if len(times := roles.get("time", ())) != 1:
        return ()
    keys = roles.get("sequence", ())
    date = date_for(table, times[0], keys)
    date_columns = (date,) if date else find_date_parts(table, times[0], keys)
    return (*date_columns, times[0]) if date_columns else ()


def closest_column(table: RawTable, name: str, taken: Collection[str] = ()) -> str | None:
    free = {folded(column): column for column in table.names if column not in taken}
    close = difflib.get_close_matches(folded(name), free, n=1, cutoff=0.7)
    return free[close[0]] if close else None


def _missing_column(table: RawTable, roles: Roles, missing: list[tuple[str, str]]) -> MissingColumn:
    from seqmine.io.events.guessing import guess_roles  # which only this error needs

    lacks = [
        f"no column {name!r} for " + option(role) if name else f"no column named {role!r}"
        for role, name in missing
    ]
    problem = f"{table.source} has " + joined(lacks, " and ") + ". " + listed_columns(table)
    if len(table.names) == 1:  # its name is probably a whole header
        return MissingColumn(problem, **{role: None for role, _ in missing})
    taken = {column for columns in roles.values() for column in columns}
    close = {role: closest_column(table, name, taken) for role, name in missing if name}
    known = roles | {role: (column,) for role, column in close.items() if column}
    guess = guess_roles(table, {role: names for role, names in known.items() if names})
    meant = {role: close.get(role) or guess.options.get(role) for role, _ in missing}
    if any(not name for _, name in missing):
        meant = {} if "path" in guess.options else meant
        meant |= guess.options | dict.fromkeys(guess.close, "COL")
    if pair := with_its_date(table, roles):
        meant["time"] = pair
    if ("sequence", "") in missing and "path" not in guess.options:
        problem += " If the log has no ids, add " + option("one_sequence", True) + "."
    if not guess.options.keys() & {"sequence", "item", "path"} and len(missing) > 1:
        problem += " If each line is a basket, add " + option("input_format", "baskets") + "."
    if guess.doubts:
        problem += " " + " ".join(guess.doubts)
    return MissingColumn(problem, **meant)


def listed_columns(table: RawTable) -> Message:
    names = [name for name in table.names if name not in OWN_COLUMNS]
    shown = [name if name.isprintable() else repr(name) for name in names[:_LISTED_COLUMNS]]
    if len(shown) == 1:
        others = joined([option("separator"), option("encoding"), option("input_format")], ", ")
        return f"Its only column is {shown[0][:80]}; if that is wrong, see " + others + "."
    if not shown:
        return Message("It has no columns.")
    rest = len(names) - len(shown)
    return Message(f"Its columns are: {', '.join(shown)}{f' and {rest} more' if rest else ''}.")
