"""The list of commands, and how a function and its declared options become one."""

import importlib
import inspect
from collections.abc import Callable, Sequence
from contextvars import copy_context
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import click

from seqmine import MINERS
from seqmine.cli.status import exit_status
from seqmine.core.errors import SeqmineError, named_as
from seqmine.core.messages import IN_COMMAND, flag_of
from seqmine.core.options.declare import Option, checked, declared
from seqmine.core.signals import interrupt_handler

# Each command's line in the help. One that is not a miner is the function NAME in cli/NAME.py.
_PANELS = {
    "Find patterns": {**MINERS, "stream": "Which separate two groups, over a sliding window?"},
    "Look closer": {
        "info": "What was read, and what should I run next?",
        "explain": "Where does this pattern occur, and when?",
    },
    "Get started": {
        "demo": "Try every miner on a generated shop, with no data of your own.",
        "generate": "Make a synthetic event log with patterns planted in it.",
        "convert": "Write a log as a tidy event table or an SPMF file.",
    },
}
_SUMMARIES = {name: line for panel in _PANELS.values() for name, line in panel.items()}
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

# The options that were typed, by keyword, as text. The library checks them.
Given: TypeAlias = dict[str, Any]


class Argument(NamedTuple):
    keyword: str
    metavar: str
    help: str
    required: bool = True


INPUT_FILE = Argument(
    "file",
    "FILE...",
    'The log: one or more files, a pattern such as "logs/*.csv", a folder of Parquet parts, or - '
    "for standard input.",
)


class App(click.Group):
    """Find the sequential patterns that matter in an event log.

    New here? Run `seqmine demo`, or `seqmine info FILE` on your own data.
    """

    def __init__(self) -> None:
        super().__init__("seqmine", help=self.__doc__, context_settings=_SETTINGS)
        click.version_option(package_name="seqmine", message="%(prog)s %(version)s")(self)
        # Click suggests a misspelt command from these.
        self.commands = {name: click.Command(name) for name in _SUMMARIES}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _SUMMARIES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for panel, summaries in _PANELS.items():
            with formatter.section(panel):
                formatter.write_dl(list(summaries.items()))


class Command(click.Command):
    """Calls a function with its arguments and options, by keyword.

    Of `parameters`, an `Option` arrives as its checked value, and a `TypedDict` of options as the
    `Given` for the library. Those in `without` have no meaning for this command.
    """

    def __init__(
        self,
        name: str,
        about: str,
        function: Callable[..., None],
        arguments: Sequence[Argument],
        parameters: dict[str, Option | type],
        without: Sequence[str] = (),
    ) -> None:
        self.function, self.arguments = function, arguments
        self.own = {key: one for key, one in parameters.items() if isinstance(one, Option)}
        self.groups = {key: one for key, one in parameters.items() if isinstance(one, type)}
        options = {
            keyword: option
            for group in self.groups.values()
            for keyword, (_, option) in declared(group).items()
            if not option.python_only and keyword not in without
        }
        self.options = dict(sorted((options | self.own).items(), key=lambda entry: entry[1].rank))
        params = [*map(_argument, arguments), *(_flag(*entry) for entry in self.options.items())]
        self.summary = _SUMMARIES[name]
        super().__init__(name, params=params, callback=self._run, help=f"{self.summary}\n\n{about}")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            self._refuse_foreign_flag(error.option_name)
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels: dict[str, list[tuple[str, str]]] = {}
        for argument in self.arguments:
            panels.setdefault("Arguments", []).append((argument.metavar, argument.help))
        for keyword, option in self.options.items():
            usage = f"{', '.join(option.flags(keyword))} {option.metavar}".strip()
            panels.setdefault(option.panel, []).append((usage, option.full_help))
        for panel, rows in panels.items():
            with formatter.section(panel):
                formatter.write_dl(rows, col_max=26)

    def _run(self, **values: Any) -> None:
        if files := values.get("file"):
            values["file"] = files[0] if len(files) == 1 else [*map(Path, files)]
        # Click would turn Ctrl-C and a closed pipe into statuses of its own.
        with exit_status():
            interrupt_handler.exits_immediately = False
            typed = {
                name: _once(name, option, value)
                for name, option in self.options.items()
                if (value := values.pop(name))
            }
            for keyword, group in self.groups.items():
                values[keyword] = {
                    name: typed[name]
                    for name, (_, option) in declared(group).items()
                    if name in typed and option == self.options[name]
                }
                checked(group, values[keyword], str(self.name))  # before any file is read
            own = {name: one.checked(name, typed.get(name)) for name, one in self.own.items()}
            stand_ins = {
                one.stands_for: name for name, one in self.options.items() if one.stands_for
            }
            context = copy_context()
            context.run(IN_COMMAND.set, True)
            with named_as(**stand_ins):
                context.run(self.function, **values, **own)

    def _refuse_foreign_flag(self, flag: str) -> None:
        for keyword, option in self.options.items():
            if option.stands_for and flag == flag_of(option.stands_for):
                raise SeqmineError(f"In {self.name}, {flag_of(keyword)} takes the place of {flag}.")
        homes = [
            name for name, one in commands().items() if any(flag in own.opts for own in one.params)
        ]
        if homes:
            raise SeqmineError(
                f"{flag} has no meaning for {self.name}. It belongs to {', '.join(homes)}. "
                f"For the options here, run: seqmine {self.name} --help"
            )


def command(
    *arguments: Argument, **parameters: Option | type
) -> Callable[[Callable[..., None]], Command]:
    """Make a function a `Command`. Its docstring follows the summary in the help."""

    def decorate(function: Callable[..., None]) -> Command:
        # Click does not wrap a paragraph after \b, so a command to paste stays on one line.
        about = (inspect.getdoc(function) or "").replace("Example:", "\b\nExample:")
        return Command(function.__name__, about, function, arguments, parameters)

    return decorate


def commands() -> dict[str, Command]:
    return {name: _load(name) for name in _SUMMARIES}


def _load(name: str) -> Command:
    module = importlib.import_module(f"seqmine.cli.{'mining' if name in MINERS else name}")
    loaded: Command = module.command_of(name) if name in MINERS else getattr(module, name)
    return loaded


def _once(name: str, option: Option, values: Any) -> Any:
    """A second value must not silently replace the first."""
    if values is True:
        return True
    if option.repeatable:
        return list(values)
    if len(set(values)) > 1:
        flag = option.flags(name)[-1]
        raise SeqmineError(f"{flag} takes one value, but got {values[0]!r} and {values[-1]!r}.")
    return values[0]


def _argument(one: Argument) -> click.Argument:
    count = -1 if one is INPUT_FILE else 1
    metavar = one.metavar if one.required else f"[{one.metavar}]"
    return click.Argument([one.keyword], one.required, nargs=count, metavar=metavar)


def _flag(keyword: str, option: Option) -> click.Option:
    spellings = [keyword, *option.flags(keyword)]
    if option.default is False:
        return click.Option(spellings, is_flag=True)
    return click.Option(spellings, multiple=True, nargs=1 + (" " in option.metavar))
