"""One thread's walk through prefix tasks, one short slice at a time."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from seqmine.core.compiled import Array, Record
from seqmine.core.limits import MAX_PATTERN_LENGTH
from seqmine.core.pattern_list import PatternList
from seqmine.search.floor import Floor
from seqmine.search.running.protocol import Batch, Database, Disposable, Search
from seqmine.search.running.stops import OutOfRoom, PatternTooLong
from seqmine.search.tree import (
    CURSOR,
    FRAME,
    NEEDS_ROOM,
    ROOT_TOKEN,
    TOO_LONG,
    WORKING,
    Output,
    Projection,
    Tree,
)

# Some 30 ms of work, which hides Python's. A slice is shorter when others wait for what it finds.
SLICE_BUDGET = 12_000_000
_SHORT_SLICES = 8
_MOST_FOUND = 1 << 16
_MOST_TOKENS = 1 << 19
_MOST_COVERS = 1 << 20
_FIRST_ARENA_SIZE = 1 << 16
# A thread's arena may take this much, or as much as this many copies of the root's projection.
_ARENA_BYTES, _ARENA_COPIES = 1 << 30, 16
_MOST_ELEMENTS = (1 << 32) - 1


class Task(NamedTuple):
    """Some children of one prefix, and everything below them."""

    prefix: tuple[int, ...]
    tokens: Array
    reported: bool  # whether the children themselves have been reported
    share: float

    def halves(self) -> list["Task"]:
        return [self._replace(tokens=self.tokens[odd::2], share=self.share / 2) for odd in (0, 1)]


class Root(NamedTuple):
    """A search with its empty pattern expanded. Every walker reads it, and none changes it."""

    search: Search
    top: int | None
    node: Array
    projection: Projection
    counters: Counter[str]
    no_rows: Batch  # an empty batch with the search's columns

    def walker(self) -> "Walker":
        return Walker(self.search, self.top, self.node, self.projection)

    def tasks(self, count: int) -> list[Task]:
        """The first items, dealt out in turn so that each task gets heavy and light ones."""
        children = self.projection.children
        hands = [children[place::count] for place in range(min(count, len(children)))]
        return [Task((), hand["token"], False, float(hand["share"].sum())) for hand in hands]


def open_root(search: Search, database: Database, top: int | None) -> Root:
    base = database.build() if isinstance(database, Disposable) else database
    node, wanted = np.zeros(1, base.children.dtype), search.setup.constraints
    node["token"], node["support"], node["share"] = ROOT_TOKEN, len(base.hits), 1
    node["extendable"], node["missing"] = True, wanted.required
    node["starts_well"], node["ends_well"] = not wanted.limits_start, not wanted.limits_end
    for name, value in search.root_fields:
        node[name] = value
    walker = Walker(search, top, node, base)
    projection = walker.expand_root(in_place=base is not database)
    return Root(search, top, node, projection, walker.counters, next(iter(walker.drain())))


class Walker:
    def __init__(self, search: Search, top: int | None, root: Array, base: Projection) -> None:
        self._search, self._base = search, base
        longest = min(search.longest, search.setup.constraints.max_length, MAX_PATTERN_LENGTH)
        depth = max(longest, 1) + 1
        self._tree = Tree(
            cursor=np.zeros(1, CURSOR)[0],
            path=np.zeros(depth, root.dtype),
            frames=np.zeros(depth, FRAME),
            needed=np.zeros(1, FRAME)[0],
            counters=_record("i8", dict.fromkeys(("candidates", *search.counted), 0)),
            pruning=_record("?", {name: name not in search.without for name in search.counted}),
        )
        self._cursor, self._tree.path[0] = self._tree.cursor, root[0]
        self._cursor["base_length"], self._cursor["best_first"] = 1, top is not None
        self._arena = Projection(*(np.empty(_FIRST_ARENA_SIZE, a.dtype) for a in base))
        # A top-k search hands its first rows in early, so that the floor rises early.
        rows = min(max(top, 256), _MOST_FOUND) if top else _MOST_FOUND
        self._output = Output(
            np.empty(rows, search.found),
            np.empty(_MOST_TOKENS, np.int32),
            np.empty(search.cover_size and search.cover_size + _MOST_COVERS, np.int32),
        )
        self._scratch = search.new_scratch()

    @property
    def done(self) -> bool:
        return not self._cursor["top"]

    @property
    def share_left(self) -> float:
        return float(self._stack["share"].sum())

    @property
    def _stack(self) -> Array:
        return self._arena.children[: self._cursor["top"]]

    def expand_root(self, in_place: bool) -> Projection:
        if in_place:
            self._arena = self._arena._replace(entries=self._base.entries, rows=self._base.rows)
        self._cursor["base_length"] = 0
        self._set_stack(self._tree.path[:1], reported=True)
        self._expand_one(self._search.floor)
        # The rest of each array was never written, and must not be sent to a cluster.
        sizes = dict(zip(FRAME.names or (), self._tree.frames[1].tolist(), strict=True))
        arrays = self._arena._asdict().items()
        # Even an empty view would keep all of a scratch array in memory.
        kept = (one[: sizes[name]] if name in sizes else one[:0].copy() for name, one in arrays)
        return Projection(*kept)._replace(children=self._stack[np.argsort(self._stack["priority"])])

    def start(self, task: Task, floor: Floor) -> None:
        """Rebuild the projections along the task's prefix, and stack its children."""
        children = self._base.children
        # Whoever split this task off has already counted the work on its prefix.
        counted = self._tree.counters.copy()
        for token in task.prefix:
            self._set_stack(children[children["token"] == token], reported=True)
            self._expand_one(floor)
            children = self._stack
        for name in counted.dtype.names:
            self._tree.counters[name] = counted[name]
        given = np.isin(children["token"], task.tokens, assume_unique=True)
        self._set_stack(children[given], task.reported)

    def step(self, floor: Floor, awaited: bool = False) -> Iterable[Batch]:
        """Walk for one slice of work. Returns the rows found."""
        short = awaited or self._cursor["best_first"]
        self._advance(floor, SLICE_BUDGET // _SHORT_SLICES if short else SLICE_BUDGET)
        return self.drain() if self._cursor["found"] else ()

    def cut_short(self) -> None:
        """From another thread: end the slice that is running after its current node."""
        self._cursor["budget"] = 1

    def split(self) -> Task | None:
        """Give away every other child at the shallowest depth, where the most work lies."""
        stack, reported = self._stack, int(self._cursor["reported"])
        waiting = np.flatnonzero(stack["extendable"][:reported])
        if len(waiting) < 2:
            return None
        given = waiting[stack["length"][waiting] == stack["length"][waiting[0]]][::2]
        task = self._task_of(stack[given], reported=True)
        kept = np.delete(stack, given)
        stack[: len(kept)] = kept
        self._cursor["top"], self._cursor["reported"] = len(kept), reported - len(given)
        return task

    def abandon(self) -> list[Task]:
        """Give away all that is left."""
        stack, reported = self._stack, self._cursor["reported"]
        waiting = stack[:reported][stack["extendable"][:reported]]
        tasks = [
            self._task_of(waiting[waiting["length"] == length], reported=True)
            for length in np.unique(waiting["length"])
        ]
        if reported < len(stack):
            tasks.append(self._task_of(stack[reported:], reported=False))
        self._cursor["top"] = self._cursor["reported"] = 0
        return tasks

    @property
    def counters(self) -> Counter[str]:
        names = ("candidates", *self._search.strategies)
        return Counter({name: int(self._tree.counters[name]) for name in names})

    def _task_of(self, siblings: Array, reported: bool) -> Task:
        prefix = tuple(self._tree.path["token"][1 : siblings["length"][0]].tolist())
        return Task(prefix, siblings["token"].copy(), reported, float(siblings["share"].sum()))

    def _set_stack(self, children: Array, reported: bool) -> None:
        self._grow("children", len(children) + 1)
        self._arena.children[: len(children)] = children
        self._cursor["top"], self._cursor["reported"] = len(children), len(children) * reported

    def _expand_one(self, floor: Floor) -> None:
        while self._advance(floor, budget=1) == NEEDS_ROOM:
            pass

    def _advance(self, floor: Floor, budget: int) -> int:
        cursor, search = self._cursor, self._search
        cursor["status"], cursor["work"], cursor["budget"] = WORKING, 0, budget
        search.advance(self._tree, self._base, self._arena, self._output, self._scratch, floor)
        if cursor["status"] == TOO_LONG:
            raise PatternTooLong(MAX_PATTERN_LENGTH)
        if cursor["status"] == NEEDS_ROOM:
            # The node on top will be expanded anew, so only what its prefixes use must be kept.
            needed, used = self._tree.needed, self._tree.frames[self._stack["length"][-1]]
            self._grow("children", needed["children"], cursor["top"])
            for name in ("entries", "rows", "anchors", "hits"):
                self._grow(name, needed[name], used[name])
            self._grow("open_anchors", needed["anchors"])
            self._grow("new_hits", needed["hits"])
        return int(cursor["status"])

    def _grow(self, name: str, size: int, kept: int = 0) -> None:
        old = getattr(self._arena, name)
        if size > len(old):
            new_size = min(max(size + size // 8, 2 * len(old)), _MOST_ELEMENTS)
            allowed = max(_ARENA_BYTES, _ARENA_COPIES * _bytes_of(self._base))
            if size > new_size or _bytes_of(self._arena) + new_size * old.itemsize > allowed:
                raise OutOfRoom(allowed)
            new = np.empty(new_size, old.dtype)
            new[:kept].view(np.uint8)[:] = old[:kept].view(np.uint8)
            self._arena = self._arena._replace(**{name: new})

    def drain(self) -> Iterable[Batch]:
        cursor, output = self._cursor, self._output
        found = output.found[: cursor["found"]]
        columns = {name: found[name].copy() for name in found.dtype.names or ()}
        patterns = PatternList.from_packed(
            output.tokens[: cursor["tokens"]].copy(), columns.pop("length")
        )
        batch = Batch(patterns, columns, output.covers[: cursor["covers"]])
        if len(output.found) == cursor["found"] < _MOST_FOUND:
            self._output = output._replace(found=np.empty(2 * len(found), found.dtype))
        cursor["found"] = cursor["tokens"] = cursor["covers"] = 0
        return self._search.refine(batch)


def _record(kind: str, fields: dict[str, Any]) -> Record:
    return np.array([tuple(fields.values())], [(name, kind) for name in fields])[0]


def _bytes_of(projection: Projection) -> int:
    return sum(array.nbytes for array in projection)
