"""A forked child works, or says at once what to do."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, seqmine
LOG = [["a", "b"]] * 3

def attempt(call, given=None):
    try:
        return str(len(eval(call)))
    except seqmine.SeqmineError as error:
        return "spawn" if "spawn" in str(error) else str(error)

def in_child(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(attempt, arguments).get(25))

seqmine.read
in_child("seqmine.read(LOG)")
data = seqmine.read(LOG)
found = seqmine.frequent(data, min_support=1)
in_child("seqmine.frequent(LOG)")
in_child("found.to_polars()")
in_child("seqmine.frequent(given[:2])", data)
in_child("given.filter(length=1)", found)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_forked_child_never_hangs():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["3", *["spawn"] * 4], done.stderr
