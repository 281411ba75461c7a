"""The command, which dies at its Nth step of writing: dying.py N ARGUMENTS..."""

import itertools
import os
import signal
import sys

from seqmine.cli import main
from seqmine.stream.state import Checkpoint


def die_at(step, die, setattr=setattr):
    """A step is the moment before or after a checkpoint, or before a file is synced."""
    steps, save = itertools.count(1), Checkpoint.save

    def count(*_):
        if next(steps) == step:
            die()

    setattr(os, "fsync", count)
    setattr(Checkpoint, "save", lambda *arguments: (count(), save(*arguments), count()))


if __name__ == "__main__":
    die_at(int(sys.argv.pop(1)), lambda: os.kill(os.getpid(), signal.SIGKILL))
    main()
