"""Values that would be misread in silence: gaps, rounded codes, baskets and totals."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqmine.core.messages import option
from seqmine.core.store import Sequences
from seqmine.io.table import SAMPLE_ROWS
from seqmine.io.values.column import MARKERS, CodedColumn

# From twelve digits, a spreadsheet saves only the first few of a number.
_ROUNDED = r"^\d[.,]\d+[Ee]\+(1[1-9]|[2-9]\d)$"
_ROUNDED_TIME = r"^\d[.,]\d{1,5}E\+1\d$"
_EXACT_FLOATS = 2**53
_SAMPLE_NAMES = 5000
_AS_TYPED = "To take it as typed, add " + option("missing", "") + "."
_TOTALS = r"(grand |sub[- ]?|overall )?totals?|sum|summe|gesamt\w*|totale?( g[eé]n[eé]ral)?|totaal"
_TOTAL = rf"(?i)^\W*({_TOTALS})\W*$"
_SUBTOTAL = rf"(?i)^\W*({_TOTALS})\b|\b({_TOTALS})\W*$"
_EVERYTHING = rf"(?i)^\W*({_TOTALS}|all|alle|tous|(all|\d+) (items|rows|lines|products))\W*$"
# A total was rounded on its own, and each amount under it on its own.
_ROUNDING = 1e-3
_NO_DECIMAL_COMMA = r";|\D,|,\D|^\d+,\d+$"
_PAIR_OF_NUMBERS = r"^[\[(][-+\d.einf]+, ?[-+\d.einf]+[\])]$"  # a range or a point
# An empty or multi-element list, as JSON, Python, NumPy and SQL print it.
_LIST_LITERAL = r"""(?s)^[\[{](.*([,;]|['"]\s+['"]).*)?[\]}]$"""
_GROUPED_DIGITS = r"^\d{1,3}(,\d{3})+$"


def are_doubtful(data: Sequences) -> bool:
    """Whether a table of these sequences could need --missing '' to be read."""
    ids = pl.concat([data.sequence_ids(), *([data.label.texts()] if data.label else [])])
    names = pl.concat([ids, data.item_names.alias(ids.name)])
    is_marked = ids.is_in(MARKERS).any() or names.str.contains(f"{_ROUNDED}|{_SUBTOTAL}").any()
    is_marked = is_marked or _find_id_lists(data.sequence_ids().cast(pl.String)).any()
    return is_marked or _basket_separator(data.item_names) is not None


def check_digits(times: CodedColumn) -> None:
    """Refuse epoch times that a spreadsheet has cut to six digits."""
    if times.is_text and times.values.head(SAMPLE_ROWS).str.contains(_ROUNDED_TIME).any():
        times.refuse(
            times.values.str.contains(_ROUNDED_TIME),
            "was rounded by a spreadsheet. Export the column again as text. " + _AS_TYPED,
        )


def check_names(column: CodedColumn, role: str) -> None:
    """Refuse a name that would silently join rows which have nothing in common."""
    if not column.is_text:
        return
    names, lettered = column.values, column.table.spellings.lettered
    rounded = names.str.contains(_ROUNDED)
    if role != "item" and column.table.frame.collect_schema()[column.name].is_float():
        rounded |= names.cast(pl.Float64).abs().is_between(_EXACT_FLOATS, 1e30)
    column.refuse(
        rounded,
        "is a long code that was rounded as a number, so different codes may have become one. "
        "Export the column again as text. " + _AS_TYPED,
    )
    if role == "item":
        return
    marked = names.is_in(MARKERS)
    others = names.filter(~marked)
    are_codes = role == "sequence" and _share(others.str.contains("^[A-Z]{1,5}$")) == 1
    if are_codes or others.str.contains("^[A-Z]{2}$").any():
        lettered.add(column.name)
    if column.name in lettered:  # NA is a real code among others such as EU and NB
        marked &= names != "NA"
    what = "a label" if role == "label" else "an id"
    column.refuse(marked, f"could be {what} or a gap. ", _AS_TYPED)


def check_single_ids(ids: CodedColumn, keep_mask: NDArray[np.bool_] | None) -> None:
    """Reject a list of ids in one cell, among the rows in `keep_mask`."""
    if ids.is_text and _find_id_lists(ids.values).any():
        ids = ids.only(keep_mask)
        ids.refuse(
            _find_id_lists(ids.values),
            "looks like a list of ids. Repeat the row for each id, or name a column with one id "
            "in each row. " + _AS_TYPED,
        )


def _find_id_lists(ids: pl.Series) -> pl.Series:
    """A mask of the list literals, and of delimited values whose parts are ids themselves."""
    is_list = ids.str.contains(_LIST_LITERAL)
    is_delimited = ids.str.contains("[,;|]") & ~ids.str.contains(_GROUPED_DIGITS)
    if not is_delimited.any():
        return is_list
    parts = ids.filter(is_delimited).str.extract_all(r"[^,;|\s](?:[^,;|]*[^,;|\s])?").explode()
    return is_list | is_delimited if _share(parts.is_in(ids.implode())) > 0.5 else is_list


def check_single_items(items: CodedColumn) -> list[str]:
    """Refuse cells that seem to hold several items. Gives a note on those that only might."""
    names = items.values.gather_every(len(items.values) // _SAMPLE_NAMES + 1)
    if (separator := _basket_separator(names)) is None:
        divided = (one for one in ",;|" if _share(names.str.contains(one, literal=True)) >= 0.5)
        return [
            f"Most items hold {one!r}, and are kept whole. If they are baskets, add "
            + option("split", one)
            + "."
            for one in divided
        ]
    if separator == ">":
        advice = "a whole path. Give " + option("path", items.name) + " in place of "
        advice += option("item") + ", with " + option("split", separator)
    else:
        advice = "several items. Add " + option("split", separator)
    raise items.error_at(
        items.first_row(items.values.str.contains(separator, literal=True)),
        "looks like " + advice + ". To keep each cell whole, add " + option("split", "") + ".",
    )


def _basket_separator(names: pl.Series) -> str | None:
    """What divides these names into parts that behave as items do."""
    names = names.gather_every(len(names) // _SAMPLE_NAMES + 1)
    if _share(names.str.contains(_PAIR_OF_NUMBERS)) >= 0.9:
        return None
    is_enclosed = _share(names.str.contains(r"^(\[.*\]|\{.*\})$")) >= 0.9
    for separator in ",;|>+ \n":
        share = _share(names.str.contains(separator, literal=True))
        if (is_enclosed and share and separator in ",;") or (
            share >= 0.1 and _are_baskets(names, separator)
        ):
            return separator
    return None


def _are_baskets(names: pl.Series, separator: str) -> bool:
    """In "Mug, red" or "Cart | Shop" each part keeps to its place. In baskets, parts move."""
    cells = names.str.strip_chars("[]{}()").str.split(separator)
    cells = cells.list.eval(pl.element().str.strip_chars().unique(maintain_order=True))
    divided = cells.filter(cells.list.len() > 1)
    if separator in "+ " and names.str.contains(r"[^\d +]").any():  # names hold these anyway
        return len(divided) > 2 and _share(divided.explode().is_in(names.implode())) >= 0.9
    if separator in ",;" and not names.str.contains(f"{separator} ").any():
        # Programs join items with no space. Some names have such a mark too, but hardly most.
        are_long = len(divided) > 1 and _share(divided.list.len() > 2) >= 0.2
        are_most = len(divided) > 3 and _share(names.str.contains(_NO_DECIMAL_COMMA)) >= 0.5
        if are_long or are_most:
            return True
    later, firsts = divided.list.slice(1).explode(), divided.list.first().unique()
    elsewhere = pl.concat([later, cells.list.last()])  # which includes standing alone
    come_first = _share(later.is_in(cells.list.first().implode()))
    return min(come_first, _share(firsts.is_in(elsewhere.implode()))) >= 0.5


def _share(chosen: pl.Series) -> float:
    return int(chosen.sum()) / max(len(chosen), 1)


def named_as_totals(ids: CodedColumn | None, items: CodedColumn) -> NDArray[np.bool_]:
    """The rows named Total or the like, and those whose id, such as Ann Total, has no other row."""
    named = items.matching(_TOTAL)
    if ids and (has_word := ids.matching(_SUBTOTAL)).any():
        named |= has_word & (ids.matching(_TOTAL) | ids.cells().is_unique().to_numpy())
    return named


def plain_totals(ids: CodedColumn | None, items: CodedColumn) -> NDArray[np.bool_]:
    """The rows such as Total,All, which are totals whatever the other rows hold."""
    totals = items.matching(_EVERYTHING)
    if not (ids and totals.any()):
        return np.zeros_like(totals)
    totals &= ids.matching(f"{_SUBTOTAL}|{_EVERYTHING}")
    # An id that also has ordinary items is a real sequence.
    return totals & ~np.isin(ids.codes, ids.codes[~totals & ~items.is_blank()])


def total_rows(
    ids: CodedColumn | None, items: CodedColumn, amounts: list[CodedColumn]
) -> NDArray[np.bool_]:
    """The rows that are named like a total and whose amount is the sum of other rows."""
    named = named_as_totals(ids, items)
    totals = np.zeros_like(named)
    if not (amounts and named.any()):
        return totals
    owners = ids.cells().cast(pl.String) if ids else pl.repeat("", len(named), eager=True)
    is_total = owners.str.contains(_TOTAL).fill_null(False).to_numpy()
    # Ann Total follows Ann's rows, but Total Fitness is a customer.
    follows = owners.str.contains(pl.lit(owners.shift()), literal=True).fill_null(False).to_numpy()
    named &= items.matching(_TOTAL) | is_total | follows
    for column in amounts:
        adds_up = named & _adds_up(column.cells(), named | plain_totals(ids, items), owners)
        if 2 * adds_up.sum() > named.sum():  # a few may do so by chance
            totals |= adds_up
    return totals


def reject_possible_totals(
    ids: CodedColumn | None,
    items: CodedColumn,
    total_mask: NDArray[np.bool_],
    keep_mask: NDArray[np.bool_] | None,
) -> None:
    """Raise at the first row that is in both masks, since it may be a total or an event."""
    if (mask := total_mask if keep_mask is None else total_mask & keep_mask).any():
        row = int(mask.argmax())
        column = items if items.matching(_TOTAL)[row] else ids or items
        condition = option("where", f"{column.name}!={column.cells([row])[0]}")
        raise column.error_at(
            row,
            "may be a total. To leave it out, add " + condition,
            ". To keep it, add " + option("missing", "") + ".",
        )


def _adds_up(amounts: pl.Series, suspects: NDArray[np.bool_], ids: pl.Series) -> NDArray[np.bool_]:
    """Whether each row's amount is the sum of all others, its sequence's, or those just above."""
    if not amounts.dtype.is_numeric():
        # Any mark before the last one or two digits is the decimal mark.
        text = amounts.cast(pl.String).str.replace(r"[.,](\d\d?|\d{4,})\D*$", "_${1}")
        amounts = text.str.replace_all(r"[^\d_-]", "").str.replace("_", ".")
    rows = pl.DataFrame(
        {"amount": amounts.cast(pl.Float64, strict=False), "id": ids, "is_suspect": suspects}
    ).with_columns(block=pl.col("is_suspect").shift(fill_value=False).cum_sum())
    amount = pl.col("amount")
    others = amount.filter(~pl.col("is_suspect")).sum()
    fits = (
        (amount - total).abs() < _ROUNDING * amount.abs()
        for total in (others, others.over("id"), others.over("block"))
    )
    return rows.select(pl.any_horizontal(fits).fill_null(False)).to_series().to_numpy()


def check_filled_down(column: CodedColumn) -> None:
    """Refuse ids that stand only on the first row of each group, as merged cells leave them."""
    blank = column.is_blank()
    ids = column.cells(~blank)
    if len(ids) > 1 and not blank[0] and ids.n_unique() >= 0.9 * len(ids):
        raise column.error_at(
            0,
            "and the other ids each stand on one row, with blanks beneath. To repeat them "
            "downwards, add "
            + option("fill_down", column.name)
            + ". To leave out the rows with none, "
            "add " + option("where", f"{column.name}!=") + ".",
        )
