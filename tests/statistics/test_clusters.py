"""The jackknife variances equal those from deleting each cluster and recomputing the score."""

import numpy as np
import pytest

from seqmine.statistics.clusters import ClusterCells, ClusterDesign
from seqmine.statistics.mantel_haenszel import sum_over_strata
from seqmine.statistics.shuffles import Covers, strata_of


def compute_score(has_feature, labels, strata, mask):
    masks = [mask & (strata == stratum) for stratum in np.unique(strata[mask])]
    return sum((labels[rows] - labels[rows].mean()) @ has_feature[rows] for rows in masks)


def compute_naive_variance(has_feature, labels, strata, is_included, cluster_ids):
    score = compute_score(has_feature, labels, strata, is_included)
    masks = (is_included & (cluster_ids != cluster) for cluster in np.unique(cluster_ids))
    return sum((score - compute_score(has_feature, labels, strata, mask)) ** 2 for mask in masks)


def build_covers(features):
    offsets = np.append(0, np.cumsum(features.sum(axis=1)))
    return Covers(offsets, np.nonzero(features)[1].astype(np.int32))


@pytest.mark.parametrize("seed", range(20))
def test_variances_match_the_naive_jackknife(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(2, 40)
    cluster_ids, strata = (rng.integers(rng.integers(1, 9), size=row_count) for _ in range(2))
    labels, is_included = rng.random(row_count) < 0.4, rng.random(row_count) < 0.8
    features = rng.random((4, row_count)) < rng.random((4, 1))
    cells = ClusterCells.from_ids(cluster_ids, strata)
    design = ClusterDesign.from_labels(cells, labels, is_included)
    variances = design.compute_variances(build_covers(features), np.array([3, 0, 2]))
    for actual, units in zip(variances[:2], (cluster_ids, np.arange(row_count)), strict=True):
        expected = [
            compute_naive_variance(feature, labels, strata, is_included, units)
            for feature in features[[3, 0, 2]]
        ]
        assert actual == pytest.approx(expected, abs=1e-9)
    covers = build_covers(features[:, is_included])
    permuted = sum_over_strata(
        covers, labels[is_included], strata_of(labels[is_included], strata[is_included])
    )
    assert variances.independent == pytest.approx(permuted.variance[[3, 0, 2]], abs=1e-9)


@pytest.mark.parametrize("copy_count", [1, 2, 10])
def test_the_design_effect_of_duplicated_rows_is_the_number_of_copies(copy_count):
    rng = np.random.default_rng(0)
    cluster_ids = np.repeat(np.arange(1000), copy_count)
    labels, features = rng.random(1000) < 0.1, rng.random((5, 1000)) < 0.2
    cells = ClusterCells.from_ids(cluster_ids, None)
    design = ClusterDesign.from_labels(cells, labels[cluster_ids])
    variances = design.compute_variances(build_covers(features[:, cluster_ids]))
    assert variances.compute_design_effects() == pytest.approx([copy_count] * 5, rel=0.01)


@pytest.mark.parametrize("correlation", [0, 0.4, 1])
def test_the_exchangeable_variance_matches_simulated_labels(correlation):
    rng = np.random.default_rng(0)
    cluster_ids = np.repeat(np.arange(2000), 1 + rng.poisson(4, 2000))
    has_feature = rng.random(len(cluster_ids)) < rng.beta(0.5, 1, 2000)[cluster_ids]

    def draw_labels():
        shares_label, cluster_labels = rng.random((2, 2000)) < [[correlation], [0.3]]
        row_labels = rng.random(len(cluster_ids)) < 0.3
        return np.where(shares_label[cluster_ids], cluster_labels[cluster_ids], row_labels)

    expected = np.var([draw_labels() @ (has_feature - has_feature.mean()) for _ in range(1500)])
    design = ClusterDesign.from_labels(ClusterCells.from_ids(cluster_ids, None), draw_labels())
    variances = design.compute_variances(build_covers(has_feature[None]))
    assert variances.independent + variances.exchangeable_excess == pytest.approx(expected, rel=0.1)
