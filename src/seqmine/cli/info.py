"""The command that looks at the data."""

from typing import Any

import seqmine
from seqmine.analysis.findings import FORMATS
from seqmine.analysis.info import INFO_TABLES
from seqmine.cli.app import INPUT_FILE, Given, command
from seqmine.cli.output import FINDINGS_OUTPUT, Destination, input_files, table_option
from seqmine.cli.terminal import compile_notice
from seqmine.core.options.reading import ReadOptions


@command(INPUT_FILE, reading=ReadOptions, **FINDINGS_OUTPUT, table=table_option(INFO_TABLES))
def info(file: str, reading: Given, **printing: Any) -> None:
    """It guesses the columns if you name none.

    Example: seqmine info orders.csv
    """
    destination = Destination.of(printing, input_files(file, reading), FORMATS)
    with compile_notice(destination.quiet):
        destination.deliver(seqmine.info(file, **reading))
