"""A file as people save it reads like the clean one."""

import datetime
import gzip
import io
import json
import sys
import unicodedata

import openpyxl
import pandas as pd
import polars as pl
import pytest

import seqmine
from tests.io.plain import contents, read_text, steps
from tests.messages import refused

CLEAN = """sequence,time,item,quantity,price
17,2024-03-01 09:15:00,Café crème,2,3.50
17,2024-03-14 17:40:00,007,1200,1234.75
18,2024-02-27 12:00:00,NA,3,0.99
"""
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [line.split(",") for line in CLEAN.splitlines()]
TYPES = {"item": pl.String, "time": pl.Datetime}
FRAME = pl.read_csv(CLEAN.encode(), schema_overrides=TYPES)
EXPECTED = [
    ("18", [(1, 1709035200, "NA", pytest.approx(2.97))], {}),
    ("17", [(1, 1709284500, "Café crème", 7), (1, 1710438000, "007", 1481700)], {}),
]
TEXTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped by points": CLEAN.replace(",", ";").replace(".", ",").replace(";12", ";1.2"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Sales, March\nExported today\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "repeated header": CLEAN.replace("\n18", f"\n{HEADER}\n18"),
    "total row": CLEAN + "Total,,,1205,\n",
    "letter case": HEADER.upper() + "\n" + BODY,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "spaced quotes": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "spare separators": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "inch marks": HEADER + ",size\n" + BODY.replace("\n", ',7" wide\n'),
    "odd column names": HEADER + ",*,^a$\n" + BODY,
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace("Café ", "Café\u00a0"),
    "float ids": CLEAN.replace("\n17,", "\n17.0,").replace("\n18,", "\n18.0,"),
    "json lines": FRAME.write_ndjson(),
    "json with nan": FRAME.write_ndjson().replace("}", ',"note":NaN}'),
    "json array": json.dumps(json.loads(FRAME.write_json()), indent=2),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text(tmp_path, form):
    assert contents(read_text(tmp_path, TEXTS[form], "events.txt")) == EXPECTED


def test_gzip_and_standard_input(tmp_path, monkeypatch):
    packed = gzip.compress(CLEAN.encode())
    assert contents(read_text(tmp_path, packed, "events.CSV.GZ")) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert contents(seqmine.read("-")) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(tmp_path, encoding):
    with refused(f"--encoding {encoding}"):
        read_text(tmp_path, CLEAN.encode(encoding))
    assert contents(read_text(tmp_path, CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


TABLES = {
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "arrow": FRAME.to_arrow,
    "pandas": FRAME.to_pandas,
    "pandas index": lambda: FRAME.to_pandas().set_index(["sequence", "time"]),
    "pandas categories": lambda: FRAME.to_pandas().astype({"item": "category"}),
    "float ids": lambda: FRAME.cast({"sequence": pl.Float64, "price": pl.Float32}),
    "decimals": lambda: FRAME.cast({"price": pl.Decimal(10, 2), "sequence": pl.UInt8}),
    "enum": lambda: FRAME.cast({"item": pl.Enum(["unused", "NA", "Café crème", "007"])}),
    "zoned": lambda: FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")),
}


@pytest.mark.parametrize("form", TABLES)
def test_dataframe(form):
    data = seqmine.read(TABLES[form]())
    assert contents(data) == EXPECTED
    assert data.item_names.to_list() == ["007", "Café crème", "NA"]


def test_typed_items_become_text():
    mixed = pd.DataFrame({"sequence": 1, "item": ["85123A", 71053, 17850.0, None]})
    assert steps(seqmine.read(mixed)) == ["85123A 71053 17850"]
    floats = pl.DataFrame({"sequence": 1, "item": [17850.0, 1.5, 1e16, float("nan")]})
    assert steps(seqmine.read(floats)) == ["17850 1.5 10000000000000000"]
    blanks = pl.DataFrame(
        {"sequence": 1, "item": pl.Series([" ", "a", None], dtype=pl.Categorical)}
    )
    assert steps(seqmine.read(blanks)) == ["a"]


def test_parquet_is_known_by_its_content(tmp_path):
    FRAME.write_parquet(tmp_path / "events[1].data")
    assert contents(seqmine.read(tmp_path / "events[1].data")) == EXPECTED


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "events.xlsx")
    return folder / "events.xlsx"


def test_a_workbook_with_a_title_a_margin_and_notes(tmp_path):
    rows = [[], [None, "Sales", datetime.date(2024, 4, 1)], []]
    rows += [[None, *row] for row in [FRAME.columns, *FRAME.rows()]]
    assert contents(seqmine.read(workbook(tmp_path, Notes=[["Hi"]], Data=rows))) == EXPECTED


def test_several_likely_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, Old=ROWS[:2], New=ROWS)
    with refused(r"'Old', 'New'.*--sheet"):
        seqmine.read(path)
    assert contents(seqmine.read(path, sheet="new")) == EXPECTED
    assert len(seqmine.read(path, sheet=1)) == 1
    with refused("no sheet 'Third'"):
        seqmine.read(path, sheet="Third")


def test_an_error_cell_is_not_taken_for_a_blank(tmp_path):
    rows = [[], *([None, *row] for row in [*ROWS, [*ROWS[1][:-1], "#DIV/0!"]])]
    with refused("row 6, column 'price': '#DIV/0!' is not a number"):
        seqmine.read(workbook(tmp_path, Notes=[["#N/A"]], Data=rows))
