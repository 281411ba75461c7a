"""Signal handling. This module loads before any other, so it imports only the standard library."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

# A shell reports a process that a signal ended as this value plus the signal number.
_SIGNAL_STATUS_OFFSET = 128
INTERRUPT_STATUS = _SIGNAL_STATUS_OFFSET + signal.SIGINT
_TERMINATION_SIGNALS = [
    signal.Signals[name]
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    if hasattr(signal, name)
]


class InterruptHandler:
    """The command's SIGINT handler.

    While a command runs, it raises `KeyboardInterrupt`. During start-up and shutdown it exits at
    once: there is nothing to clean up, and Click and import hooks would replace or discard that.
    It is installed only once, because Polars chains its own handler to it on import.
    """

    def __init__(self) -> None:
        self.exits_immediately = True
        self.was_called = False

    def install(self) -> None:
        # A background job inherits SIG_IGN, which must stay.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self)

    def __call__(self, *_: object) -> NoReturn:
        self.was_called = True
        if not self.exits_immediately:
            raise KeyboardInterrupt
        with suppress(OSError):
            os.write(2, b"Interrupted.\n")
        os._exit(INTERRUPT_STATUS)


interrupt_handler = InterruptHandler()


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """On SIGTERM or a similar signal, run the block's cleanup code and then die of that signal.

    Signals that the application handles or ignores are left alone. Python runs handlers only in
    the main thread, so this has no effect in any other.
    """
    received_signals: list[int] = []

    def raise_exit(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        if len(received_signals) == 1:  # a second signal must not abort the cleanup
            raise SystemExit(_SIGNAL_STATUS_OFFSET + signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    default_signals = [
        signal_number
        for signal_number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(signal_number) == signal.SIG_DFL
    ]
    try:
        for signal_number in default_signals:
            signal.signal(signal_number, raise_exit)
        yield
    finally:
        for signal_number in default_signals:
            signal.signal(signal_number, signal.SIG_DFL)
        if received_signals:
            signal.raise_signal(received_signals[0])
