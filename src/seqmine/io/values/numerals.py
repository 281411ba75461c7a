"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (12) and 12-."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from seqmine.core.limits import MAX_MAGNITUDE
from seqmine.core.messages import option
from seqmine.io.values.codes import as_text, encode
from seqmine.io.values.column import Ambiguous, CodedColumn
from seqmine.io.values.exact import Exact, largest, parse

_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|\b(?:kr|Kr|Rs|Rp|Fr)\b\.?|[円元]"
    r"|\b(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|ZAR|SGD|HKD|AED|[SDN][EKO]K|PLN|CZK"
    r"|HUF|RON|TRY|zł|Kč|Ft|lei|TL|RM)\b)"
)
_SPELLING = r"^[-+]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?$"
# Digits stand in groups of three, or of two above the thousands as in India.
_WHOLE = (
    r"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    r"|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
)
_PATTERNS = {
    "point": _SPELLING.format(mark=r"\.", whole=_WHOLE.format(group="[, '\u2019]")),
    "comma": _SPELLING.format(mark=",", whole=_WHOLE.format(group="[. '\u2019]")),
}
_DECIMAL = option("decimal")


def read_numbers(
    column: CodedColumn,
    decimals: int,
    mark: str | None = None,
    peers: Iterable[CodedColumn] = (),
    blank: int | None = None,
) -> Exact:
    """Each row's number, or `blank` where it has none.

    Where the numbers leave the decimal `mark` in doubt, those in the `peers` may settle it.
    """
    column = _with_stored_numbers(column)
    values = column.values
    if values.dtype.is_temporal():
        column.refuse(values.is_not_null(), "is not a number.")
    whole = values.cast(pl.Int64, strict=False)
    has_fractions = values.dtype.is_numeric() and not values.dtype.is_integer()
    if not (has_fractions or whole.has_nulls()) and largest(whole.to_numpy()) <= MAX_MAGNITUDE:
        numbers = Exact(whole.to_numpy())
    else:
        text = _plain_numerals(column, mark, peers) if column.is_text else values.cast(pl.String)
        numbers = parse(
            text, decimals, lambda bad, why: column.error_at(column.first_row(bad), why)
        )
    filling = blank and blank * 10**numbers.decimals
    return numbers._replace(values=column.spread(numbers.values, filling))


def _with_stored_numbers(column: CodedColumn) -> CodedColumn:
    """The cells that a workbook stores as numbers, spelled without a decimal mark."""
    if column.table.stored_numbers is None or not column.matching("[.,]").any():
        return column
    stored = column.table.stored_numbers(column.name).cast(pl.String)
    stored = stored if column.kept is None else stored.filter(column.kept)
    digits = stored.cast(pl.Decimal(38, 15), strict=False).to_physical().cast(pl.String)
    cells = column.cells()
    spelled = encode((digits + "e-15").fill_null(cells).set(cells.is_null(), None))
    return replace(column, codes=spelled.codes, values=spelled.values)


def evident_mark(column: CodedColumn) -> str | None:
    """The decimal mark that explains more of the column's text, if one does."""
    if not column.is_text:
        return None
    text = _bare(_with_stored_numbers(column).values)
    point, comma = (text.str.contains(pattern).sum() for pattern in _PATTERNS.values())
    return "point" if point > comma else "comma" if comma > point else None


def is_numeral(text: pl.Series) -> pl.Series:
    return _bare(as_text(text)).str.contains("|".join(_PATTERNS.values()))


def _bare(text: pl.Series) -> pl.Series:
    """The numerals with no currency, and with any minus sign in front."""
    if not text.str.contains(r"[^0-9.,-]|-$").any():
        return text
    return (
        text.str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0")  # Excel's accounting format
        .str.replace(rf" *{_CURRENCY} *", "")
        .str.replace(r"([.,])--?$", "${1}00")  # 12,- is a round price
        .str.replace(r"^\( ?(.+?) ?\)$|^([^-].*)-$", "-${1}${2}")
        .str.replace(r"^- ", "-")
    )


def _plain_numerals(
    column: CodedColumn, mark: str | None, peers: Iterable[CodedColumn]
) -> pl.Series:
    _check_one_currency(column)
    text = _bare(column.values)
    mark = mark or _decimal_mark(column, text, peers)
    if (faulty := ~text.str.contains(_PATTERNS[mark])).any():
        column.refuse(~is_numeral(text), "is not a number.")
        column.refuse(
            faulty, f"is not a number with a decimal {mark}. Correct it, or see ", _DECIMAL, "."
        )
    if mark == "point":
        return text.str.replace_all("[, '\u2019]", "")
    if column.table.hides_numbers:
        column.refuse(
            text.str.contains(r"^-?\d+\.\d+$"),
            "may be a typed number, whose decimal mark is a point. Give the whole column as "
            "numbers, and leave out " + _DECIMAL + ".",
        )
    return text.str.replace_all("[. '\u2019]", "").str.replace(",", ".", literal=True)


def _check_one_currency(column: CodedColumn) -> None:
    if not column.values.str.contains("[^0-9.,-]").any():
        return
    if (signs := column.values.str.extract(f"({_CURRENCY})").str.strip_chars(".")).count():
        first = signs[int(column.codes[column.first_row(signs.is_not_null())])]
        first = column.table.spellings.currencies.setdefault(column.name, first)
        column.refuse(signs != first, f"is not in {first}, as earlier rows are. Use one currency.")


def _decimal_mark(column: CodedColumn, text: pl.Series, peers: Iterable[CodedColumn]) -> str:
    table, known = column.table, column.table.spellings.decimal_marks
    if not (doubtful := text.str.contains("[.,]")).any():
        return "point"
    if mark := known.get(column.name) or evident_mark(column):
        return known.setdefault(column.name, mark)
    if not all(text.str.contains(pattern).all() for pattern in _PATTERNS.values()):
        return "point"  # with either mark, some value is refused
    marks = set(map(evident_mark, peers)) - {None}
    # JSON writes its own numbers with a point, whatever the text beside them does.
    has_commas = text.str.contains(",").any()
    if len(marks) == 1 and (has_commas or table.separator or table.stored_numbers):
        return known.setdefault(column.name, str(marks.pop()))
    if has_commas or table.separator == ";":
        choices = option("decimal", "point") + " or " + option("decimal", "comma") + "."
        problem = "could have a decimal mark or a thousands separator. Name the decimal mark with "
        column.refuse(doubtful, problem, choices, kind=Ambiguous)
    return known.setdefault(column.name, "point")
