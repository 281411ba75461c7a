"""Write docs/reference.md from the declarations: python -m scripts.write_reference."""

import inspect
from collections import defaultdict
from pathlib import Path

import seqmine
from seqmine.cli.app import commands
from seqmine.core.options.declare import Option

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
# Methods of the store that serve the miners. Listing one on the page would promise to keep it.
_INTERNAL = {"minima", "with_events", "with_groups", "without_groups", "in_memory", "stretches"}
_INTRODUCTION = """\
# Commands and API

`python -m scripts.write_reference` writes this page from the code. `seqmine COMMAND --help` and
Python's `help()` give the same text.

A flag such as `--min-support` is the Python keyword `min_support`. Repeatable flags take lists, and
`--level` and `--by` are `levels` and `attributes` on `read`. The reading options go to `read`, and
the output options belong to the command alone. Each miner also takes `client`, a Dask client, and
`progress`.
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_commands(), *_options(), *_api()])


def _commands() -> list[str]:
    rows = [f"| `seqmine {name}` | {command.summary} |" for name, command in commands().items()]
    return ["## Commands\n", "| Command | Job |\n|---|---|", *rows, ""]


def _options() -> list[str]:
    users: dict[tuple[str, Option], list[str]] = defaultdict(list)
    for name, command in commands().items():
        for keyword, option in command.options.items():
            users[option.flags(keyword)[-1], option].append(name)
    panels: dict[str, list[str]] = defaultdict(list)
    for (flag, option), names in users.items():
        others = [name for name in commands() if name not in names]
        where = f"all but {', '.join(others)}" if len(others) < len(names) else ", ".join(names)
        usage = f"{flag} {option.metavar}".strip().replace("|", " or ")
        panels[option.panel].append(f"| `{usage}` | {option.full_help} | {where} |")
    lines = ["## Options\n"]
    for panel, rows in panels.items():
        heading = "Others" if panel == "Options" else panel
        lines += [f"### {heading}\n", "| Option | Meaning | Commands |\n|---|---|---|", *rows, ""]
    return lines


def _api() -> list[str]:
    lines = ["## Python\n"]
    for name in dir(seqmine):
        value = getattr(seqmine, name)
        own_text = (inspect.getdoc(value) or "").partition("\n\nOptions:")[0]
        lines += [f"### `seqmine.{name}{_parameters(value)}`\n", own_text + "\n"]
        methods = [
            f"| `{method}{_parameters(member)}` | {_summary(member)} |"
            for method, member in (vars(value).items() if inspect.isclass(value) else ())
            if not method.startswith("_") and inspect.isfunction(member) and member.__doc__
            if method not in _INTERNAL
        ]
        lines += ["| Method | Gives |\n|---|---|", *methods, ""] if methods else []
    return lines


def _parameters(function: object) -> str:
    if not inspect.isfunction(function):
        return ""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    leading = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
    keywords = [f"{p.name}=…" for p in parameters if p.kind == p.KEYWORD_ONLY]
    return f"({', '.join(leading + (keywords if len(keywords) < 3 else ['**options']))})"


def _summary(function: object) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
