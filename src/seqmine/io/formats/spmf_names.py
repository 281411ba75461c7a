"""The `@KIND=code=name` lines of a sequence file.

SPMF itself writes @ITEM. It skips the other kinds, which keep what its format would lose: @SEQUENCE
ids, @ATTRIBUTE names, their @VALUE names, and @MICROSECONDS to say that the times are dates.
@START is the first time of a sequence whose first purchases were returned.
"""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.io.escaping import CONTROL
from seqmine.io.table import SequenceFile, excerpt

_LINE = re.compile(rb"^[ \t]*@([A-Z]+)=([^=\n]+)=(.*)$", re.MULTILINE)
# The suffix of a kind whose name is percent-encoded, because it has padding or control codes.
_ENCODED = "ENCODED"


@dataclass(frozen=True)
class Declarations:
    names: dict[str, dict[str, str]]  # by kind and code

    def has(self, kind: str) -> bool:
        return kind in self.names

    def named(self, kind: str, codes: pl.Series) -> pl.Series:
        """The name of each code, which is the code itself unless another is declared."""
        return codes.replace(self.names[kind]) if self.has(kind) else codes

    def numbered(self, kind: str, count: int, prefix: str = "", first: int = 1) -> pl.Series:
        """The names of `count` codes in a row."""
        names, codes = self.names.get(kind, {}), map(str, range(first, first + count))
        return pl.Series([names.get(code, prefix + code) for code in codes], dtype=pl.String)


def read_declarations(file: SequenceFile, names: dict[str, dict[str, str]]) -> Declarations:
    """Add the file's names to those declared so far."""
    content = file.content
    end = content.find(b"\n", content.rfind(b"@") + 1)
    for line in _LINE.finditer(content, 0, len(content) if end < 0 else end):
        kind, code, name = (part.decode().strip() for part in line.groups())
        if kind.endswith(_ENCODED):
            kind, name = kind.removesuffix(_ENCODED), unquote(name)
        if name and names.setdefault(kind, {}).setdefault(code, name) != name:
            raise SeqmineError(
                f"{file.place(line.start())}: {excerpt(code)} is named both "
                f"{excerpt(names[kind][code])} and {excerpt(name)}."
            )
    return Declarations(names)


def declaration(kind: str, code: int, name: str) -> str:
    if name != name.strip() or re.search(CONTROL, name):
        kind, name = kind + _ENCODED, quote(name)
    return f"@{kind}={code}={name}\n"
