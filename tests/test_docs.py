"""The examples in the README and the docs, run as they are shown.

A page runs from top to bottom in a copy of tests/examples. The lines under a `$ seqmine` command
must appear in its output in order, up to spacing, and `...` stands for any text.
"""

import re
import shutil

import pytest

from scripts.write_reference import PAGE, reference
from tests.command import run_line
from tests.locations import DATA, EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_FILES = (
    "online_retail.csv.gz",
    "sepsis.csv",
    "promoters.csv.gz",
    "mushrooms.csv.gz",
    "a2a.csv.gz",
    "bgl_2k.csv.gz",
)


def blocks(page):
    return re.findall(
        r"^```(python|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


def check_command(example):
    command, *shown = example.replace("\\\n", " ").splitlines()
    ended = run_line(command)
    assert ended.status == 0 or re.search("Error:|Partial result", example), ended.err
    rest = " ".join(ended.both.split())
    for part in (part for line in shown for part in line.split("...")):
        part = " ".join(part.split())
        assert part in rest, f"{command}\nlacks: {part}\n{ended.both}"
        rest = rest[rest.index(part) + len(part) :]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    for name in (name for name in PUBLIC_FILES if any(name in code for _, code in blocks(page))):
        if not DATA.is_dir():
            pytest.skip(f"{name} is not here")
        shutil.copy(DATA / "events" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for example in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
                check_command(example)


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "python -m scripts.write_reference"


def test_the_map_of_the_papers_names_real_code():
    places = re.findall(
        r"`([\w/]+\.py)`: ((?:`\w+`(?:, )?)+)", (ROOT / "docs/papers.md").read_text()
    )
    assert places
    for file, names in places:
        source = (ROOT / ("tests" if "test_" in file else "src/seqmine") / file).read_text()
        for name in re.findall(r"\w+", names):
            assert re.search(rf"^(def |class )?{name}\b", source, re.MULTILINE), (file, name)
