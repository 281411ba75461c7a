"""The command that looks at one pattern."""

from typing import Any

import numpy as np

import seqmine
from seqmine.analysis.explain import EXPLAIN_TABLES, ExplainOptions
from seqmine.analysis.findings import FORMATS
from seqmine.cli.app import INPUT_FILE, Argument, Given, command
from seqmine.cli.output import FINDINGS_OUTPUT, Destination, input_files, table_option
from seqmine.cli.terminal import compile_notice
from seqmine.core.options.reading import ReadOptions
from seqmine.search.discover.log import log_of
from seqmine.search.discover.order import leans

_PATTERN = Argument("pattern", "PATTERN", "In quotes, as results show it: '(a, b) -> c'.")
_OUTPUT = FINDINGS_OUTPUT | {"table": table_option(EXPLAIN_TABLES)}


@command(INPUT_FILE, _PATTERN, reading=ReadOptions, options=ExplainOptions, **_OUTPUT)
def explain(file: str, pattern: str, reading: Given, options: Given, **printing: Any) -> None:
    """Example: seqmine explain log.csv "search -> basket" --max-gap 1h --by region"""
    destination = Destination.of(printing, input_files(file, reading), FORMATS)
    with compile_notice(destination.quiet, ahead=_measure_an_order):
        data = seqmine.read(file, **reading)
        destination.say(*data.describe())
        destination.deliver(seqmine.explain(data, pattern, **options))


def _measure_an_order() -> None:
    first = np.zeros(1, np.int64)
    leans(log_of(seqmine.read([["a", "b"]]), {})[0], first, first + 1, first, threads=1)
