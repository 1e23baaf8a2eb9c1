"""On Linux: python -m tests.fuzzing FOLDER [READER ...] [--minutes 10]

FOLDER gets the first files of each kind of find, and each reader's tally, from which a later run goes on.
"""

import argparse
import faulthandler
import json
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np

HANG_SECONDS, MEMORY = 10, 4 << 30
TALLY = np.dtype([("seconds", float), ("cases", int), ("loaded", int), ("finds", int), ("began", bool)])


def tally_in(folder):
    path = folder / "tally"
    return np.memmap(path, TALLY, "r+" if path.exists() else "w+", shape=())


def keep(folder, kind, story):
    """Counts a find in the latest case, and keeps the first hundred of its kind."""
    tally = tally_in(folder)
    tally["finds"] += 1
    (place := folder / "finds" / kind).mkdir(parents=True, exist_ok=True)
    if len(list(place.iterdir())) < 200:
        case = max(folder.glob("case.*"), key=lambda path: path.stat().st_mtime_ns)
        shutil.copy(case, place / f"{tally['cases']}{case.suffix}")
        (place / f"{tally['cases']}.txt").write_text(story)


def work(name, folder, seconds):
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(folder.parent / "cache"))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    from numba.core import event

    from tests.fuzzing import guard

    guard.install()
    from tests.fuzzing.readers import READERS
    from verimove.qvm.jit.native import slowness

    class Compiling(event.Listener):
        """Stops the watch for hangs."""

        def on_start(self, _):
            signal.setitimer(signal.ITIMER_PROF, 0)

        def on_end(self, _):
            compiled.append(True)

    compiled = []
    event.register("numba:compile", Compiling())
    reader, tally = READERS[name](folder), tally_in(folder)
    faulthandler.enable(stack := (folder / "stack").open("w"))
    faulthandler.register(signal.SIGPROF, stack, chain=True)
    while tally["seconds"] < seconds:
        tally["cases"] += 1
        number, start = int(tally["cases"]), time.process_time()
        path = reader.damaged(number)
        guard.choose_side(number % 4 > 0)
        tally["began"] = True
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS * slowness())
        try:
            tally["loaded"] += reader.attempt(path, number)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [
                each
                for each in frames
                if "site-packages" not in each.filename and "/lib/" not in each.filename
            ][-1]
            keep(
                folder,
                f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}",
                traceback.format_exc(),
            )
        signal.setitimer(signal.ITIMER_PROF, 0)
        tally["began"] = False
        tally["seconds"] += 0 if compiled else time.process_time() - start
        compiled.clear()


def fuzz(name, folder, seconds):
    """A worker that crashes or hangs is replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    tally = tally_in(folder)
    while tally["seconds"] < seconds:
        tally["began"] = False
        worker = multiprocessing.get_context("fork").Process(target=work, args=(name, folder, seconds))
        worker.start()
        worker.join()
        if worker.exitcode and not tally["began"]:
            sys.exit(f"the fuzzer of {name} itself failed")
        if worker.exitcode:
            keep(folder, signal.Signals(-worker.exitcode).name, (folder / "stack").read_text())
    return {key: tally[key].item() for key in TALLY.names[:-1]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("readers", nargs="+", help="of READERS in readers.py")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU in each reader's cases")
    given = parser.parse_args()
    tallies = {name: fuzz(name, given.folder.resolve() / name, 60 * given.minutes) for name in given.readers}
    print(json.dumps(tallies))
    sys.exit(any(each["finds"] for each in tallies.values()))
