"""The command line as a whole process, which may change settings that a library must not."""

import gc
import os
import signal
import sys
from contextlib import suppress


def console() -> None:
    # A short job would spend a fifth of its time looking for garbage.
    gc.set_threshold(200_000)
    # A fit has threads of its own, and those of BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A thread that is parsing would otherwise wait 5 ms on an importing one after every call.
    sys.setswitchinterval(2e-4)
    for name in "SIGTERM", "SIGHUP":
        # Windows has no hang-up, and nohup has asked for it to be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    _spare_numpy_tools()
    from oddsmith.cli.main import main

    try:
        main()
    finally:
        gc.freeze()


def _spare_numpy_tools() -> None:
    """SciPy copies every name that NumPy lists, and so imports these, which no command uses."""
    import numpy as np

    tools = {"f2py", "testing", "polynomial", "char", "rec", "ctypeslib", "core"}
    listed = [name for name in dir(np) if name not in tools]
    vars(np).update(__dir__=listed.copy, __all__=[name for name in np.__all__ if name not in tools])


def _stop(number: int, _: object) -> None:
    """End by an exception, which removes any half-written output."""
    signal.signal(number, signal.SIG_IGN)  # A closing terminal and its shell each send one.
    with suppress(OSError):
        os.write(2, f"Error: Stopped by {signal.Signals(number).name}.\n".encode())
    sys.exit(128 + number)


if __name__ == "__main__":
    console()
