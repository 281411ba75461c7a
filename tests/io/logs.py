"""Small random event tables, with awkward names."""

import datetime
from decimal import Decimal

import polars as pl
from hypothesis import strategies as st

NAMES = (
    *("a", "b", "007", "7", "NA", "null", "true", "1.50", "-1", "-2", "é", "日本", "=1+1", "{=A1}"),
    *("x, y", "x;y", '7" disc', '"q"', "two\nlines", "tab\there", "<r>x</r>", "@ITEM=1=z", "a[3]"),
    *("_x0041_", "http://example.com", "\x1b[1m", "#1", "50%41"),
)
_START = datetime.datetime(2024, 3, 1)
_CLOCKS = (
    lambda n: n,
    lambda n: 1_700_000_000_000 + n,
    lambda n: Decimal(n) / 8,
    lambda n: _START + datetime.timedelta(hours=7 * n),
    lambda n: _START + datetime.timedelta(microseconds=n),
)


@st.composite
def logs(draw):
    """A table, and the options that read it."""
    ids = draw(st.sampled_from([("1", "2", "10"), ("NA", "b", "007", "x y")]))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4))
    clock = draw(st.sampled_from(_CLOCKS))
    groups = {one: draw(st.sampled_from([None, *names])) for one in ids}
    rows = st.fixed_dictionaries(
        {
            "sequence": st.sampled_from(ids),
            "time": st.integers(-2, 3).map(clock),
            "item": st.sampled_from(names),
            "quantity": st.integers(-3, 4),
            "price": st.sampled_from(["0", "0.1", "1.125", "1234.5"]),
            "visit": st.integers(1, 2),
            "city": st.sampled_from(names),
        }
    )
    events = draw(st.lists(rows, min_size=1, max_size=12))
    frame = pl.DataFrame([row | {"group": groups[row["sequence"]]} for row in events])
    choices = {"levels": "visit", "attributes": "city", "label": "group", "returns": "keep"}
    options = {key: value for key, value in choices.items() if draw(st.booleans())}
    options["missing"] = ""
    return frame if draw(st.booleans()) else frame.drop("quantity", "price"), options
