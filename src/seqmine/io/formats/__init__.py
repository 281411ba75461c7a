"""One reader for each format, and the choice between them.

A reader is a module whose `parts(file)` gives tables. It is imported only when a file needs it.
"""

import re
import unicodedata
from collections.abc import Iterator
from importlib import import_module

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import InputFormat
from seqmine.io.files import InputFile
from seqmine.io.formats.comments import reject_possible_comments
from seqmine.io.paths import suffix_of
from seqmine.io.table import RawTable, SequenceFile

_READERS = {"csv": "delimited", "tsv": "delimited", "parquet": "typed", "jsonl": "json_lines"}
_READERS |= dict.fromkeys(("tokens", "baskets", "cspade"), "item_lines")
_SUFFIXES: dict[str, InputFormat] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".spmf": "spmf",
    ".xes": "xes",
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}
# SPMF's declarations, or any comments and then a line of numbers that reaches a -1, -2 or -3.
_SPMF_START = (
    rb"(?:\xef\xbb\xbf)?(?:@ITEM=|@CONVERTED_FROM_TEXT\s+@"
    rb"|(?:[#%@].*\n|\s)*+(?:[<\d][^\s,;|]* +)+-[123]\s)"
)
_SIGNATURES: dict[bytes, InputFormat] = {
    rb"PAR1\x15": "parquet",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "excel",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|log[\s>])": "xes",
}
_EXPORT = "Export the events from it as CSV or Parquet."
_FOREIGN = {
    rb"SQLite format 3\0": f"an SQLite database. {_EXPORT}",
    rb"(?s).{8}DUCK.\0": f"a DuckDB database. {_EXPORT}",
    rb"\0\x01\0\0Standard (Jet|ACE)": f"an Access database. {_EXPORT}",
    rb"PGDMP|-- (PostgreSQL|MySQL|MariaDB) .*dump|PRAGMA \w+=": f"a database's dump. {_EXPORT}",
    rb"ARROW1\0|Obj\x01|ORC[\0-\x08]": f"an Arrow, Avro or ORC file. {_EXPORT}",
    rb"(?i)%PDF-|\s*<(!doctype html|html|table)": f"a PDF file or a web page. {_EXPORT}",
    rb"BZh.1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar *\0": (
        "packed, and not by gzip alone. Unpack it first."
    ),
}


def parts_of(file: InputFile) -> Iterator[RawTable | SequenceFile]:
    kind = _format_of(file)
    if kind != "excel" and file.options.get("sheet") is not None:
        raise SeqmineError(option("sheet"), f" is for workbooks, and {file.name} is not one.")
    if kind == "spmf" or (kind == "tokens" and not file.options.get("separator")):
        yield from _sequence_parts(file, is_spmf=kind == "spmf")
    else:
        file.options = file.options | {"input_format": kind}
        yield from import_module(f"{__name__}.{_READERS.get(kind, kind)}").parts(file)


def _format_of(file: InputFile) -> InputFormat:
    """By the option, the first bytes, the file's name or the first lines, in that order."""
    if not (start := file.stream.peek(512)):
        raise SeqmineError(f"{file.name} is empty.")
    stated = file.options.get("input_format")
    named = _SUFFIXES.get(suffix_of(file.name)) or ("csv" if file.reading.is_side_file else None)
    if (stated or named or "spmf") == "spmf" and re.match(_SPMF_START, start):
        return "spmf"
    for signature, kind in _FOREIGN.items():
        if stated != "tokens" and re.match(signature, start):
            raise SeqmineError(f"{file.name} is {kind}")
    signed = (kind for signature, kind in _SIGNATURES.items() if re.match(signature, start))
    if known := stated or next(signed, None) or named:
        return known
    from seqmine.io.formats.detection import text_format

    return text_format(file)


def _sequence_parts(file: InputFile, is_spmf: bool) -> Iterator[SequenceFile]:
    file.sample(bool)  # refuses an empty file, and drops a byte-order mark
    for line, text in file.numbered_blocks():
        if not is_spmf:
            reject_possible_comments(file, text, line)
            text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
        yield SequenceFile(file.name, text.encode(), is_spmf, line)
