"""The command that tours the miners: one question for each pattern planted in a generated shop."""

import itertools
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

import seqmine
from seqmine.cli.app import command
from seqmine.cli.output import output_option
from seqmine.cli.terminal import compile_notice, say, show
from seqmine.core.store import Sequences
from seqmine.results.frames import readable_frame
from seqmine.results.patterns import Patterns
from seqmine.results.report.charts import charts
from seqmine.results.report.page import write_report
from seqmine.results.table import frame_table
from seqmine.results.writers import check_result_path
from seqmine.synthetic import planted
from seqmine.synthetic.planted import Planted

_ROWS_FOUND, _ROWS_SHOWN = 20, 3
_NEXT_STEPS = """For charts and more rows, open {report}

Try it yourself:
  seqmine generate shop -o {shop}
  seqmine discover {shop}
  seqmine explain {shop} "Budget earphones -> Repair kit" --label churned

On your own data, this finds the columns and suggests commands:
  seqmine info FILE"""


class Question(NamedTuple):
    text: str
    paper: str
    planted: Planted
    columns: tuple[str, ...]  # the few that answer it
    drops: Planted | None = None  # a planted pattern that the answer must leave out

    def answer(self, shop: Sequences) -> Patterns:
        mine = getattr(seqmine, self.planted.miner)
        found: Patterns = mine(shop, **self.planted.options, top=_ROWS_FOUND)
        return found


QUESTIONS = (
    Question("Which paths are common?", "PrefixSpan", planted.COMMON_PATH, ("support", "share")),
    Question(
        "Which matter, once items have weights?",
        "WSpan",
        planted.HEAVY_PATH,
        ("support", "weight", "weighted_support"),
    ),
    Question("Who follows which path?", "ExtSeq-MIDim", planted.SEGMENT_PATH, ("segment", "lift")),
    Question(
        "Which paths tell who will leave (yes) or stay?",
        "FSSPDS",
        planted.CHURN_PATH,
        ("favours", "odds_ratio", "p_adjusted"),
    ),
    Question("Which paths earn most?", "SPHUSPM", planted.SUMMER_FAD, ("support", "utility")),
    Question(
        "Which of those earn steadily, week after week?",
        "SPHUSPM",
        planted.STEADY_CHAIN,
        ("support", "utility", "max_period"),
        drops=planted.SUMMER_FAD,
    ),
    Question(
        "What do customers rebuy regularly?",
        "MHUPFPS",
        planted.REGULAR_BASKET,
        ("support", "share", "period_std"),
    ),
)


@command(output=output_option("Where to save the report; by default, a new seqmine-demo.html."))
def demo(output: str | None) -> None:
    """It checks that discover finds all that was planted and nothing else, and that each other
    miner finds its own pattern. It also writes a report.
    """
    folder = Path() if os.access(Path(), os.W_OK) else Path(tempfile.gettempdir())
    check_result_path(report := output or _unused(folder / "seqmine-demo.html"), formats=("html",))
    shop, first = _generated_shop(), seqmine.MINERS["discover"]
    opening = (
        f"A generated shop: {len(shop):,} customers, {len(shop.items):,} purchases and "
        f"{len(shop.item_names)} products.\n{len(QUESTIONS)} patterns are planted among the noise. "
        '"a -> b" is a, and in a later order b.'
    )
    show(Text(opening))
    with compile_notice(ahead=_answer_from_the_last):
        results, recovered = {first: seqmine.discover(shop)}, 0
        _show_rows(f"1. {first}", "discover", results[first], ("support", "order", "lift"))
        if is_exact := planted.is_all_planted(results[first]):
            show(
                Text.assemble(("With no settings: ", "green"), "all that was planted, and no more.")
            )
        else:
            show(Text("These are not the planted patterns.", "red"))
        for number, question in enumerate(QUESTIONS, 2):
            results[question.text] = question.answer(shop)
            recovered += _show_answer(number, question, results[question.text])
        write_report(results, report, "A tour of the generated shop")
    show(Text(f"\nFound {recovered} of the {len(QUESTIONS)} planted patterns.", style="bold"))
    next_steps = _NEXT_STEPS.format(report=report, shop=_unused(Path("shop.csv")))
    show(Text(next_steps, no_wrap=True, overflow="ignore"))
    if recovered < len(QUESTIONS) or not is_exact:
        say("Error: a miner missed its planted pattern. This is a fault in seqmine.")
        sys.exit(1)


def _generated_shop() -> Sequences:
    shop = seqmine.read(seqmine.generate("shop"), **planted.SHOP_COLUMNS)
    return replace(shop, summary=replace(shop.summary, source="the generated shop"))


def _show_answer(number: int, question: Question, found: Patterns) -> bool:
    """Returns whether the rows hold the planted pattern, and not one that they should drop."""
    wanted, drops = question.planted, question.drops
    row = 0 if drops and drops.row_in(found) else wanted.row_in(found) or 0
    method, shown = f"{wanted.miner} ({question.paper})", found[: max(row, _ROWS_SHOWN)]
    _show_rows(f"{number}. {question.text}", method, shown, question.columns)
    verdict = (f"Found in row {row}: ", "green") if row else ("Not found: ", "red")
    show(Text.assemble(verdict, wanted.story))
    return row > 0


def _show_rows(title: str, method: str, found: Patterns, columns: tuple[str, ...]) -> None:
    heading = Text.assemble("\n", (title, "bold"), (f"  {method}", "dim"))
    show(
        heading, frame_table(readable_frame(found).select("pattern", *columns), found.miner.column)
    )


def _unused(path: Path) -> Path:
    """The path, with a number added if a file of that name exists."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not os.path.lexists(one))


def _answer_from_the_last() -> None:
    for question in reversed(QUESTIONS):
        list(charts(question.answer(_generated_shop())))  # a chart may have a kernel too
