"""Each miner's command: read, mine, and deliver the result even if it is partial."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import seqmine
from seqmine.cli.app import INPUT_FILE, Command, Given
from seqmine.cli.output import OUTPUT, PATTERN_OUTPUT, Destination, input_files, show_patterns
from seqmine.cli.status import INTERRUPTED, STOPPED_EARLY
from seqmine.cli.terminal import compile_notice, say
from seqmine.core.messages import counted
from seqmine.core.options.declare import Option
from seqmine.core.options.reading import ReadOptions
from seqmine.core.progress import progress_bar
from seqmine.io.atomic import check_distinct
from seqmine.miners import described
from seqmine.results.description import Miner
from seqmine.results.patterns import Patterns
from seqmine.results.writers import FRAME_FORMATS, check_result_path, write_stream
from seqmine.search.running.runner import peak_memory

_WHO = Option("Also save the sequences behind each row.", "FILE", panel=OUTPUT)
_STATS = Option("Say the candidates, prunings, time and peak memory.", default=False, panel=OUTPUT)


def miner_command(miner: Miner, function: Callable[..., None], **own: Option) -> Command:
    example = f"\b\nExample: seqmine {miner.name} {miner.example}"
    groups = {"reading": ReadOptions, "mining": miner.options}
    parameters = groups | PATTERN_OUTPUT | own
    return Command(miner.name, example, function, [INPUT_FILE], parameters, miner.ignores)


def command_of(name: str) -> Command:
    miner = described(name)
    return miner_command(miner, partial(_mine, miner), who=_WHO, stats=_STATS)


def _mine(
    miner: Miner,
    file: str,
    reading: Given,
    mining: Given,
    who: str | None,
    stats: bool,
    **printing: Any,
) -> None:
    reading = miner.reading(reading, mining) if miner.reading else reading
    inputs = input_files(file, reading) + input_files([], mining, miner.options)
    destination = Destination.of(printing, inputs)
    if who:
        check_result_path(who, inputs, FRAME_FORMATS)
        check_distinct({"-o": destination.output, "--who": who})
    said: set[str] = set()

    def say_once(note: str) -> None:
        if note not in said and not destination.quiet:
            said.add(note)
            say(note)

    with compile_notice(destination.quiet) as has_compiled:
        with progress_bar(destination.shows_progress):
            data = seqmine.read(file, **reading)
        destination.say(*data.describe())
        mine, status = getattr(seqmine, miner.name), 0
        try:
            found = mine(data, **mining, progress=destination.shows_progress, on_note=say_once)
        except seqmine.SearchStopped as stopped:
            found, status = stopped.partial, STOPPED_EARLY
        except seqmine.SearchInterrupted as stopped:
            found, status = stopped.partial, INTERRUPTED
        notes = [note for note in found.stats.notes if note not in said]
        # Even --quiet must not hide that a result is partial.
        (say if status else destination.say)(*notes, _summary(found, has_compiled(), destination))
        _deliver(found, destination)
        if stats:
            say(_work(found))
        if who and status:
            say(f"{who} was not written, since the result is partial.")
        elif who:
            found.write_sequences(who)
            destination.say(f"Wrote {who}.")
    sys.exit(status)


def _deliver(found: Patterns, destination: Destination) -> None:
    if destination.output is not None:
        found.write(destination.output)
        destination.say(f"Wrote {destination.output}.")
    elif destination.shows_table:
        show_patterns(found, destination.rows)
    else:
        write_stream(found, sys.stdout.buffer, str(destination.format))
        sys.stdout.flush()


def _summary(found: Patterns, compiled: bool, destination: Destination) -> str:
    soundness = found.miner.soundness(found)
    count = f"{soundness.text}," if soundness else counted(len(found), found.miner.noun)
    seconds = f"{found.stats.seconds:.2f} s{', with the compiling' * compiled}"
    if found.stats.complete:
        return f"Found {count} in {seconds}."
    # A table has its own notice.
    lead = "Stopped with" if destination.shows_table else "Partial result:"
    return f"{lead} {count} after {seconds}."


def _work(found: Patterns) -> str:
    stats, peak = found.stats, peak_memory()
    pruned = ", ".join(f"{name} {count:,}" for name, count in stats.pruned.items()) or "none"
    memory = f" Peak memory: {peak / 1e6:,.0f} MB." if peak else ""
    return (
        f"Candidates: {stats.candidates:,}. Pruned: {pruned}. Time: {stats.seconds:.3f} s.{memory}"
    )
