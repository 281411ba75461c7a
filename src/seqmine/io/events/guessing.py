"""Likely roles for columns, judged by their names and by the sequences that they would make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import polars as pl

from seqmine.io.events import time_columns
from seqmine.io.events.time_columns import TIME_WORDS, mentions, mostly
from seqmine.io.table import SAMPLE_ROWS, RawTable
from seqmine.io.values.codes import as_text
from seqmine.io.values.column import is_plain
from seqmine.io.values.times import EPOCHS

_USER_WEIGHT = 1.0
# For each role, how much the words in a column's name speak for it. The first that fits counts.
_NAMES = {
    "sequence": {
        "type category country city region segment age gender status group agent source "
        "product item event activity sku page store shop seller state priority": 0.0,
        "sequence case trace ticket incident issue claim": 1.1,
        "customer user client patient subject visitor member household account student learner "
        "person player shopper buyer kunde email distinct anonymous": _USER_WEIGHT,
        "session device host node machine block thread sid seq": 0.7,
        "order invoice basket transaction receipt visit admission hadm": 0.5,
        "id": 0.3,
    },
    "time": {
        "first signup birth dob end updated modified ship shipped delivery delivered paid "
        "fulfilled cancelled discharge dischtime approved expiry due cart line": 0.1,
        TIME_WORDS: 0.8,
        "day step position week seq sequence rank": 0.6,
        "number no nr num": 0.5,
        "index order visit": 0.4,
    },
    "item": {
        "status version context source customer user billing shipping": 0.05,
        "item activity event action description product page url concept article artikel icd "
        "diagnosis movie track song": 0.8,
        "sku stock code": 0.6,
        "category name type title": 0.4,
    },
}
_AMOUNTS = {
    "quantity": "quantity qty units menge",
    "price": "price preis prix precio",
    "utility": "utility revenue profit sales amount total value",
}
_YEARS_1995_TO_2040 = (8e8, 2.2e9)
# Numbers that come round again, or that are lengths of time.
_NO_TIMES = "hour minute dow weekday dayofweek since duration elapsed spent msec age"
_JUDGED_ROWS = 50_000
_MOST_COLUMNS = 200
_TRIED_IDS = 5
_LONGEST_RUN = 100
# Shares of the best score. An id with a fair one is a rival if its sequences cut across the best's.
_CLOSE, _FAIR = 0.9, 0.6


def is_user_column_name(name: str) -> bool:
    """Whether a column name, such as user_id but not user_type, suggests ids of people."""
    weights = (weight for words, weight in _NAMES["sequence"].items() if mentions(name, words))
    return next(weights, 0) == _USER_WEIGHT or mentions(name, "entity uid")


class Candidate:
    """A column's first rows."""

    def __init__(self, values: pl.Series) -> None:
        if values.dtype == pl.String:
            values = as_text(values)
        self.values, self.name = values, values.name
        self.filled = values.count() / max(len(values), 1)
        self.distinct = values.drop_nulls().n_unique()
        self.is_number = not values.dtype.is_temporal() and mostly(values, r"^\W*\d[\d.,' ]*\W*$")
        self.is_date = (
            values.dtype.is_temporal() or time_columns.holds_dates(values) or bool(self.epoch)
        )
        self.is_time = self.is_date or time_columns.holds_clock_times(values)
        self.is_amount = self.is_number and mentions(self.name, " ".join(_AMOUNTS.values()))

    def by_name(self, role: str, otherwise: float = 0) -> float:
        fitting = (weight for words, weight in _NAMES[role].items() if mentions(self.name, words))
        return next(fitting, otherwise)

    @cached_property
    def as_id(self) -> float:
        """How much its name speaks for an id, or else that each value has one short run of rows."""
        runs = len(self.values.rle())
        is_grouped = runs == self.distinct and len(self.values) <= _LONGEST_RUN * runs
        is_free = self.by_name("sequence", otherwise=1) > 0 and self.by_name("time") <= 0.5
        return max(self.by_name("sequence"), 0.6 * (is_grouped and is_free))

    @cached_property
    def numbers(self) -> pl.Series:
        return self.values.cast(pl.String).cast(pl.Float64, strict=False)

    @cached_property
    def epoch(self) -> str | None:
        """The format, if these numbers count the time since 1970."""
        if not self.is_number or not mentions(self.name, TIME_WORDS + " created"):
            return None
        for name, (unit, zero) in EPOCHS.items():
            fits = (self.numbers * unit / 1e6).is_between(*_YEARS_1995_TO_2040)
            if not zero and fits.count() and fits.all():
                return name
        return None

    @cached_property
    def is_counter(self) -> bool:
        """Whether it numbers things off, again and again from 0 or 1, as a rank or a line does."""
        if not self.is_number or self.numbers.min() not in (0, 1) or self.distinct < 3:
            return False
        steps = self.numbers.diff()
        restarts = self.numbers.filter(steps < 0)
        if len(restarts) > 1 and (restarts <= 1).all() and (steps.drop_nulls() <= 1).all():
            return True
        # In any order of rows, no rank is more common than the one before it.
        counts = self.numbers.drop_nulls().sort().unique_counts()
        is_named = max(self.by_name("sequence"), self.by_name("item")) > 0.7
        return not is_named and counts.n_unique() > 3 and counts.is_sorted(descending=True)

    @property
    def could_name(self) -> bool:
        return bool(self.distinct) and not (self.is_time or self.is_amount)


@dataclass
class Guess:
    options: dict[str, Any] = field(default_factory=dict)  # keywords for `read`
    # For each role, its columns from the likeliest down.
    choices: dict[str, list[str]] = field(default_factory=dict)
    # For each role in doubt, the columns that fit about as well but tell different stories.
    close: dict[str, list[str]] = field(default_factory=dict)

    @property
    def doubts(self) -> list[str]:
        listed = {role: " or ".join(map(repr, names)) for role, names in self.close.items()}
        return [f"The {role} could be {names}." for role, names in listed.items()]


def guess_roles(table: RawTable, known: Mapping[str, Sequence[str]]) -> Guess:
    """Columns for the roles that are not `known`. Miners only ever show a guess as advice."""
    taken, guess = {name for names in known.values() for name in names}, Guess()
    sample = table.collect(rows=_JUDGED_ROWS)
    lists = (name for name, kind in sample.schema.items() if kind in (pl.List(str), pl.List(int)))
    sample = sample.with_columns(sample[name].list.first() for name in lists)
    usable = {one.name: one for one in sample if is_plain(one.dtype) and one.dtype != pl.Duration}
    spare = [one for name, one in usable.items() if name not in taken]
    free = list(map(Candidate, spare[:_MOST_COLUMNS]))
    if "item" not in known and (path := _wide_range(free)):
        return Guess({"path": path})

    key = pl.zeros(len(sample), eager=True)
    ids = [usable[name] for name in known.get("sequence", ()) if name in usable]
    for role, judge in (("sequence", None), ("time", _as_time), ("item", _as_item)):
        if role in known:
            continue
        if ids:
            key = pl.DataFrame(ids).hash_rows().set(ids[0].is_null(), None)
        scores = {one: judge(one, key) for one in free} if judge else _id_scores(free)
        if not (ranked := _ranked(scores)):
            continue
        best, *others = ranked
        free.remove(best)
        guess.options[role], guess.choices[role] = best.name, [one.name for one in ranked]
        rivals = (
            one for one in others if _rivals(role, best, one, scores[one] / scores[best], key)
        )
        if names := [one.name for one in islice(rivals, 3)]:
            guess.close[role] = [best.name, *names]
        if role == "sequence":
            ids = [best.values]
        elif role == "time":
            guess.options |= _time_options(table, best, free, [one.name for one in ids])
    return _with_amounts(guess, free, known)


def _wide_range(columns: list[Candidate]) -> str | None:
    """FIRST..LAST, if no column is named like an item and several in a row share their values."""
    best = run = columns[:1]
    for before, column in pairwise(columns):
        values, earlier = (set(one.values.head(SAMPLE_ROWS)) - {None} for one in (column, before))
        is_alike = 3 * len(values & earlier) >= len(values) > 0 and not column.is_number
        run = [*run, column] if is_alike and column.could_name else [column]
        best = max(best, run, key=len)
    is_named = any(one.by_name("item") > 0.5 for one in columns if one not in best)
    if len(best) < 3 or is_named or max(one.distinct for one in best) < 3:
        return None
    return f"{best[0].name}..{best[-1].name}"


def _ranked(scores: dict[Candidate, float]) -> list[Candidate]:
    return sorted(filter(scores.get, scores), key=lambda one: -scores[one])


def _id_scores(columns: list[Candidate]) -> dict[Candidate, float]:
    """A good id has several rows each, in which time passes and different things happen."""
    scores = {one: _as_id(one) for one in columns}
    scores = {one: scores[one] for one in _ranked(scores)[:_TRIED_IDS]}
    for column in scores:
        others, key = [one for one in columns if one is not column], column.values
        if dates := [one for one in others if one.is_time and one.filled > 0.5]:
            scores[column] *= 0.4 + 0.6 * max(_varies(one, key) for one in dates)
        scores[column] *= 0.5 + max((_as_item(one, key) for one in others), default=0) / 2
    return scores


def _as_id(column: Candidate) -> float:
    if not column.could_name or column.is_counter:
        return 0
    rows = column.values.count()
    has_several = min(rows / column.distinct - 0.9, 1)
    are_many = min(column.distinct / min(20, max(rows / 10, min(rows - 1, 2), 1)), 1)
    return (0.2 + column.as_id) * column.filled * has_several * are_many


def _as_time(column: Candidate, key: pl.Series) -> float:
    name = column.by_name("time")
    if column.is_time:
        score = 0.6 * column.is_date + name
    elif column.is_number and not (column.is_amount or mentions(column.name, _NO_TIMES + " id")):
        steps = _within(column.numbers, key, pl.col("value").diff().over("key"))
        rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
        is_ordered = min(rises, falls) <= 0.02 * (rises + falls)
        # A number that falls back within a sequence counts something smaller, such as a basket.
        score = (name + 0.2 * column.is_counter) * (1 if is_ordered else 0.5 * (name > 0.4))
    else:
        return 0
    is_fine = column.distinct / max(len(column.values), 1)
    return score * column.filled**2 * (0.1 + _varies(column, key)) * (1 + 0.05 * is_fine)


def _as_item(column: Candidate, key: pl.Series) -> float:
    if not column.could_name or column.is_counter or mentions(column.name, "index rank hour dow"):
        return 0
    holders = _within(column.values, key, pl.col("key").n_unique().over("value"))
    recurs = int((holders > 1).sum()) / max(len(holders), 1) if key.n_unique() > 1 else 1
    kind = 1 + 0.15 * (not column.is_number) + 0.15 * mentions(column.name, "name description")
    variety = min(column.distinct, 4) / 4
    score = (0.15 + column.by_name("item")) * kind * variety * column.filled
    return score * (0.1 + _varies(column, key)) * (0.1 + min(recurs / 0.7, 1))


def _within(values: pl.Series, key: pl.Series, measure: pl.Expr) -> pl.Series:
    return pl.DataFrame({"value": values, "key": key}).drop_nulls().select(measure).to_series()


def _varies(column: Candidate, key: pl.Series) -> float:
    """From 0 if no sequence has two values, to 1 if a quarter of those with two rows have."""
    rows = pl.DataFrame({"value": column.values, "key": key}).drop_nulls()
    groups = rows.filter(pl.col("key").is_duplicated()).group_by("key").n_unique()
    return min(4 * int((groups["value"] > 1).sum()) / len(groups), 1) if len(groups) else 0.5


def _rivals(role: str, best: Candidate, other: Candidate, ratio: float, key: pl.Series) -> bool:
    """Whether a column with `ratio` of the best score fits as well, but tells another story."""
    if ratio < (_FAIR if role == "sequence" and other.as_id > 0.5 else _CLOSE):
        return False
    pairs = pl.DataFrame({"best": best.values, "other": other.values, "key": key}).drop_nulls()
    if role == "time":
        directions = pl.col("best", "other").rank("dense").cast(int).diff().sign()
        steps = pairs.select(directions.over("key"))
        return (steps["best"] * steps["other"] < 0).sum() > 0.05 * len(steps)
    # A code and a name make no more pairs than either has values. Where one column lies within the
    # other, as a user's visits do, they make no more than the finer one has.
    sizes = pairs["best"].n_unique(), pairs["other"].n_unique()
    may_nest = role == "item" or ratio < _CLOSE
    return pairs.n_unique(["best", "other"]) > 1.2 * (max(sizes) if may_nest else min(sizes))


def _time_options(
    table: RawTable, time: Candidate, others: list[Candidate], keys: list[str]
) -> dict[str, Any]:
    if time.epoch:
        return {"date_format": time.epoch}
    for one in others if time_columns.holds_days(time.values) else ():
        if one.filled >= time.filled / 2 and time_columns.may_hold_clock_times(one.values):
            return {"time": (time.name, one.name)}
    return (
        {"time": (date, time.name)}
        if (date := time_columns.date_for(table, time.name, keys))
        else {}
    )


def _with_amounts(guess: Guess, free: list[Candidate], known: Mapping[str, Any]) -> Guess:
    amounts = [one for one in free if one.is_amount and one.filled > 0.5]
    amounts.sort(key=lambda one: (-one.filled, len(one.name)))
    for role, words in _AMOUNTS.items():
        valued = {"utility", "price", "profits"} & {*known, *guess.options}
        named = (one for word in words.split() for one in amounts if mentions(one.name, word))
        if role not in known and (role == "quantity" or not valued) and (best := next(named, None)):
            guess.options[role] = best.name
            amounts.remove(best)
    return guess
