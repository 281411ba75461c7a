"""The command that changes a file's format."""

from pathlib import Path

import seqmine
from seqmine.cli.app import INPUT_FILE, Given, command
from seqmine.cli.output import QUIET, output_option
from seqmine.cli.terminal import compile_notice, say
from seqmine.core.errors import SeqmineError
from seqmine.core.options.reading import ConvertOptions


@command(
    INPUT_FILE,
    options=ConvertOptions,
    output=output_option("Another way to give OUTPUT."),
    quiet=QUIET,
)
def convert(file: str | list[Path], options: Given, output: str | None, quiet: bool) -> None:
    """The output comes last, or after -o: a .csv, .tsv, .jsonl, .parquet, .xlsx or .spmf file. Add
    .gz to compress text.

    Example: seqmine convert log.xlsx log.spmf --sequence user --time when --item page
    """
    inputs, output = _inputs_and_output(file if isinstance(file, list) else [Path(file)], output)
    with compile_notice(quiet):
        data = seqmine.convert(str(inputs[0]) if len(inputs) == 1 else inputs, output, **options)
    if not quiet:
        say(*data.describe(), f"Wrote {output}.")


def _inputs_and_output(files: list[Path], output: str | None) -> tuple[list[Path], str]:
    *others, last = files
    if output and (not others or (last.exists() and last != Path(output))):
        return files, output
    if not others or last != Path(output or last):
        raise SeqmineError("Name one file to write, as in: seqmine convert log.xlsx log.csv")
    if len(others) > 1 and last.exists() and not output:
        # The shell expands *.csv, and the last match must not be taken for the output.
        raise SeqmineError(f"{last} exists, and may be an input. Name the output with -o.")
    return others, str(last)
