"""Find the sequential patterns that matter in an event log."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqmine.analysis.explain import explain as explain
    from seqmine.analysis.features import match as match
    from seqmine.analysis.info import info as info
    from seqmine.analysis.transformer import PatternFeatures as PatternFeatures
    from seqmine.core.errors import SeqmineError as SeqmineError
    from seqmine.core.store import Sequences as Sequences
    from seqmine.io.convert import convert as convert
    from seqmine.io.read import read as read
    from seqmine.miners.discover import discover as discover
    from seqmine.miners.frequent import frequent as frequent
    from seqmine.miners.periodic import periodic as periodic
    from seqmine.miners.rules import rules as rules
    from seqmine.miners.segments import segments as segments
    from seqmine.miners.significant import significant as significant
    from seqmine.miners.utility import utility as utility
    from seqmine.miners.weighted import weighted as weighted
    from seqmine.results.patterns import Patterns as Patterns
    from seqmine.results.patterns import SearchInterrupted as SearchInterrupted
    from seqmine.results.patterns import SearchStopped as SearchStopped
    from seqmine.results.stats import Stats as Stats
    from seqmine.stream.stream import Stream as Stream
    from seqmine.synthetic.generate import generate as generate

# Each miner's name, which is also its file and its command, and the question that it answers.
MINERS = {
    "discover": "What is really going on, beyond chance?",
    "frequent": "Which sequences of events are common?",
    "utility": "Which earn most, and which of those recur steadily?",
    "periodic": "What do many customers each rebuy regularly?",
    "weighted": "Which are common once some items matter more?",
    "segments": "Which kind of customer follows which path?",
    "rules": "After this, what comes next?",
    "significant": "Which really separate two groups?",
}
# Names load on first use, so that the command starts without NumPy, Polars or Numba.
_HOMES = {
    "SeqmineError": "core.errors",
    "Sequences": "core.store",
    "read": "io.read",
    "convert": "io.convert",
    "Patterns": "results.patterns",
    "Stats": "results.stats",
    "SearchStopped": "results.patterns",
    "SearchInterrupted": "results.patterns",
    **{name: f"miners.{name}" for name in MINERS},
    "Stream": "stream.stream",
    "info": "analysis.info",
    "explain": "analysis.explain",
    "match": "analysis.features",
    "PatternFeatures": "analysis.transformer",
    "generate": "synthetic.generate",
}


def _load(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("seqmine")
    if name == "__all__":
        return __dir__()
    if name not in _HOMES:
        raise AttributeError(f"module 'seqmine' has no attribute {name!r}")
    return getattr(importlib.import_module(f"seqmine.{_HOMES[name]}"), name)


if TYPE_CHECKING:
    __version__: str
else:
    # An editor that saw this would take any misspelt name for a real one.
    __getattr__ = _load


def __dir__() -> list[str]:
    # `help()` loads every name listed here.
    has_sklearn = importlib.util.find_spec("sklearn") is not None
    return sorted(name for name in _HOMES if has_sklearn or name != "PatternFeatures")
