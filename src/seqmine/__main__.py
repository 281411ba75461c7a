"""`python -m seqmine`."""

from seqmine.cli import program

program()
