"""Where a command's result goes: a file, or standard output. Only the command has these options."""

import sys
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from seqmine.cli.app import Given
from seqmine.cli.terminal import get_terminal_width, say, show
from seqmine.core.errors import SeqmineError
from seqmine.core.options.declare import Option, Panel, declared, one_of, whole_number
from seqmine.core.options.reading import ReadOptions
from seqmine.results.writers import RESULT_FORMATS, check_result_path, write_frame_stream

if TYPE_CHECKING:
    from seqmine.analysis.findings import Findings
    from seqmine.results.patterns import Patterns

OUTPUT = Panel("Output").ranked(20)
QUIET = Option("No summary or progress.", default=False, panel=OUTPUT, short_flag="-q")


def output_option(help: str) -> Option:
    return Option(help, "FILE", panel=OUTPUT, short_flag="-o")


def _printing(saves: str, prints: str, formats: Iterable[str], rows: str) -> dict[str, Option]:
    return {
        "output": output_option(saves),
        "format": Option(prints, "FORMAT", None, one_of("table", *formats), OUTPUT),
        "rows": Option(rows, "N", None, whole_number(), OUTPUT),
        "quiet": QUIET,
    }


PATTERN_OUTPUT = _printing(
    "Save the result as .csv, .jsonl, .parquet, .xlsx, .spmf (or .txt) or .html.",
    "Print a table (the default), csv, jsonl or spmf.",
    ("csv", "jsonl", "spmf"),
    "Most rows in a table; by default, 50 or --top.",
)
FINDINGS_OUTPUT = _printing(
    "Save every table as .json, .xlsx or .html, or one as .csv, .jsonl or .parquet.",
    "Print to read (table, the default), everything as json, or one table as csv or jsonl.",
    ("json", "csv", "jsonl"),
    "Most rows in each printed table.",
)


def table_option(names: Collection[str]) -> Option:
    return Option(f"Only this table: {', '.join(names)}.", "NAME", None, one_of(*names), OUTPUT)


def input_files(file: Any, given: Given, group: type = ReadOptions) -> list[Any]:
    """Every file that the command reads, so that no output replaces one."""
    named = [given[name] for name in given if declared(group)[name][1].names_file]
    listed = [[one] if isinstance(one, str) else one for one in (file, *named)]
    return [path for paths in listed for path in paths]


class Destination(NamedTuple):
    output: str | None
    format: str | None
    rows: int | None
    quiet: bool
    table: str | None = None

    @classmethod
    def of(
        cls, printing: Given, inputs: Iterable[object], formats: tuple[str, ...] = RESULT_FORMATS
    ) -> "Destination":
        """Refuses an output that cannot be written, or is an input, before any work is done."""
        self = cls(**printing)
        if self.output is not None:
            if self.format:
                raise SeqmineError("Give -o or --format, not both. A file's name sets its format.")
            check_result_path(self.output, inputs, formats)
        if self.rows and not self.shows_table:
            rest = "Other formats hold every row."
            rest = rest if "table" in printing else "To find fewer, use --top."
            raise SeqmineError(f"--rows shortens only a printed table. {rest}")
        return self

    @property
    def shows_table(self) -> bool:
        return self.output is None and self.format in (None, "table")

    @property
    def shows_progress(self) -> bool:
        return not self.quiet and get_terminal_width(sys.stderr) is not None

    def say(self, *lines: str) -> None:
        if not self.quiet:
            say(*lines)

    def deliver(self, findings: "Findings") -> None:
        """What `info` or `explain` found: all of it, or the table that was chosen."""
        from seqmine.results.table import DEFAULT_ROWS, frame_table

        if self.output is not None:
            findings.write(self.output, self.table)
            self.say(f"Wrote {self.output}.")
        elif self.format == "json":
            sys.stdout.buffer.write(findings.to_json(self.table).encode() + b"\n")
        elif not self.shows_table:
            write_frame_stream(findings.table(self.table), sys.stdout.buffer, str(self.format))
        elif self.table:
            show(
                frame_table(findings.table(self.table), findings.column, self.rows or DEFAULT_ROWS)
            )
            self.say(*findings.units_of(self.table))
        else:
            show(findings.renderable(self.rows))


def show_patterns(found: "Patterns", rows: int | None) -> None:
    """Print a result. Unless a number of rows was asked for, the doubtful ones are only counted."""
    from seqmine.results.table import DEFAULT_ROWS, result_table

    notes = []
    if not rows and (soundness := found.miner.soundness(found)):
        found = found[soundness.sound]
        notes.append(f"Not shown: {soundness.doubtful_text}. --rows N lists them too.")
    show(result_table(found, rows or found.stats.thresholds.get("top", DEFAULT_ROWS), notes))
