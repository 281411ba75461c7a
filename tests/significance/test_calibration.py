"""The calibration benchmark must measure what users run."""

import numpy as np
import pytest

import seqmine
from benchmarks import calibration, null_logs
from benchmarks.bench import Bench
from seqmine.miners.comparison.options import METHODS


@pytest.mark.parametrize("draw", [calibration.random_sequences, calibration.template_sequences])
def test_it_reports_what_significant_does(draw):
    random = np.random.default_rng(3)
    labels = random.permutation(100) < 50
    sequences = calibration.with_planted(random, draw, random.random(100) < 0.1 + 0.6 * labels)
    reports = calibration.reports(calibration.holders(sequences), labels, 5, [0.05])
    lists = [row[row < calibration.ITEMS].tolist() for row in sequences]
    for method in METHODS:
        found = seqmine.significant(lists, label=labels, min_support=5, method=method)
        patterns = {tuple(int(item) for (item,) in row["pattern"]) for row in found}
        assert patterns == {calibration.PATTERNS[at] for at in np.flatnonzero(reports[method])}
        assert (0, 1, 2) in patterns


def test_a_quick_run_fills_every_table(tmp_path):
    rows = list(calibration.calibration(Bench(tmp_path, tmp_path, quick=True)))
    assert [row["method"] for _, row in rows if "method" in row] == list(METHODS) * 3
    assert [row["log"] for _, row in rows if "log" in row] == list(null_logs.CASES)
