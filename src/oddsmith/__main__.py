"""Starts the command line, with settings for the whole process that a library must not change."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress


def console() -> None:
    # A short job would spend a fifth of its time looking for garbage.
    gc.set_threshold(200_000)
    # A fit has threads of its own, and those of BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # One thread imports while another parses. By default the parser would wait 5 ms for the GIL
    # after every call into Arrow.
    sys.setswitchinterval(2e-4)
    for name in "SIGTERM", "SIGHUP":
        # Windows has no SIGHUP, and a signal that nohup ignores must stay ignored.
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    _spare_numpy_tools()
    from oddsmith.cli.main import main

    try:
        main()
    finally:
        _Stopped.has_arrived = True
        gc.freeze()  # The process is ending, so a last collection would only take time.


def _spare_numpy_tools() -> None:
    """Hide the parts of NumPy that no command uses, so that they are not imported.

    SciPy copies every name that NumPy lists, which would import them all.
    """
    import numpy as np

    tools = {"f2py", "testing", "polynomial", "char", "rec", "ctypeslib", "core"}
    listed = [name for name in dir(np) if name not in tools]
    vars(np).update(__dir__=listed.copy, __all__=[name for name in np.__all__ if name not in tools])


class _Stopped(SystemExit):
    """Python drops what is raised within a finaliser. Then the signal is sent again."""

    has_arrived = False

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number

    def __del__(self) -> None:
        if not self.has_arrived:
            again = threading.Timer(0.05, os.kill, (os.getpid(), self.number))
            again.daemon = True
            signal.signal(self.number, _raise_stopped)
            again.start()


def _raise_stopped(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # A closing terminal and its shell each send one.
    if not _Stopped.has_arrived:
        raise _Stopped(number)


def _stop(number: int, _: object) -> None:
    """End the process by raising SystemExit, so that any half-written output is removed."""
    with suppress(OSError):
        os.write(2, f"Error: Stopped by {signal.Signals(number).name}.\n".encode())
    _raise_stopped(number, None)


if __name__ == "__main__":
    console()
