"""One value for each sequence: the label and the attributes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from seqmine.core.sorting import Integers, changes, least
from seqmine.core.store import NO_TIME, Attribute
from seqmine.core.summary import Tally
from seqmine.io.events.rows import Rows
from seqmine.io.table import excerpt
from seqmine.io.values.codes import Coded, as_attribute
from seqmine.io.values.column import CodedColumn


def read_attribute(
    rows: Rows,
    role: str,
    column: CodedColumn,
    owners: Coded,
    moments: Integers,
    sessions: Coded | None,
) -> Attribute:
    """The earliest value in each sequence, which for a label must be the only one.

    A session with none has its owner's, and a row that was filtered out is the last resort.
    """
    values, sequences = column.as_names(), sessions or owners
    is_label, own = role == "label", sequences
    if is_label:
        rows.checked(role, values)
    if rows.wanted is not None:
        own = replace(own, codes=np.where(rows.wanted, own.codes, np.int32(-1)))
    chosen, in_conflict = _earliest(values, own, moments, rows)
    if is_label and len(in_conflict):
        given = np.flatnonzero((own.codes == in_conflict[0]) & (values.codes >= 0))
        raise values.error_at(
            int(given[values.codes[given] != values.codes[given[0]]][0]),
            f"conflicts with the label {excerpt(values.cells(given)[0])} that sequence "
            f"{excerpt(own.cells(given)[0])} already has. A sequence has one label.",
        )
    if len(in_conflict):
        lead = f"Column {column.name!r} has several values in "
        rows.notes.append(Tally(lead, len(in_conflict), "sequence", "; the earliest counts."))
    if own is not owners and (chosen < 0).any():
        inherited, in_conflict = _earliest(values, owners, moments, rows)
        if is_label:
            inherited[in_conflict] = -1
        whose = np.zeros(len(chosen) + 1, np.int32)
        whose[sequences.codes] = owners.codes
        chosen = np.where(chosen < 0, inherited[whose[:-1]], chosen)
    return as_attribute(column.name, Coded(chosen, values.values))


def _earliest(
    values: Coded, sequences: Coded, moments: Integers, rows: Rows
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each sequence's first value, by time and then by name, and the sequences with several."""
    is_given, count = (values.codes >= 0) & (sequences.codes >= 0), len(sequences.values)
    news = np.flatnonzero(is_given & changes(values.codes, sequences.codes))
    owners, chosen = sequences.codes[news], np.full(count, -1, np.int32)
    chosen[owners] = values.codes[news]
    if len(in_conflict := np.unique(owners[chosen[owners] != values.codes[news]])):
        when = np.full(rows.count, NO_TIME)
        when[slice(None) if rows.kept is None else rows.kept] = moments
        when, owners, codes = (one[is_given] for one in (when, sequences.codes, values.codes))
        is_first = when == least(when, owners, count)[owners]
        chosen[in_conflict] = least(codes[is_first], owners[is_first], count)[in_conflict]
    return chosen, in_conflict
