"""The process around the `verimove` command."""

import gc
import io
import os
import signal
import sys

from verimove.cli import main


def _stop(number: int, _: object) -> None:
    """A polite kill, as from a job scheduler, clears up as Ctrl-C does. A second one does not wait."""
    signal.signal(number, signal.SIG_DFL)
    raise KeyboardInterrupt


def run() -> None:
    """Set the process up for one short command, run it, and exit."""
    signal.signal(signal.SIGTERM, _stop)
    if isinstance(sys.stdout.buffer, io.RawIOBase):  # under PYTHONUNBUFFERED, a short write goes unnoticed
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(sys.stdout.buffer), line_buffering=True)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or NumPy's idle threads each spin for 0.06 s
    gc.set_threshold(200_000)  # as it is, collecting during the imports takes a tenth of a short command
    status = main()
    gc.freeze()  # at exit, collecting Numba's objects would take a tenth of a short command's time
    sys.exit(status)


if __name__ == "__main__":
    run()
