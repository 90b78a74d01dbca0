"""The command line as a whole process, which may change settings that a library must not."""

import gc
import os
import signal
import sys


def console() -> None:
    # A short job would spend a fifth of its time looking for garbage.
    gc.set_threshold(200_000)
    # A fit has threads of its own, and those of BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A thread that is parsing would otherwise wait 5 ms on an importing one after every call.
    sys.setswitchinterval(2e-4)
    # Ending by an exception removes any half-written output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    from oddsmith.cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    console()
