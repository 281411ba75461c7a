"""Cells that hold several items: a basket, or a whole sequence."""

import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import given_names
from seqmine.io.events.roles import AMOUNTS, SHARERS, STEP, find_column
from seqmine.io.prepare.preparation import ORIGIN, Preparation, named
from seqmine.io.table import PADDING, SAMPLE_ROWS

_SEPARATORS = ("->", ">", "|", ";", ",", " ")


def unfold_paths(work: Preparation) -> None:
    """A row for each step of a path. A step may still be a basket."""
    if not (given := work.take("path")):
        return
    if work.options.get("item"):
        raise SeqmineError("Give ", option("path"), " or ", option("item"), ", not both.")
    first, dots, last = given[0].partition("..")
    if dots and not find_column(work.table, given[0]):
        name = _gather_columns(work, first, last)
    else:
        name = work.column(given[0], "path")
        if not _is_list(work, name):
            _split_text(work, name, work.options.get("split") or _path_separator(work, name))
    if not work.options.get("sequence") and work.role("sequence") in (None, name):
        work.options["sequence"] = key = work.unused_name("row")
        number = pl.col(ORIGIN).cast(pl.Int64) + work.rows_before + 1
        work.add(key, number)
    _explode(work, name, (*AMOUNTS, "time"))
    work.frame = work.frame.with_row_index(STEP)
    work.options |= {"item": name, "then_by": (*given_names(work.options, "then_by"), STEP)}


def _gather_columns(work: Preparation, first: str, last: str) -> str:
    """Make one list of a wide table's columns, and give its name."""
    names = work.table.names
    start, end = (names.index(work.column(name, "path")) for name in (first, last))
    steps = names[start : end + 1] if start <= end else names[end : start + 1][::-1]
    work.table.check_usable(steps)
    name = f"{steps[0]}..{steps[-1]}"
    path = pl.concat_list(map(work.text, steps)).list.drop_nulls()
    work.frame = work.frame.with_columns(path.alias(name)).drop(pl.selectors.by_name(steps))
    return name


def _path_separator(work: Preparation, name: str) -> str:
    text = work.table.collect([name], SAMPLE_ROWS).to_series().cast(pl.String)
    if text.str.starts_with("[").all():
        return ","
    seen = (one for one in _SEPARATORS if text.str.contains(one, literal=True).any())
    advice = "Say what divides its steps, as in " + option("split", next(seen, ">")) + "."
    raise SeqmineError(f"Column {name!r} holds text. ", advice)


def split_baskets(work: Preparation) -> None:
    """A row for each item of a basket."""
    items = given_names(work.options, "item") or ("item",)
    found = [name for item in items if (name := find_column(work.table, item))]
    name = next((name for name in found if _is_list(work, name)), None)
    if name is None and (separator := work.options.get("split")):
        if (name := find_column(work.table, items[0])) is None:
            return
        _split_text(work, name, separator)
    if name is None:
        return
    if STEP not in work.frame.collect_schema():
        work.frame = work.frame.with_row_index(STEP)
    _explode(work, name, AMOUNTS)
    # An explicit separator still applies to the elements of a list column, in the second pass.
    work.options["split"] = work.options.get("split") or ""
    if _is_list(work, name):
        raise SeqmineError(
            f"Column {name!r} holds lists of lists. If each is a whole sequence, give ",
            option("path", name),
            ". Lists can be nested no deeper.",
        )


def _is_list(work: Preparation, name: str) -> bool:
    return isinstance(work.kind(name), pl.List | pl.Array)


def _split_text(work: Preparation, name: str, separator: str) -> None:
    """Make lists of a column, and of the amounts that have a part for each of its parts."""
    amounts = [one for one in map(work.role, AMOUNTS) if one and work.kind(one) == pl.String]
    sample = work.table.collect([name, *amounts], SAMPLE_ROWS)
    sizes = sample.drop_nulls().select(_parts(pl.all().cast(pl.String), separator).list.len())
    alike = [one for one in amounts if sizes[one].equals(sizes[name]) and (sizes[one] > 1).any()]
    lists = [_parts(work.text(one), separator).alias(one) for one in dict.fromkeys([name, *alike])]
    if sample[name].cast(pl.String).str.contains(r"^\s*\[\s*\[").any():
        baskets = work.text(name).str.extract_all(r"\[[^\[\]]*\]")
        lists = [baskets.list.eval(_parts(pl.element(), separator))]
    work.frame = work.frame.with_columns(lists)
    work.options["split"] = ""


def _parts(text: pl.Expr, separator: str) -> pl.Expr:
    """The parts of `a, b`, and of lists as JSON, Python, R and SQL print them."""
    divider = pl.escape_regex(separator)
    inner = text.str.replace(r"(?s)^\[([^\[\]]*)\]$|^\{([^{}]*)\}$", "${1}${2}")
    parts = inner.str.extract_all(rf"""(?s)\s*(?:"[^"]*"|'[^']*'|.*?)\s*?(?:{divider}|$)""")
    part = pl.element().str.strip_suffix(separator).str.strip_chars(PADDING)
    part = part.str.replace(r"""(?s)^"([^"]*)"$|^'([^']*)'$""", "${1}${2}")
    return parts.list.eval(part.filter(part != ""))


def _explode(work: Preparation, name: str, roles: tuple[str, ...]) -> None:
    """A row for each element, with the elements of the other lists that an option names."""
    table = work.table
    others = [*map(work.role, roles)]
    for keyword in ("item", "hierarchy"):
        others += [find_column(table, one) for one in given_names(work.options, keyword)]
    lists = list(dict.fromkeys([name, *(one for one in others if one and _is_list(work, one))]))
    work.frame = work.frame.with_columns(
        named(one).arr.to_list() for one in lists if isinstance(work.kind(one), pl.Array)
    )
    if len(lists) > 1:
        _check_lengths(work, lists)
    values = [role for role in ("utility", "price") if work.options.get(role)]
    whole = next(filter(None, map(work.role, values or ("utility", "price"))), None)
    if whole and whole not in lists and work.options.get("profits") is None:
        earlier = pl.col(SHARERS) if SHARERS in table.names else 1
        sharers = named(name).list.len().fill_null(1).clip(1) * earlier
        work.add(SHARERS, sharers)
    work.frame = work.frame.explode(pl.selectors.by_name(lists), empty_as_null=True)


def _check_lengths(work: Preparation, lists: list[str]) -> None:
    first, *others = (named(one).list.len() for one in lists)
    uneven = work.frame.filter(pl.any_horizontal(first.ne_missing(one) for one in others))
    for row in uneven.select(ORIGIN).head(1).collect().to_series():
        raise SeqmineError(
            f"{work.loaded.place(row)}: the lists in {' and '.join(map(repr, lists))} differ in "
            "length. Each needs one element for each item."
        )
