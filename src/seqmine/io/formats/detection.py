"""Telling text by its first lines. It is plain tokens only if nothing speaks against that."""

import re
from itertools import pairwise

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import InputFormat
from seqmine.io.files import InputFile
from seqmine.io.formats.comments import COMMENT_PATTERN, DECLARATION_PATTERN
from seqmine.io.formats.delimited import SEPARATORS, find_layout, names_columns, other_readings
from seqmine.io.formats.header import SEARCHED_ROWS

# A line that is no comment and holds -1 or -2 between spaces, or ends in -2.
_SPMF_LINE = re.compile(r"^(?![#%@])(?:[^,;\n]* )?-[12](?: |$)|^@ITEM=", re.MULTILINE)
_NO_DATA = re.compile(f"{COMMENT_PATTERN}|{DECLARATION_PATTERN}")
_TRANSACTION = re.compile(r"\d[\d ]*:-?[\d.]+:[-\d. ]+")
_COLUMN_NAME = re.compile(
    r"(?i)(?:\b|_)(?:sequence|customer|user|client|case|patient|session|visitor|order|id)(?:\b|_|id)"
)
# Words may hold these now and then, so each pattern counts only in a good share of the lines.
_MARK = r"[,;|]|(?<= )[-+*/:~\u2013\u2014•]+(?= [^/])"
_MARKUP = r'["<\[\]{}]|\b\w+=.* \w+=|^[- ]*\w+: '
_ARROW = re.compile(r"[-=]*>+|[→»⇒]")
_TIME_OR_BINARY = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d|[\0-\b\x0e-\x1f]")
# With fewer lines than these, a width or an order that they all share may be chance.
_TELLING_LINES, _TELLING_ORDER = 5, 20
_WIDEST_GRID = 10


def text_format(file: InputFile) -> InputFormat:
    sample = file.sample(
        lambda lines: len(_data_lines(lines)) == SEARCHED_ROWS or bool(_evident_format(lines, file))
    )
    return _evident_format(sample, file) or _table_or_tokens(sample, file)


def _data_lines(sample: str) -> list[str]:
    lines = (line.strip() for line in sample.split("\n"))
    return [line for line in lines if line and not _NO_DATA.match(line)][:SEARCHED_ROWS]


def _evident_format(sample: str, file: InputFile) -> InputFormat | None:
    if re.match(r'[\s\[]*\{\s*"', sample):
        return "jsonl"
    is_divided = any(mark in sample for mark in file.options.get("separator") or SEPARATORS)
    if is_divided and find_layout(sample, file).matches > 1:
        return "csv"
    return "spmf" if _SPMF_LINE.search(sample) and not _is_table(file) else None


def _is_table(file: InputFile) -> bool:
    return names_columns(file) or file.options.get("separator") in (",", ";")


def _table_or_tokens(sample: str, file: InputFile) -> InputFormat:
    lines, separator = _data_lines(sample), file.options.get("separator")
    if re.search("\0[^\n]?\0", sample):
        raise UnicodeError("binary, or UTF-16")
    if _is_table(file) or _has_header([line.split(separator or "\t") for line in lines]):
        return "csv"
    if separator or not lines:
        return "tokens"
    if _share("[,;|]", lines) > 1 / 2 or _has_header([line.split() for line in lines]):
        return "csv"
    if doubt := _doubt(lines):
        as_words = " To take each word as one step, add " + option("input_format", "tokens") + "."
        raise SeqmineError(f"Cannot tell the format of {file.name}: ", doubt, as_words)
    return "tokens"


def _share(pattern: str, lines: list[str]) -> float:
    return sum(bool(re.search(pattern, line)) for line in lines) / len(lines)


def _has_header(rows: list[list[str]]) -> bool:
    """Whether a row, below any title, names an id among columns that the later rows all fill."""
    return any(
        {len(row) for row in rows[start + 1 :]} == {len(header)} != {1}
        and any(map(_COLUMN_NAME.search, header))
        and not any(set(header) & set(row) for row in rows[start + 1 :])
        for start, header in enumerate(rows[:_TELLING_LINES])
    )


def _doubt(lines: list[str]) -> str | None:
    """What shows that the lines are neither a table nor words between spaces, and what to do."""
    rows = [line.split() for line in lines]
    if all(map(_TRANSACTION.fullmatch, lines)):
        return "the lines look like SPMF's transactions with utilities, not sequences."
    if divider := _divider(lines):
        return f"its lines are divided by {divider!r}. " + other_readings(divider)
    if sum(map(_is_cspade, rows)) >= max(len(rows) - 1, 2):
        reading = option("input_format", "cspade")
        return "each line looks like an id, a time, a count and items. Add " + reading + "."
    if len(rows) >= _TELLING_ORDER and all(map(_ascends, rows)) and max(map(len, rows)) > 1:
        reading = option("input_format", "baskets")
        return "the numbers ascend in every line, as in baskets. Add " + reading + "."
    if any(map(_TIME_OR_BINARY.search, lines)) or _share(_MARKUP, lines) > 1 / 2 or _is_grid(rows):
        return (
            "it may be a log, or a table with no header. A table needs a first line that names "
            "its columns. If spaces divide them, add " + option("separator", "space") + "."
        )
    return None


def _divider(lines: list[str]) -> str | None:
    """What stands between the items, if it is not just space."""
    text = "\n".join(lines)
    found = re.search(_MARK, text) if _share(_MARK, lines) > 1 / 4 else None
    found = found or (None if "<" in text else _ARROW.search(text))
    if not found and not re.search("[ \t]", text):
        found = re.search(r"(?<=\w)[-/:+,;|]+(?=\w)", text)
    return found[0] if found else "\t" if "\t" in text and re.search(r"\S \S", text) else None


def _is_grid(rows: list[list[str]]) -> bool:
    """Whether there are a few full columns, and the first holds ids, unlike the others."""
    ids, widths = [row[0] for row in rows], set(map(len, rows))
    if len(rows) < _TELLING_LINES or len(widths) > 1 or not 1 < min(widths) <= _WIDEST_GRID:
        return False
    is_sorted = len(rows) >= _TELLING_ORDER and ids == sorted(ids, key=lambda one: (len(one), one))
    are_apart = set(ids).isdisjoint(word for row in rows for word in row[1:])
    are_grouped = 1 < len(set(ids)) <= 2 / 3 * len(ids) and (is_sorted or are_apart)
    ends_in_names_or_times = _share(r"^\D+$|^\d{9}", [row[-1] for row in rows]) == 1
    return _share(r"\d", ids) == 1 and (are_grouped or ends_in_names_or_times)


def _is_cspade(words: list[str]) -> bool:
    return len(words) > 3 and words[1].isdecimal() and words[2] == str(len(words) - 3)


def _ascends(words: list[str]) -> bool:
    keys = [(len(word), word) for word in words]
    return all(map(str.isdecimal, words)) and all(a < b for a, b in pairwise(keys))
