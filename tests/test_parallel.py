"""The shared thread map, and cutting work into pieces."""

import threading

import numpy as np
import pytest

from seqmine.core.parallel import in_threads, pieces_of
from seqmine.core.progress import report


@pytest.mark.parametrize(
    ("costs", "cuts"),
    [([], [0, 0]), ([0, 0], [0, 2]), ([2, 2, 2, 2, 1], [0, 2, 4, 5]), ([1, 50, 1], [0, 2, 3])],
)
def test_pieces_cover_every_cost_once(costs, cuts):
    assert pieces_of(np.array(costs), 4) == list(map(slice, cuts, cuts[1:]))


def test_answers_come_in_order():
    assert list(in_threads(abs, range(0, -50, -1), 3)) == list(range(50))


def test_work_stops_once_its_caller_has():
    started, stopped = threading.Event(), threading.Event()

    def work(piece):
        try:
            while piece:
                started.set()
                report(0)
        finally:
            if piece:
                stopped.set()

    answers = in_threads(work, range(2), 2)
    next(answers)
    assert started.wait(30)
    answers.close()
    assert stopped.wait(30)
