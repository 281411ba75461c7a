"""Fuzz the sequence-file reader: it may raise only SeqmineError, and must stay inside its arrays.

Whatever it accepts must come back the same after being written as SPMF.
Not part of the test suite. After `pip install atheris`, run:

    NUMBA_BOUNDSCHECK=1 python -m tests.fuzz.fuzz_spmf -max_total_time=90
"""

import io
import sys

import atheris

with atheris.instrument_imports(
    include=["seqmine.io"], exclude=["seqmine.io.formats.spmf_scanner"]
):
    from seqmine.core.errors import SeqmineError
    from seqmine.io.formats.spmf import read_sequence_file
    from seqmine.io.formats.spmf_writer import write_spmf
    from seqmine.io.table import SequenceFile
    from tests.io.plain import contents

# Compiled code gives the fuzzer no coverage to follow, so high bytes stand for pieces of syntax.
PIECES = (
    *(" -1 ", " -2\n", " -3 ", " -1 -2\n", " -2 SUtility:9\n", " 1 ", " 2 ", " 10 ", " * ", "é"),
    *(" 1[2] ", " 2[-0.5] ", "[9e17]", "[", "]", " <1> ", " <2.5> ", "<", ">", "\n# ", "\n"),
    *("\n@ITEM=1=", "\n@ITEM=2=", "\n@VALUE=1=", "\n@ATTRIBUTE=1=", "\n@SEQUENCE=1="),
    *("\n@ITEMENCODED=1=%20", "\n@MICROSECONDS=0=x\n", "a-rather-long-word", "\u3000"),
)


def parse(raw):
    text = "".join(PIECES[byte % len(PIECES)] if byte > 127 else chr(byte) for byte in raw[1:])
    content = text.replace("\r", "\n").encode()
    try:
        data = read_sequence_file(SequenceFile("fuzz", content, raw[:1] != b"t"))
    except SeqmineError:
        return
    assert set(data.items.tolist()) == set(range(len(data.item_names)))
    written = io.BytesIO()
    write_spmf(data, written)
    assert contents(read_sequence_file(SequenceFile("", written.getvalue(), True))) == contents(
        data
    )


if __name__ == "__main__":
    atheris.Setup(sys.argv, parse)
    atheris.Fuzz()
