"""`PatternFeatures`: pattern mining as a step of a scikit-learn pipeline."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

import seqmine
from seqmine.analysis.features import match
from seqmine.core.compiled import Array
from seqmine.core.errors import SeqmineError, import_extra
from seqmine.core.options.declare import refuse_unknown
from seqmine.core.options.reading import numbers_rows
from seqmine.core.store import Sequences
from seqmine.io.read import as_sequences
from seqmine.io.table import KEY_DIVIDER, excerpt, owners_of
from seqmine.io.values.codes import value_text
from seqmine.miners import described
from seqmine.results.frames import row_labels
from seqmine.results.patterns import Patterns

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted


class PatternFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Mine patterns in `fit`, and mark the sequences that contain them in `transform`.

    `X` is a `Sequences` store or a list of sequences. `options` go to the miner, and a grid
    search can set any of them. With `miner="significant"`, `y` is the label. After `fit`,
    `patterns_` holds the result, with none of the training data.

    >>> import seqmine
    >>> features = seqmine.PatternFeatures(min_support=2, min_length=2)
    >>> features.fit([["a", "b"], ["a", "b"], ["b"]]).get_feature_names_out().tolist()
    ['a -> b']
    """

    patterns_: Patterns

    def __init__(self, miner: str = "frequent", **options: Any) -> None:
        self.miner = miner
        self._options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"miner": self.miner, **self._options}

    def set_params(self, **params: Any) -> Self:
        miner = params.pop("miner", self.miner)
        # scikit-learn checks names here, and values in `fit`.
        if str(miner) in seqmine.MINERS:
            refuse_unknown(described(miner).options, params, miner)
        self.miner, self._options = miner, self._options | params
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        miner, data, options = described(self.miner), _sequences(X), self._options
        if hasattr(y, "iloc"):
            _validate_target_order(X, data, y)
        if miner.takes_labels and y is not None and options.get("outcome") is None:
            options = {"label": y.to_numpy() if hasattr(y, "iloc") else y} | options
        found = getattr(seqmine, miner.name)(data, **options)
        if not len(found):
            raise SeqmineError(
                f"{self.miner} found no pattern in the {len(data):,} training sequences, so there "
                "are no features. Lower its thresholds, or choose another miner."
            )
        self.patterns_ = found.detached()
        return self

    def transform(self, X: Any) -> Any:
        """A sparse matrix with a row for each sequence and a column for each pattern."""
        check_is_fitted(self)
        matrix = match(_sequences(X), self.patterns_)
        # The frames that `set_output` asks for cannot be sparse.
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        is_frame = (chosen or get_config()["transform_output"]) != "default"
        return matrix.toarray() if is_frame else matrix

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        labels = row_labels(self.patterns_)
        names = labels.select(pl.concat_str(labels.columns[::-1], separator=": ")).to_series()
        return np.array(names.to_list(), object)


def _sequences(X: Any) -> Sequences:
    if isinstance(X, str | os.PathLike) or hasattr(X, "columns"):
        raise SeqmineError(
            "X needs one entry for each sequence, but a table or file has a row for each event. "
            "Pass what seqmine.read gives, or a list of sequences."
        )
    return as_sequences(X)


def _validate_target_order(X: Any, data: Sequences, y: Any) -> None:
    """Raise if the index of the pandas object `y` holds the ids of `X` in another order.

    Reordering `y` here would not help, because a pipeline passes the original to its later steps.
    """
    if hasattr(X, "iloc") and not numbers_rows(X):
        ids, id_source = _format_index(X.index), "X.index"
    elif data.ids is not None:
        ids, id_source = data.sequence_ids().to_list(), "X.sequence_ids()"
    else:
        return
    keys = _format_index(y.index)
    if "session" in data.summary.columns and set(ids).isdisjoint(keys):
        ids = owners_of(data.sequence_ids()).to_list()
    if keys == ids or len(keys) != len(ids):
        return
    if numbers_rows(y):
        # Row numbers overlap with integer ids by coincidence, so only a full match counts.
        is_indexed_by_id = set(keys) == set(ids)
    else:
        # A cross-validation fold of a misaligned y shares some of the fold's ids, or none.
        has_id_name = tuple(y.index.names) == data.summary.columns.get("sequence")
        is_indexed_by_id = has_id_name or not set(ids).isdisjoint(keys)
    if not is_indexed_by_id:
        return
    row = next(row for row, key in enumerate(keys) if key != ids[row])
    alignment = f"y = y.rename(index=str).loc[list({id_source})]"
    if id_source == "X.index":
        alignment = "y = y.loc[X.index]"
    elif KEY_DIVIDER in data.sequence_ids()[0]:
        alignment = f"y in the order of {id_source}"
    raise SeqmineError(
        f"y is indexed by id, but in another order than X: row {row} is {excerpt(keys[row])} in y "
        f"and {excerpt(ids[row])} in X, and scikit-learn pairs them by position. Before any split, "
        f"use {alignment}. If the index does not hold ids, pass y.to_numpy()."
    )


def _format_index(index: Any) -> list[str]:
    """Each entry of a pandas index, formatted as a sequence id."""
    keys = (key if isinstance(key, tuple) else (key,) for key in index)
    return [KEY_DIVIDER.join(map(value_text, parts)) for parts in keys]
