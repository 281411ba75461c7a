"""Quoting of command-line arguments in the commands that seqmine suggests.

On Windows the shell may be cmd.exe, PowerShell or Git Bash. Double quotes work in all three, but
each still interprets some characters inside them, and they have no escape in common. Those
characters are written as `{U+0024}`, which the command decodes in its arguments.
"""

import re
import shlex
import sys
from collections.abc import Iterable

# A percentage is followed by a space or the end of the line, so it opens no variable name.
_UNQUOTED_WINDOWS_ARGUMENT = r"[A-Za-z0-9_./:-]+|[0-9.]+%"
# Quotes (PowerShell accepts typographic ones), expansions, a backslash that would escape the
# closing quote, and the start of a literal escape sequence.
_WINDOWS_METACHARACTER = r'["\u201c-\u201e%!$`]|\\\Z|\{(?=U\+)'
_ESCAPE_SEQUENCE = r"\{U\+((?:10|[0-9A-F])?[0-9A-F]{4})\}"


def quote_argument(argument: str) -> str:
    """Quote `argument` so that this platform's shells pass it to seqmine unchanged."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if re.fullmatch(_UNQUOTED_WINDOWS_ARGUMENT, argument):
        return argument
    escaped = re.sub(_WINDOWS_METACHARACTER, lambda match: _escape_character(match[0]), argument)
    characters = (char if char.isprintable() else _escape_character(char) for char in escaped)
    return '"' + "".join(characters) + '"'


def decode_arguments(arguments: Iterable[str]) -> list[str]:
    """Decode the escape sequences of `quote_argument`, which only Windows has."""
    if sys.platform != "win32":
        return list(arguments)
    return [
        re.sub(_ESCAPE_SEQUENCE, lambda match: chr(int(match[1], 16)), argument)
        for argument in arguments
    ]


def _escape_character(character: str) -> str:
    return f"{{U+{ord(character):04X}}}"
