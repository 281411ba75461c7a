"""How an option is declared: a field of a TypedDict, annotated with an `Option`."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar, get_args, get_origin

from seqmine.core.errors import SeqmineError
from seqmine.core.forks import not_after_fork
from seqmine.core.messages import flag_of, keyword_of, worded
from seqmine.core.messages import option as mention

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
# Takes the value and a mention of the option. Returns the value in its normal form, or raises.
Check = Callable[[Any, str], Any]


class Panel(str):
    """A heading in the help. Those of lower rank come first, and a command's own have rank 0."""

    rank = 0

    def ranked(self, rank: int) -> "Panel":
        self.rank = rank
        return self


class Option(NamedTuple):
    """One option's help, default and check, and how the command line spells it.

    A `Literal` type supplies the check and the metavar. A switch has the default False.
    """

    help: str
    metavar: str = ""
    default: Any = None
    check: Check | None = None
    panel: str = "Options"  # a `Panel`, unless its rank is 0
    short_flag: str = ""
    flag: str = ""  # where its keyword has another flag in other commands
    stands_for: str = ""  # the keyword that does this job in the other miners
    repeatable: bool = False
    required: bool = False
    python_only: bool = False
    names_file: bool = False  # an input, which no output may replace

    @property
    def rank(self) -> int:
        return self.panel.rank if isinstance(self.panel, Panel) else 0

    @property
    def full_help(self) -> str:
        unset = self.default is None or self.default is False
        return self.help + f" Default: {self.default}." * (not unset) + " Required." * self.required

    def flags(self, keyword: str) -> list[str]:
        return list(filter(None, [self.short_flag, self.flag or flag_of(keyword)]))

    def checked(self, keyword: str, value: Any) -> Any:
        """The value in its normal form, or for None the default."""
        if value is None:
            return self.default
        name = worded(python=keyword, command=self.flags(keyword)[-1])
        if self.default is False:
            return bool(one_of(True, False)(value, name))
        return self.check(value, name) if self.check else value


@functools.cache
def declared(group: type) -> dict[str, tuple[Any, Option]]:
    """The type and declaration of each option in a TypedDict, by keyword, the main ones first."""
    options = {name: _completed(*get_args(hint)) for name, hint in group.__annotations__.items()}
    return dict(sorted(options.items(), key=lambda entry: entry[1][1].rank))


@functools.cache
def _completed(kind: Any, option: Option) -> tuple[Any, Option]:
    literal = next((one for one in (kind, *get_args(kind)) if get_origin(one) is Literal), None)
    if choices := get_args(literal):
        metavar = option.metavar or "|".join(choices)
        option = option._replace(check=option.check or one_of(*choices), metavar=metavar)
    return kind, option


def checked(group: type, given: Mapping[str, Any], caller: str) -> Any:
    """Every option of `group`: checked if it was given, and otherwise at its default."""
    refuse_unknown(group, given, caller)
    options = declared(group).items()
    for name, (_, one) in options:
        if one.required and given.get(name) is None:
            raise SeqmineError(f"{caller} needs ", mention(name), f". {one.help}")
    return {name: one.checked(name, given.get(name)) for name, (_, one) in options}


def refuse_unknown(group: type, given: Mapping[str, Any], caller: str) -> None:
    for name in given.keys() - declared(group).keys():
        raise SeqmineError(f"{caller} has no option {name}.{_hint(name, group)}")


def _hint(name: str, group: type) -> str:
    import difflib

    from seqmine.core.options.reading import ReadOptions  # which is declared with this module

    options = declared(group)
    for keyword, (_, option) in options.items():
        if name == option.stands_for or flag_of(name) == flag_of(keyword):
            return f" Use {keyword}."
    if name in declared(ReadOptions):
        return f" Read the data first: data = seqmine.read(source, {name}=...)."
    close = difflib.get_close_matches(name, options, n=1, cutoff=0.75)
    return f" Did you mean {close[0]}?" if close else ""


def with_options(
    group: type,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Decorate `f(..., **options: Unpack[group])`, which then receives every option, checked.

    Its signature and docstring list the options one by one, for `help()` and completion.
    """

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        caller = function.__qualname__.removesuffix(".__init__")

        @not_after_fork
        @functools.wraps(function)
        def call(*args: Any, **given: Any) -> Result:
            named = {p.name: given.pop(p.name) for p in own if p.name in given}
            return function(*args, **named, **checked(group, given, caller))

        options = declared(group).items()
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=kind
            )
            for name, (kind, option) in options
        ]
        call.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
        about, mark, rest = (inspect.getdoc(function) or "").partition("\n\nReturns:")
        listed = (f"\n    {name}: {_with_keywords(one.full_help)}" for name, (_, one) in options)
        call.__doc__ = "".join([about, "\n\nOptions:", *listed, mark, rest])
        return call

    return decorate


def _with_keywords(help: str) -> str:
    return re.sub(r"--([a-z][a-z-]*)", lambda flag: keyword_of(flag[0]), help)


def whole_number(minimum: int = 1, maximum: int | None = None) -> Check:
    def check(value: Any, flag: str) -> int:
        number = int(value) if isinstance(value, str) and value.strip().isdecimal() else value
        if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < minimum:
            raise SeqmineError(flag, f" must be a whole number from {minimum} up, not {value!r}.")
        if maximum is not None and int(number) > maximum:
            raise SeqmineError(flag, f" can be at most {maximum:,}, not {int(number):,}.")
        return int(number)

    return check


def one_of(*choices: object) -> Check:
    def check(value: Any, flag: str) -> Any:
        if value not in choices:
            raise SeqmineError(
                flag, f" must be one of {', '.join(map(str, choices))}, not {value!r}."
            )
        return value

    return check


def name_of_item(item: Any) -> str:
    """A Python value as a name. As in a table, 17850.0 is 17850."""
    is_fractional = not isinstance(item, (str, int, Integral)) and isinstance(item, Real)
    return str(int(item)) if is_fractional and float(item).is_integer() else str(item)


def names(value: Any, flag: str) -> tuple[str, ...]:
    """One name or several, as a tuple of text with no repeats."""
    values = [value] if isinstance(value, str | Real) else value
    try:
        return tuple(dict.fromkeys(map(name_of_item, values)))
    except TypeError:
        raise SeqmineError(flag, f" takes a name or a list of names, not {value!r}.") from None
