"""The command that makes a synthetic event log."""

import sys

import polars as pl

import seqmine
from seqmine.cli.app import Argument, Given, command
from seqmine.cli.output import OUTPUT, QUIET, output_option
from seqmine.cli.terminal import say
from seqmine.core.errors import SeqmineError
from seqmine.core.options.declare import Option
from seqmine.io.atomic import check_distinct
from seqmine.results.writers import check_result_path, write_frame_stream, write_frames
from seqmine.synthetic.catalogue import WEIGHTS
from seqmine.synthetic.generate import GenerateOptions, Kind


@command(
    Argument("kind", "shop|web", "Order lines, or page views in days and visits.", required=False),
    options=GenerateOptions,
    output=output_option("Save it as .csv, .jsonl, .parquet or .xlsx. Otherwise it prints CSV."),
    save_weights=Option("Save the shop's item weights, for weighted.", "FILE", panel=OUTPUT),
    quiet=QUIET,
)
def generate(
    kind: Kind | None, options: Given, output: str | None, save_weights: str | None, quiet: bool
) -> None:
    """Example: seqmine generate shop --sequences 5000 -o shop.csv"""
    paths = [path for path in (output, save_weights) if path is not None]
    for path in paths:
        check_result_path(path, formats=("csv", "jsonl", "parquet", "xlsx"))
    if save_weights and kind == "web":
        raise SeqmineError("Only the shop's items have weights. Leave out --save-weights.")
    check_distinct({"-o": output, "--save-weights": save_weights})
    events = seqmine.generate(kind or "shop", **options)
    if output is None:
        write_frame_stream(events, sys.stdout.buffer, "csv")
    else:
        write_frames({"rows": events}, output)
    if save_weights:
        write_frames(
            {"rows": pl.DataFrame({"item": [*WEIGHTS], "weight": [*WEIGHTS.values()]})},
            save_weights,
        )
    if paths and not quiet:
        say(f"Generated {len(events):,} rows. Wrote {' and '.join(paths)}.")
