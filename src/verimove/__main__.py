"""The process around the `verimove` command."""

import gc
import sys

from verimove.cli import main


def run() -> None:
    status = main()
    gc.freeze()  # at exit, collecting Numba's objects would take a tenth of a short command's time
    sys.exit(status)


if __name__ == "__main__":
    run()
