"""The process around the `verimove` command."""

import gc
import signal
import sys

from verimove.cli import main


def _stop(number: int, _: object) -> None:
    """A polite kill, as from a job scheduler, clears up as Ctrl-C does. A second one does not wait."""
    signal.signal(number, signal.SIG_DFL)
    raise KeyboardInterrupt


def run() -> None:
    signal.signal(signal.SIGTERM, _stop)
    status = main()
    gc.freeze()  # at exit, collecting Numba's objects would take a tenth of a short command's time
    sys.exit(status)


if __name__ == "__main__":
    run()
