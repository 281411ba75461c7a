"""The two groups, and which sequences are alike: in named columns, in length, and in date."""

import math

import numpy as np
import polars as pl

from seqmine.core.compiled import Array
from seqmine.core.messages import counted
from seqmine.core.store import NO_TIME, Attribute, Sequences
from seqmine.io.entities import get_entity_ids
from seqmine.miners.comparison.labels import label_counts, named_attribute, stratum_columns
from seqmine.miners.comparison.options import BY_LENGTH
from seqmine.miners.request import Request
from seqmine.statistics.ranks import chi_square_p, mann_whitney_p, quantile_bins

BEYOND_LENGTH, BEYOND_CALENDAR = CHECKS = "beyond_length", "beyond_calendar"
_DECILES, _FEWEST_BINS = 10, 4
# Strata of this size cost the test a twentieth of its information, and leave little to confound.
_STRATUM_SIZE = 20
_MOST_LENGTH_BINS, _NARROWEST_RATIO = 64, 1.15
_NEIGHBOURS = 10


class Groups:
    def __init__(self, request: Request, positive: str) -> None:
        """`positive` against the rest. Every sequence must have a label."""
        label = request.data.label
        assert label is not None
        others = [value for value in label_counts(label) if value != positive]
        self.positive = positive
        self.negative = others[0] if len(others) == 1 else f"not {positive}"
        self.labels = np.array([value == positive for value in label.values], np.bool_)[label.codes]
        self.size, self.positives = len(self.labels), int(np.count_nonzero(self.labels))
        self.has_both = 0 < self.positives < self.size
        # A window's ids are not those of `session_gap`, so only its `entity` can name users.
        has_no_entities = request.is_window and request.data.entity is None
        self.entity_ids = None if has_no_entities else get_entity_ids(request.data)
        # Only sequences with equal values here are compared with each other.
        self.strata = _named_strata(request) if request.options["strata"] else None
        # By the name of its column, the finer strata in which a row must also pass to be trusted.
        self.checks = _checks(request, self.labels, self.strata)

    def in_one_sided_strata(self) -> int:
        """The sequences whose stratum holds only one label."""
        if self.strata is None:
            return 0
        sizes, positives = np.bincount(self.strata), np.bincount(self.strata, self.labels)
        return int(sizes[(positives == 0) | (positives == sizes)].sum())


def sequence_lengths(data: Sequences) -> Array:
    """The events as they were read, with no groups of a hierarchy."""
    return data.without_groups().lengths


def length_bins(lengths: Array) -> Array:
    """Bins that each span one small ratio of lengths, numbered from 0 with none empty.

    Deciles would not do: within the top one, length alone still passes the test.
    """
    if not len(lengths):
        return np.zeros(0, np.int64)
    logs = np.log(np.maximum(lengths, 1))
    most = min(max(len(logs) // _STRATUM_SIZE, _DECILES), _MOST_LENGTH_BINS)
    width = max(math.log(_NARROWEST_RATIO), 1.001 * np.ptp(logs) / most)
    bins = ((logs - logs.min()) / width).astype(np.int64)
    return np.asarray((np.cumsum(np.bincount(bins) > 0, dtype=np.int8) - 1)[bins])


def _named_strata(request: Request) -> Array:
    """Each sequence's stratum under the option `strata`. A note says what was binned."""
    data, names = request.data, request.options["strata"]
    strata = np.zeros(len(data), np.int64)
    if BY_LENGTH in names:
        strata = _crossed(strata, length_bins(sequence_lengths(data)))
    ordered = []
    for name in stratum_columns(names):
        attribute = named_attribute(data, name, "strata")
        if (numbers := _as_numbers(attribute)) is None:
            strata = _crossed(strata, attribute.codes)
        else:
            ordered.append((attribute, numbers))
    room = len(data) / (int(strata.max(initial=0)) + 1) / _STRATUM_SIZE
    most = max(math.floor(room ** (1 / max(len(ordered), 1))), _FEWEST_BINS)
    for attribute, numbers in ordered:
        bins, known = np.full(len(data), -1), attribute.codes >= 0
        bins[known] = quantile_bins(numbers[attribute.codes[known]], most)
        values, count = (len(np.unique(one[known])) for one in (attribute.codes, bins))
        if count < values and request.is_window:
            request.notes.append(f"In each window, {attribute.name} is cut into quantile bins.")
        elif count < values:
            size = counted(int(known.sum()) // count, "sequence")
            request.notes.append(
                f"{attribute.name} has {values:,} values, so it was cut at its quantiles into "
                f"{counted(count, 'bin')} of about {size}."
            )
        strata = _crossed(strata, bins)
    return strata


def _checks(request: Request, labels: Array, strata: Array | None) -> dict[str, Array]:
    """For each way in which the groups differ, the strata that allow for it.

    Each check includes those before it, or a pattern could pass one by the other's fault.
    """
    data, alpha, checks = request.data, request.options["alpha"], {}
    alike = np.zeros(len(data), np.int64) if strata is None else strata
    lengths, starts = sequence_lengths(data), data.first_times()
    if mann_whitney_p(lengths, labels) <= alpha:
        alike = checks[BEYOND_LENGTH] = _crossed(alike, length_bins(lengths))
    if request.is_window and (starts[lengths > 0] == starts.min(initial=NO_TIME)).all():
        starts = np.arange(len(data))  # with no clock, a stream still has its order of arrival
    if has_calendar_imbalance(starts, labels, alpha):
        checks[BEYOND_CALENDAR] = split_strata_by_start(alike, starts)
    return checks


def has_calendar_imbalance(starts: Array, labels: Array, alpha: float) -> bool:
    """Whether the start times differ by label, at the significance level `alpha`."""
    # Ranks show a drift, and bins show a season.
    by_season = chi_square_p(quantile_bins(starts, _DECILES), labels)
    return 2 * min(mann_whitney_p(starts, labels), by_season) <= alpha


def split_strata_by_start(strata: Array, starts: Array, min_run_size: int = 0) -> Array:
    """Split each stratum into runs of consecutive `starts`, of ten or `min_run_size` sequences."""
    return _crossed(strata, _neighbours(starts, strata, max(min_run_size, _NEIGHBOURS)))


def _neighbours(starts: Array, strata: Array, run_size: int) -> Array:
    """Within each stratum, three or more runs of the sequences that began one after another."""
    size, before = pl.len().cast(pl.Int64), pl.col("start").rank("min").cast(pl.Int64) - 1
    runs = before * (size // run_size).clip(3) // size
    frame = pl.DataFrame({"start": starts, "stratum": strata})
    return frame.select(runs.over("stratum")).to_series().to_numpy()


def _crossed(strata: Array, codes: Array) -> Array:
    """Strata numbered from 0, split by codes from -1."""
    keys = strata.astype(np.int64) * (int(codes.max(initial=0)) + 2) + codes
    return np.unique(keys, return_inverse=True)[1]


def _as_numbers(attribute: Attribute) -> Array | None:
    """A number for each value, if there are many values and all are numbers or ISO dates."""
    values = pl.Series(attribute.values, dtype=pl.String)
    if len(values) <= _DECILES:
        return None
    if values.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return np.arange(len(values))
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
    return None if numbers.has_nulls() else numbers.to_numpy()
