"""The tree of groups above the items, such as product type, category and department."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

NO_PARENT = -1


def refilled_scopes(scopes: NDArray[Any], steps: NDArray[Any]) -> NDArray[np.uint8]:
    """The scopes of other events that fill the same steps, from each one's step, counted from 1."""
    refilled = np.zeros(len(steps), np.uint8)
    refilled[np.diff(steps, prepend=0) > 0] = scopes[scopes > 0]
    return refilled


class Widened(NamedTuple):
    """Steps that also hold their items' ancestors, each once and in the order of their codes."""

    items: NDArray[np.int32]
    scopes: NDArray[np.uint8]
    # The original events behind all the new ones, and where each new one's run of them starts.
    members: NDArray[np.int64]
    starts: NDArray[np.int64]

    def moved(self, offsets: NDArray[np.int64], scopes: NDArray[Any]) -> NDArray[np.int64]:
        """Where the steps that began at `offsets`, among events with these `scopes`, now begin."""
        step_starts = np.append(np.flatnonzero(self.scopes), len(self.scopes))
        return step_starts[np.searchsorted(np.flatnonzero(scopes), offsets)]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Groups have codes and names among the items'. Each field has an element for every code."""

    parents: NDArray[np.int32]
    is_group: NDArray[np.bool_]
    # A column for each level, nearest first, with the values from the code's own level upward.
    paths: pl.DataFrame

    def lineage(self, codes: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Pairs of a position in `codes`, and that code or one of its ancestors."""
        places, found = [np.arange(len(codes))], [codes.astype(np.int32)]
        while len(found[-1]):
            above = self.parents[found[-1]]
            places.append(places[-1][above != NO_PARENT])
            found.append(above[above != NO_PARENT])
        return np.concatenate(places), np.concatenate(found)

    def beneath(self, groups: Any) -> NDArray[np.int64]:
        """The codes of these groups or items, and of everything in them."""
        codes, ancestors = self.lineage(np.arange(len(self.parents)))
        return np.unique(codes[np.isin(ancestors, groups)])

    def are_related(self, ones: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
        """For each pair of codes, whether one is an ancestor of the other."""
        found = np.zeros(len(ones), np.bool_)
        for lower, upper in ((ones, others), (others, ones)):
            places, above = self.lineage(lower)
            found[places[above == upper[places]]] = True
        return np.asarray(found & (ones != others))

    def widened(self, items: NDArray[np.int32], scopes: NDArray[Any]) -> Widened:
        members, items = self.lineage(items)
        steps = np.cumsum(scopes > 0)[members]
        keys = steps * len(self.parents) + items
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        firsts = order[starts]
        new_scopes = refilled_scopes(scopes, steps[firsts])
        return Widened(items[firsts], new_scopes, members[order], starts)

    def take(self, codes: NDArray[Any]) -> "Hierarchy":
        """The tree of these codes, which ascend and include their ancestors, numbered anew."""
        parents = self.parents[codes]
        renumbered = np.where(parents == NO_PARENT, NO_PARENT, np.searchsorted(codes, parents))
        return Hierarchy(renumbered.astype(np.int32), self.is_group[codes], self.paths[codes])

    def identities(self, names: pl.Series) -> pl.Series:
        """What each code is in any log. A group's name depends on which others the log has."""
        path = pl.concat_str(pl.lit(""), pl.all().fill_null(""), separator="\0")
        return self.paths.select(path).to_series().zip_with(pl.Series(self.is_group), names)

    def labels(self, names: pl.Series) -> pl.Series:
        """The names for people to read: an item that is only a number has its group beside it."""
        group = self.paths.select(pl.coalesce(pl.all())).to_series()
        is_bare = names.str.contains(r"^\d+$") & group.is_not_null()
        return (names + " (" + group + ")").zip_with(is_bare, names)
