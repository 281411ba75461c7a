"""Errors and notes as the command words them, for tests that call Python."""

import re
from contextlib import contextmanager

import pytest

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import with_flags


@contextmanager
def refused(pattern):
    with pytest.raises(SeqmineError) as caught:
        yield caught
    assert re.search(pattern, with_flags(caught.value.message)), caught.value


def notes_of(result):
    return [with_flags(note) for note in result.stats.notes]
