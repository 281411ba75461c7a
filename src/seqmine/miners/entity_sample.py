"""The sequences that `discover` and `rules` test, and which of them are not independent.

Here an entity is a user with all their sessions, or a sequence that shares no user with another.
"""

import math
from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array
from seqmine.core.divided import per_sequence
from seqmine.core.messages import counted
from seqmine.core.store import Sequences
from seqmine.io.entities import get_entity_ids

# An entity is dominant if it has over this share of the itemsets and this multiple of the mean.
_DOMINANT_SHARE, _DOMINANT_FACTOR = 0.02, 20
# Among this many entities, none may carry a finding alone.
_MANY_ENTITIES = 20
# Each entity counts as enough blocks to give about this many in all.
_TARGET_BLOCK_COUNT = 400
# Among many entities, this is too few blocks to pass a test.
_MAX_BLOCKS_AMONG_MANY = 10


class EntitySample(NamedTuple):
    data: Sequences  # without dominant entities, and with each entity's sequences adjacent
    entity_ids: Array  # by sequence of `data`, ascending
    entity_count: int  # those with any event
    notes: list[str]  # empty unless an entity was left out

    @property
    def has_many_entities(self) -> bool:
        return self.entity_count >= _MANY_ENTITIES

    @property
    def max_blocks_per_entity(self) -> int:
        """How many independent observations one entity may count as."""
        count = math.ceil(_TARGET_BLOCK_COUNT / max(self.entity_count, 1))
        return min(count, _MAX_BLOCKS_AMONG_MANY) if self.has_many_entities else count


def select_entity_sample(data: Sequences) -> EntitySample:
    """Leave out dominant entities, such as bots, which would distort every expected count."""
    if (entity_ids := get_entity_ids(data)) is None:
        entity_ids = np.arange(len(data), dtype=np.int32)
    sizes = np.bincount(entity_ids, _count_itemsets(data))
    entity_count, total = int(np.count_nonzero(sizes)), sizes.sum()
    is_dominant = sizes > total * max(_DOMINANT_SHARE, _DOMINANT_FACTOR / max(entity_count, 1))
    indexes = np.argsort(entity_ids, kind="stable")
    indexes = indexes[~is_dominant[entity_ids[indexes]]]
    notes = []
    if dominant_count := int(is_dominant.sum()):
        noun = "sequence" if len(sizes) == len(data) else "user"
        example_id = data.sequence_ids()[int(np.argmax(entity_ids == sizes.argmax()))]
        notes.append(
            f"The tests leave out {counted(dominant_count, noun)} with "
            f"{sizes[is_dominant].sum() / total:.0%} of all steps (see sequence {example_id!r}). "
            "Supports count every sequence."
        )
    is_unchanged = np.array_equal(indexes, np.arange(len(data)))
    sample = data if is_unchanged else data.take(indexes)
    return EntitySample(sample, entity_ids[indexes], entity_count - dominant_count, notes)


@per_sequence
def _count_itemsets(data: Sequences) -> Array:
    return data.sums(data.scopes > 0)
