"""Each sequence's entity: the user whose sequences a statistical test must treat as one cluster."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from seqmine.core.store import Sequences
from seqmine.io.table import owners_of
from seqmine.io.values.codes import as_attribute, encode


def get_entity_ids(data: Sequences) -> NDArray[np.int32] | None:
    """Return each sequence's entity id, or None if each sequence is a unit of its own.

    The entity is the value of the option `entity`. Where that is missing, it is the id that
    `session_gap` split into sessions, or else the sequence itself. Ids count from 0 in order of
    first appearance, so they are the same in memory and in partitions. The result is None if no two
    sequences share an entity, or if all do: a test on one entity's log is about its sequences.
    """
    has_sessions = "session" in data.summary.columns
    if data.entity is None and not has_sessions:
        return None
    codes = np.full(len(data), -1, np.int32) if data.entity is None else data.entity.codes
    if (is_missing := codes < 0).any():
        fallback_codes = np.arange(len(data), dtype=np.int32)
        if has_sessions:
            fallback_codes = encode(owners_of(data.sequence_ids())).codes.astype(np.int32)
        codes = np.where(is_missing, -1 - fallback_codes, codes)
    _, first_indices, entity_ids = np.unique(codes, return_index=True, return_inverse=True)
    if len(first_indices) in (1, len(data)):
        return None
    return first_indices.argsort().argsort().astype(np.int32)[entity_ids]


def add_session_entities(data: Sequences) -> Sequences:
    """Store in `entity` the ids that `session_gap` split, so that a written table keeps them."""
    if "session" not in data.summary.columns or get_entity_ids(data) is None:
        return data
    names, column_name = owners_of(data.sequence_ids()), "entity"
    if data.entity is not None:
        names, column_name = data.entity.texts().fill_null(names), data.entity.name
    return replace(data, entity=as_attribute(column_name, encode(names).as_names()))
