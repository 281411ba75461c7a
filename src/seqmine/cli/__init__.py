"""The `seqmine` command. It adds only parsing and printing, and loads only the command chosen."""

import atexit
import gc
import os
import sys

from seqmine.core.signals import INTERRUPT_STATUS, interrupt_handler

__all__ = ["main", "program"]


def main() -> None:
    """Run the command in `sys.argv`, and raise `SystemExit` with its status."""
    # These load here so that `program` installs its SIGINT handler first.
    from seqmine.cli.app import App
    from seqmine.cli.status import exit_status
    from seqmine.cli.terminal import configure_standard_streams
    from seqmine.core.shell import decode_arguments

    configure_standard_streams()
    with exit_status():
        # On Windows, Click would expand wildcards and variables in every argument, even if quoted.
        App()(decode_arguments(sys.argv[1:]), prog_name="seqmine", windows_expand_args=False)


def program() -> None:
    """`main`, as the only job of its process. Python's upkeep would take a tenth of a small run."""
    interrupt_handler.install()
    status = 1

    # Exit handlers run last to first, so this skips only the freeing of each module and object.
    @atexit.register
    def leave() -> None:
        sys.stdout.flush()
        os._exit(status)

    # Loading and compiling make many lasting objects, which the collector would scan in vain.
    gc.set_threshold(200_000)
    # Nothing here multiplies matrices, and NumPy's threads for that would spin as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main()
    except SystemExit as ended:
        status = int(ended.code or 0)
        raise
    except BaseException:
        # A library may replace the KeyboardInterrupt, as C extensions do while they are imported.
        if not interrupt_handler.was_called:
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        sys.exit(status := INTERRUPT_STATUS)
    finally:
        interrupt_handler.exits_immediately = True
