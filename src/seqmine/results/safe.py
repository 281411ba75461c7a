"""Keep the user's text from acting as a control code or a formula."""

import re

import polars as pl

from seqmine.io.escaping import CONTROL as CONTROL
from seqmine.io.escaping import FORMULA_PATTERN, NEGATIVE_NUMBER_PATTERN

_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}


def visible(text: str) -> str:
    """The text with its control codes spelled out, as JSON spells them."""
    return re.sub(CONTROL, lambda code: _SHORT_ESCAPES.get(code[0], rf"\u{ord(code[0]):04x}"), text)


def visible_texts(texts: pl.Series) -> pl.Series:
    unsafe = texts.filter(texts.str.contains(CONTROL)).unique()
    return texts.replace(unsafe, [visible(text) for text in unsafe]) if len(unsafe) else texts


def visible_frame(frame: pl.DataFrame) -> pl.DataFrame:
    texts = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    return frame.with_columns(map(visible_texts, texts)).rename(visible)


def inert_texts(texts: pl.Series) -> pl.Series:
    """Text for CSV cells. An apostrophe goes before any that a spreadsheet would evaluate."""
    if not texts.str.contains(f"{CONTROL}|{FORMULA_PATTERN}").any():
        return texts
    texts = visible_texts(texts)
    formulas = texts.str.contains(FORMULA_PATTERN) & ~texts.str.contains(NEGATIVE_NUMBER_PATTERN)
    return ("'" + texts).zip_with(formulas, texts).alias(texts.name)
