"""Writing when the disk is full, nobody is reading, or the file is needed."""

import os
import pickle

import polars as pl
import pytest
import xlsxwriter

import seqmine
from seqmine.results.writers import RESULT_FORMATS, write_frames, write_stream
from tests.command import run
from tests.disk import full_disk
from tests.locations import EXAMPLES
from tests.messages import refused
from tests.results.made import made


@pytest.fixture(scope="module")
def found():
    return made([f"item {number}" for number in range(3000)])


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_a_full_disk_leaves_the_old_file(found, tmp_path, format):
    path = tmp_path / f"found.{format}"
    writes = [found.write]
    if format != "spmf":
        writes.append(lambda path: write_frames({"rows": found.to_polars(text=True)}, path))
    for write in writes:
        write(path)
        path.write_text("old")
        with refused(r"Cannot write .*too large"), full_disk():
            write(path)
        assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("format", ["csv", "jsonl", "spmf"])
def test_a_closed_pipe_raises_the_usual_error(found, format):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
        write_stream(found, pipe, format)


@pytest.mark.parametrize("name", ["log.xlsx", "profits.csv"])
def test_python_never_writes_over_a_file_that_was_read(in_empty_folder, tmp_path, name):
    with xlsxwriter.Workbook("log.xlsx") as book:
        pl.DataFrame({"sequence": [1, 2], "item": "a"}).write_excel(book, "events")
        book.add_worksheet("notes")
    (tmp_path / "profits.csv").write_text("item,profit\na,2\n")
    before, data = (tmp_path / name).read_bytes(), seqmine.read("log.xlsx", profits="profits.csv")
    for write in (
        seqmine.frequent(data).write,
        seqmine.explain(data, "a").write,
        lambda path: seqmine.convert(data, path),
    ):
        with refused("it is an input"):
            write(name)
    assert (tmp_path / name).read_bytes() == before


def test_two_new_outputs_cannot_be_one_file(in_empty_folder, tmp_path):
    ended = run("periodic", EXAMPLES / "mhupfps.csv", "-o", "new.csv", "--who", "./new.csv")
    assert (ended.status, "same file" in ended.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("stop", [seqmine.SearchStopped, seqmine.SearchInterrupted])
def test_a_stop_carries_its_rows_to_another_process(stop):
    copy = pickle.loads(pickle.dumps(stop("Why.", made(["a"]))))
    assert (type(copy), str(copy), copy.partial[0]["pattern"]) == (stop, "Why.", [["a"]])
