"""Design effects for rows that come in clusters, such as the sessions of one user.

A feature's score is the sum over rows of (x - mean x)(y - mean y), where x says whether the row has
the feature, y is its label, and the means are those of its stratum. That is its hits minus their
expectation. Its design effect, after Rao and Scott, is the larger of two estimates:

- The delete-one-cluster jackknife's variance over the delete-one-row jackknife's. This needs no
  model, but cannot see what a few dominant clusters would have added with other labels.
- The variance if any two labels of one cluster have the same correlation (exchangeable labels),
  over the variance with independent labels.

Both apply whether a cluster's rows share one label or each have their own.
"""

from typing import NamedTuple

import numpy as np

from seqmine.core.compiled import Array, inlined, kernel, unsigned
from seqmine.statistics.shuffles import Covers


class ClusterCells(NamedTuple):
    """Rows grouped into cells. A cell holds the rows of one cluster in one stratum."""

    row_clusters: Array
    row_strata: Array
    row_cells: Array
    cell_clusters: Array
    cell_strata: Array

    @classmethod
    def from_ids(cls, cluster_ids: Array, strata: Array | None) -> "ClusterCells":
        """`cluster_ids` and `strata` have a code from 0 for each row. None is a single stratum."""
        strata = np.zeros(len(cluster_ids), np.int32) if strata is None else strata
        stratum_count = int(strata.max(initial=0)) + 1
        keys = cluster_ids.astype(np.int64) * stratum_count + strata
        cell_keys, row_cells = np.unique(keys, return_inverse=True)
        arrays = cluster_ids, strata, row_cells, *np.divmod(cell_keys, stratum_count)
        return cls(*(array.astype(np.int32) for array in arrays))


class ScoreVariances(NamedTuple):
    """Variances of each feature's score."""

    by_cluster: Array  # the delete-one-cluster jackknife's
    by_row: Array  # the delete-one-row jackknife's
    independent: Array  # under permutation of the rows' labels within strata
    exchangeable_excess: Array  # what correlated labels within clusters add to `independent`

    def compute_design_effects(self, for_z_scores: bool = False) -> Array:
        """Return the factor, at least 1, by which clustering multiplies each score's variance.

        With `for_z_scores`, the jackknife's excess is relative to `independent` where that is the
        smaller: a rare label's clustered z-scores are more skewed than permuted rows show.
        """
        base = np.minimum(self.by_row, self.independent) if for_z_scores else self.by_row
        jackknife_excess = _divide_or_zero(self.by_cluster - self.by_row, base)
        exchangeable_excess = _divide_or_zero(self.exchangeable_excess, self.independent)
        return np.asarray(1 + np.maximum(jackknife_excess, exchangeable_excess).clip(0))


class ClusterDesign(NamedTuple):
    """The part of the variances that depends on the labels alone.

    Deleting a cluster lowers a score by the sum over its rows of (x - mean x) * residual. With
    exchangeable labels, the covariance of two labels of one cluster is the product of their scales.
    """

    cells: ClusterCells
    row_weights: Array  # shape (rows, 2): the residual and the scale, or zeros if not included
    cell_weights: Array  # shape (cells, 2): the sums of `row_weights`
    stratum_scales: Array
    # 2 * stratum + label for an included row, and 2 * the number of strata for any other.
    row_counters: Array
    label_counts: Array  # rows by counter

    @classmethod
    def from_labels(
        cls, cells: ClusterCells, labels: Array, is_included: Array | None = None
    ) -> "ClusterDesign":
        """`labels` and `is_included` are boolean, one for each row. None includes every row."""
        is_included = np.ones(len(labels), np.bool_) if is_included is None else is_included
        cell_sizes = np.bincount(cells.row_cells, is_included)
        cell_positives = np.bincount(cells.row_cells, labels & is_included)
        other_sizes, other_positives = (
            np.bincount(cells.cell_strata, counts)[cells.cell_strata] - counts
            for counts in (cell_sizes, cell_positives)
        )
        # A row's residual is from the positive rate among the other clusters of its stratum.
        baselines = np.where(
            other_sizes > 0,
            _divide_or_zero(other_positives, other_sizes),
            _divide_or_zero(cell_positives, cell_sizes),
        )
        scales = _estimate_label_scales(cells, cell_sizes, cell_positives)
        row_weights = np.c_[labels - baselines[cells.row_cells], scales[cells.row_strata]]
        cell_residuals = cell_positives - cell_sizes * baselines
        row_counters = np.where(is_included, 2 * cells.row_strata + labels, 2 * len(scales))
        return cls(
            cells,
            row_weights=row_weights * is_included[:, None],
            cell_weights=np.c_[cell_residuals, cell_sizes * scales[cells.cell_strata]],
            stratum_scales=scales,
            row_counters=row_counters.astype(np.int32),
            label_counts=np.bincount(row_counters, minlength=2 * len(scales) + 1),
        )

    def compute_variances(self, covers: Covers, features: Array | None = None) -> ScoreVariances:
        """Return the variances for the indices `features` into `covers`, or for all of them."""
        features = np.arange(len(covers.offsets) - 1) if features is None else features
        variances = ScoreVariances(*np.zeros((len(ScoreVariances._fields), len(features))))
        buffers = (
            np.zeros(len(self.label_counts), np.int64),
            np.zeros(len(self.stratum_scales)),
            np.zeros((int(self.cells.cell_clusters.max(initial=0)) + 1, 2)),
        )
        _accumulate_variances(self, covers, features.astype(np.int64), buffers, variances)
        return variances


def _divide_or_zero(numerators: Array, denominators: Array) -> Array:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.inf))


def _estimate_label_scales(cells: ClusterCells, sizes: Array, positives: Array) -> Array:
    """Return each stratum's sqrt(intraclass correlation * variance) of the labels.

    `sizes` and `positives` count each cell's rows. Every cluster has the same weight, so that a few
    large ones decide neither the positive rate nor the correlation.
    """
    rate_sums, cell_counts = (
        np.bincount(cells.cell_strata, values)
        for values in (_divide_or_zero(positives, sizes), sizes > 0)
    )
    stratum_rates = _divide_or_zero(rate_sums, cell_counts)
    stratum_deviations = np.sqrt(stratum_rates * (1 - stratum_rates))
    rates, deviations = stratum_rates[cells.cell_strata], stratum_deviations[cells.cell_strata]
    cluster_sizes = np.bincount(cells.cell_clusters, sizes)
    pair_counts = cluster_sizes * (cluster_sizes - 1)

    def sum_mean_pair_products(cell_sums: Array, cell_squares: Array) -> Array:
        sums, squares = (np.bincount(cells.cell_clusters, x) for x in (cell_sums, cell_squares))
        return np.asarray(_divide_or_zero(sums**2 - squares, pair_counts).sum())

    covariance = sum_mean_pair_products(
        positives - sizes * rates, positives * (1 - 2 * rates) + sizes * rates**2
    )
    variance = sum_mean_pair_products(sizes * deviations, sizes * deviations**2)
    return np.asarray(
        stratum_deviations * np.sqrt(_divide_or_zero(covariance, variance).clip(0, 1))
    )


@kernel
def _accumulate_variances(
    design: ClusterDesign,
    covers: Covers,
    features: Array,
    buffers: tuple[Array, Array, Array],
    variances: ScoreVariances,
) -> None:
    """`cluster_sums` gets each cluster's sums of (x - mean x) times the two `row_weights`."""
    cells, (counts, feature_rates, cluster_sums) = design.cells, buffers
    for index in range(len(features)):
        feature = features[index]
        for position in range(covers.offsets[feature], covers.offsets[feature + 1]):
            row = unsigned(covers.rows[position])
            counts[unsigned(design.row_counters[row])] += 1
            cluster = unsigned(cells.row_clusters[row])
            cluster_sums[cluster, 0] += design.row_weights[row, 0]
            cluster_sums[cluster, 1] += design.row_weights[row, 1]
        for stratum in range(len(feature_rates)):
            feature_rates[stratum] = _add_stratum(design, stratum, counts, variances, index)
        for cell in range(len(cells.cell_strata)):
            rate = feature_rates[unsigned(cells.cell_strata[cell])]
            cluster = unsigned(cells.cell_clusters[cell])
            cluster_sums[cluster, 0] -= rate * design.cell_weights[cell, 0]
            cluster_sums[cluster, 1] -= rate * design.cell_weights[cell, 1]
        residual_squares = scale_squares = 0.0
        for cluster_index in range(len(cluster_sums)):
            residual_squares += cluster_sums[cluster_index, 0] ** 2
            scale_squares += cluster_sums[cluster_index, 1] ** 2
            cluster_sums[cluster_index, 0] = cluster_sums[cluster_index, 1] = 0
        variances.by_cluster[index] = residual_squares
        variances.exchangeable_excess[index] += scale_squares


@inlined
def _add_stratum(
    design: ClusterDesign, stratum: int, counts: Array, variances: ScoreVariances, index: int
) -> float:
    """Add the stratum's row-level terms, reset its `counts`, and return the feature's rate."""
    negatives, positives = design.label_counts[2 * stratum], design.label_counts[2 * stratum + 1]
    misses, hits = counts[2 * stratum], counts[2 * stratum + 1]
    counts[2 * stratum] = counts[2 * stratum + 1] = 0
    size = negatives + positives
    rate: float = (misses + hits) / max(size, 1)
    positive_squares = hits * (1 - rate) ** 2 + (positives - hits) * rate**2
    negative_squares = misses * (1 - rate) ** 2 + (negatives - misses) * rate**2
    weighted_squares = positive_squares * negatives**2 + negative_squares * positives**2
    variances.by_row[index] += weighted_squares / max(size - 1, 1) ** 2
    variances.independent[index] += rate * (1 - rate) * negatives * positives / max(size - 1, 1)
    # Squaring a cluster's sum also pairs each row with itself, which is no covariance.
    squares = positive_squares + negative_squares
    variances.exchangeable_excess[index] -= squares * design.stratum_scales[stratum] ** 2
    return rate
