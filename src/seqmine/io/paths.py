"""Which files a source names: one path, a pattern, a folder of Parquet parts, or a list."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from seqmine.core.errors import SeqmineError
from seqmine.core.shell import quote_argument

FilePath: TypeAlias = str | os.PathLike[str]

# Table formats whose data files keep deleted rows: a glob that marks the table's root directory,
# and the format's name and a reader that applies the deletions.
_MANAGED_TABLES = {
    "_delta_log": ("a Delta table", "polars.scan_delta"),
    "metadata/*.metadata.json*": ("an Iceberg table", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi table", "a Hudi reader"),
}
# A name that goes on after .parquet, and not with a compression suffix: part-0.parquet.bak.
_PARQUET_COPY = re.compile(r"(?i)\.parq(?:uet)?(?!uet|$|\.(?:gz|gzip|snappy|zstd?)$)")


def expand_home(path: FilePath) -> Path:
    """Expand a leading `~` or `~user` if that home directory exists, and otherwise keep it.

    `Path.expanduser` raises if there is no home directory, and for a name such as `~old.csv`.
    """
    first_part, *other_parts = Path(path).parts or ("",)
    home_directory = os.path.expanduser(first_part)  # noqa: PTH111
    if home_directory != first_part and os.path.isdir(home_directory):  # noqa: PTH112
        return Path(home_directory, *other_parts)
    return Path(path)


def name_of(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def suffix_of(path: FilePath) -> str:
    """The suffix that names the format, in lower case and before any .gz."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def paths_of(source: Any) -> list[FilePath]:
    """The files in the order of reading. There are none if the source is data in memory."""
    if isinstance(source, str | os.PathLike):
        return _expanded(source)
    if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
        return [path for one in source for path in _expanded(one)]
    return []


def _is_path(value: Any) -> bool:
    # A list of bare words is more likely one sequence that lacks its outer brackets.
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and bool(re.search(r"[./\\*]|^-$", value) or os.path.lexists(value))
    )


def _expanded(path: FilePath) -> list[FilePath]:
    full = os.path.expanduser(path)  # noqa: PTH111
    if path != "-" and full and os.path.isdir(full):  # noqa: PTH112
        return _parts_in(Path(full))
    if os.path.lexists(full):
        return [path]
    matches = sorted(glob.glob(full, recursive=True), key=_numerically)  # noqa: PTH207
    return [one for match in matches for one in _expanded(match)] or [path]


def reject_managed_table(name: str, path: Path) -> None:
    """Raise if `path`, shown as `name`, is at or below the root of a table such as Delta's."""
    path = path.resolve()
    for directory in (path, *path.parents):
        for marker, (table_format, reader) in _MANAGED_TABLES.items():
            if glob.glob(marker, root_dir=directory):  # noqa: PTH207
                raise SeqmineError(
                    f"Cannot read {name}: {directory} is {table_format}, whose files also hold "
                    f"deleted rows. Export it, or in Python, load it with {reader} and read that."
                )


def is_parquet_file(path: Path) -> bool:
    """Whether the suffix or else the first four bytes say so."""
    if suffix_of(path) == ".parquet":
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _parts_in(folder: Path) -> list[FilePath]:
    reject_managed_table(str(folder), folder)
    try:
        parts = list(filter(is_parquet_file, _list_data_files(folder)))
    except OSError as error:
        raise SeqmineError(f"Cannot read {error.filename}: {error.strerror}.") from error
    for part in (part for part in parts if _PARQUET_COPY.search(part.name)):
        raise SeqmineError(
            f"{part} may be a part of the log or a copy of one. Rename or move it, or give a "
            f"pattern such as {quote_argument(str(folder / '**' / '*.parquet'))}."
        )
    if not parts:
        raise SeqmineError(
            f"Cannot read {folder}: it is a folder with no Parquet files. For other files, give "
            f"a pattern such as {quote_argument(str(folder / '*.csv'))}."
        )
    return sorted(parts, key=_numerically)


def _list_data_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files at every depth, following symbolic links except back to `ancestors`."""
    ancestors = (*ancestors, directory.resolve())
    for path in directory.iterdir():
        # Spark and Hive start their metadata with _ or a dot. _day=1 is a partition.
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in ancestors:
            yield from _list_data_files(path, ancestors)


def _numerically(path: FilePath) -> list[str | int]:
    """A key that puts part-2 before part-10."""
    pieces = re.split(r"(\d+)", os.fspath(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
