import pytest

from seqmine.search import ordering
from seqmine.search.running import walker
from seqmine.search.support import steps


@pytest.fixture(params=["whole", "split"])
def jobs(request, monkeypatch):
    """One thread, or two that pause, split their work and run out of room all the time."""
    if request.param == "whole":
        return 1
    monkeypatch.setattr(walker, "SLICE_BUDGET", 300)
    monkeypatch.setattr(walker, "_FIRST_ARENA_SIZE", 1)
    monkeypatch.setattr(walker, "_MOST_FOUND", 16)
    monkeypatch.setattr(ordering, "_FEW_TOKENS", 0)
    return 2


@pytest.fixture(params=["lists", "masks"])
def form(request, monkeypatch):
    """Make the general support search count every item from lists, or from masks."""
    monkeypatch.setattr(steps, "LEAST_EVENTS_IN_WORD", 1e18 if request.param == "lists" else 0)
