"""Input that could fill the memory or stall is read or refused, under a cap on both."""

import gzip
import json
import subprocess
import sys

import pytest

from seqmine.io import files
from seqmine.io.formats.records import DEEPEST
from seqmine.io.loading import file_parts
from tests.io.plain import read_text, steps
from tests.messages import refused

# The limit on CPU time does not depend on how busy the machine is.
CAPPED = """
import resource, sys, seqmine
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        print(len(seqmine.read(path)))
    except seqmine.SeqmineError as error:
        print(error)
"""


def bomb(start, filler):
    """A few megabytes that unpack to 8 GB."""
    return gzip.compress(start) + gzip.compress(filler * (2**23 // len(filler))) * 2**10


def events(extra):
    rows = ({"sequence": number, "item": "a", **extra(number)} for number in range(20_000))
    return "\n".join(map(json.dumps, rows)).encode()


def nested(depth):
    return f'{{"sequence":1,"item":"a","x":{"[" * (depth - 1)}{"]" * (depth - 1)}}}'


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore these caps")
def test_under_a_cap_on_memory_and_time(tmp_path):
    cases = {
        "own-keys.jsonl": (events(lambda number: {"more": {f"key{number}": 1}}), "20000"),
        "own-columns.jsonl": (events(lambda number: {f"key{number}": 1}), "20000"),
        "deep.jsonl": (nested(1000).encode(), "nested too deeply"),
        "deeper.json": (b"[" * 100_000, "nested too deeply"),
        "rows.csv.gz": (bomb(b"sequence,item\n", b"1,a\n"), "too "),
        "line.csv.gz": (bomb(b"sequence,item\n", b"a"), "too large"),
        "blank.txt.gz": (bomb(b"", b"\n"), "too "),
        "tokens.txt.gz": (bomb(b"", b"a b\n"), "too "),
        "rows.jsonl.gz": (bomb(b"", b'{"sequence":1,"item":"a"}\n'), "unpack it first"),
        "array.json.gz": (bomb(b"[", b'{"a":1},'), "too large"),
        "log.parquet.gz": (bomb(b"PAR1\x15", b"\0"), "too large"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", CAPPED, *cases]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    for line, (name, (_, expected)) in zip(ended.stdout.splitlines(), cases.items(), strict=True):
        assert expected in line and "ran out" not in line, name


def test_the_limit_on_nesting(tmp_path):
    assert steps(read_text(tmp_path, nested(DEEPEST), "log.jsonl")) == ["a"]
    with refused(f"is nested too deeply: the limit is {DEEPEST}"):
        read_text(tmp_path, nested(DEEPEST + 1), "log.jsonl")


def test_a_stream_holds_no_endless_line(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 1 << 20)
    (tmp_path / "log.csv.gz").write_bytes(bomb(b"sequence,item\n", b"a"))
    with refused("a line of more than 1 MB"):
        list(file_parts(tmp_path / "log.csv.gz", {}))
