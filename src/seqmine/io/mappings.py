"""A label, an entity and attributes that are given as mappings from id."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import ReadOptions, mapping_of
from seqmine.core.store import Attribute, Sequences
from seqmine.io.table import KEY_DIVIDER, excerpt, owners_of
from seqmine.io.values.codes import as_attribute, as_text, encode, label_text, value_text


def with_mapped_groups(data: Sequences, options: ReadOptions) -> Sequences:
    if isinstance(label := options.get("label"), Mapping):
        data = replace(data, label=mapped_attribute(data, "label", label, "label"))
    if isinstance(entity := options.get("entity"), Mapping):
        data = replace(data, entity=mapped_attribute(data, "entity", entity, "entity"))
    if isinstance(attributes := options.get("attributes"), Mapping):
        data = with_mapped_attributes(data, attributes, "attributes")
    return data


def with_mapped_attributes(data: Sequences, given: Mapping[Any, Any], keyword: str) -> Sequences:
    columns = _by_name(given, _owners(data, data.sequence_ids())).items()
    mapped = (mapped_attribute(data, str(name), one, keyword) for name, one in columns)
    return replace(data, attributes=tuple(mapped))


def mapped_attribute(data: Sequences, name: str, given: Any, keyword: str) -> Attribute:
    """A session that is not listed by its own id takes its owner's value."""
    pairs = {
        key: text
        for key, value in mapping_of(given, option(keyword)).items()
        if (text := label_text(value))
    }
    keys, texts = _id_texts(pairs), pl.Series(list(pairs.values()), dtype=pl.String)
    if (repeated := keys.filter(keys.is_duplicated())).len():
        raise SeqmineError(option(keyword), f" has the id {excerpt(repeated[0])} twice.")
    ids = data.sequence_ids()
    ids = ids.zip_with(ids.is_in(keys.implode()), _owners(data, ids))
    values = ids.replace_strict(keys, texts, default=None, return_dtype=pl.String)
    if len(ids) and not values.count():
        raise SeqmineError(
            option(keyword), f" has a value for none of the ids, such as {excerpt(ids[0])}."
        )
    return as_attribute(name, encode(values).as_names())


def _owners(data: Sequences, ids: pl.Series) -> pl.Series:
    return owners_of(ids) if "session" in data.summary.columns else ids


def _by_name(given: Mapping[Any, Any], ids: pl.Series) -> Mapping[Any, Any]:
    """{name: {id: value}}, from that, from {id: {name: value}}, or from {id: value}."""
    if not all(hasattr(one, "items") for one in given.values()):
        return {"attribute": given}
    if not ids.is_in(_id_texts(given).implode()).any():
        return given
    names = dict.fromkeys(name for row in given.values() for name, _ in row.items())
    return {name: {key: row.get(name) for key, row in given.items()} for name in names}


def _id_texts(keys: Iterable[Any]) -> pl.Series:
    parts = (key if isinstance(key, tuple) else [key] for key in keys)
    texts = [KEY_DIVIDER.join(map(value_text, one)) for one in parts]
    return as_text(pl.Series(texts, dtype=pl.String))
