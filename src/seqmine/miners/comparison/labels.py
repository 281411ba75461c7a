"""Each sequence's label, and which label is the positive one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seqmine.core.errors import SeqmineError, named_as
from seqmine.core.messages import counted, option
from seqmine.core.options.reading import mapping_of, numbers_rows
from seqmine.core.store import Attribute, Sequences
from seqmine.io.lookup import find_attribute
from seqmine.io.mappings import mapped_attribute
from seqmine.io.read import Source, read_for
from seqmine.io.values.codes import label_text, value_text
from seqmine.miners.comparison.options import BY_LENGTH

_LISTED = 8


def read_groups(source: Sequences | Source, label: Any, options: Mapping[str, Any]) -> Sequences:
    """The sequences, with the columns that `label` and the strata name."""
    column, strata = label if isinstance(label, str) else None, stratum_columns(options["strata"])
    with named_as(attributes="strata"):
        return read_for(source, options, label=column, attributes=strata or None)


def named_attribute(data: Sequences, name: str, keyword: str) -> Attribute:
    if attribute := find_attribute(data.attributes_and_label, name):
        return attribute
    reading = option("label", name) if keyword == "label" else option("attributes", [name])
    raise SeqmineError(
        option(keyword),
        f" names {name!r}, but the data has no such attribute. Read it with ",
        reading + ".",
    )


def stratum_columns(names: tuple[str, ...] | None) -> list[str]:
    return [name for name in names or () if name != BY_LENGTH]


def with_label(data: Sequences, given: Any) -> Sequences:
    """Labelled by an attribute's name, a mapping from id, or a list with one for each sequence."""
    given = _series_as_labels(data, given) if hasattr(given, "iloc") else given
    if isinstance(given, Mapping):
        label = mapped_attribute(data, "label", given, "label")
    elif isinstance(given, str):
        label = named_attribute(data, given, "label")
    else:
        texts = list(map(label_text, given)) if isinstance(given, Iterable) else []
        label = attribute_of("label", texts)
    if len(label.codes) != len(data):
        raise SeqmineError(
            "label must be a column's name, a mapping from id, or a list with one label for each "
            f"of the {counted(len(data), 'sequence')}."
        )
    summary = replace(data.summary, columns=data.summary.columns | {"label": (label.name,)})
    return replace(data, label=label, summary=summary)


def _series_as_labels(data: Sequences, series: Any) -> Any:
    """A pandas Series goes by id if its index holds ids, and by position if it numbers rows."""
    ids, keys = data.sequence_ids().to_list(), list(map(value_text, series.index))
    lists_ids = set(ids) == set(keys)
    if not numbers_rows(series) and (lists_ids or data.ids is not None):
        return mapping_of(series, "label")
    if lists_ids and ids != keys:
        raise SeqmineError(
            "label could go by its index or by position, which differ. Give label.to_dict() for "
            "the index, or label.to_list() for the order of data.sequence_ids()."
        )
    return series


def label_name(data: Sequences) -> str:
    return data.summary.columns.get("label", ("label",))[0]


def only_labelled(data: Sequences) -> Sequences:
    """Without the sequences whose label is missing."""
    if data.label is None or (data.label.codes >= 0).all():
        return data
    return data.take(np.flatnonzero(data.label.codes >= 0))


def attribute_of(name: str, texts: Sequence[str | None]) -> Attribute:
    values = tuple(sorted(text for text in set(texts) if text is not None))
    codes = {None: -1} | {value: code for code, value in enumerate(values)}
    return Attribute(name, np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)), values)


def label_counts(label: Attribute) -> Counter[str]:
    counts = np.bincount(label.codes + 1, minlength=len(label.values) + 1)[1:]
    return +Counter(dict(zip(label.values, counts.tolist(), strict=True)))


def positive_label(counts: Mapping[str, int], given: str | None) -> str:
    """The given label, or else the rarer of two. On a tie, it is the one that sorts last."""
    if not counts:
        raise SeqmineError("No sequence has a label, so there are no groups to compare.")
    commonest = Counter(counts).most_common(_LISTED)
    listed = ", ".join(f"{value!r} ({count:,})" for value, count in commonest)
    listed += " and more" * (len(counts) > _LISTED)
    if given is None and len(counts) > 2:
        choose = f"There are {len(counts):,} labels: {listed}. Choose the one to set against "
        raise SeqmineError(choose, "the rest with ", option("positive"), ".")
    if given is not None and given not in counts:
        lacking = f" names {given!r}, but no sequence has that label. The labels are: {listed}."
        raise SeqmineError(option("positive"), lacking)
    return min(sorted(counts, reverse=True), key=counts.__getitem__) if given is None else given
