"""Turning LLVM IR into machine code in bounded time, caching that on disk, and loading it."""

import functools
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from verimove.io import cache
from verimove.lowlevel import backend

LOCK = threading.RLock()
OPTIMISING_SECONDS = 12  # of CPU, times `slowness`
_USUAL_SECONDS = 0.025  # of the sum in `slowness`
_HARMLESS_TEXT = 20_000  # characters (about 150 instructions) that are safe to optimise in this process


@functools.cache
def slowness() -> float:
    """How many times slower than usual this processor is, and at least 1. An emulated one is far slower."""
    start = time.thread_time()
    sum(range(2_000_000))
    return max((time.thread_time() - start) / _USUAL_SECONDS, 1)


def _optimised(text: str) -> bytes | None:
    """The optimised object file, or None if that takes too long.

    Some loops keep LLVM's optimiser busy for hours, and only another process can be stopped.
    """
    if len(text) < _HARMLESS_TEXT:
        return backend.assemble(text)
    command = [sys.executable, "-P", backend.__file__, str(OPTIMISING_SECONDS * slowness())]
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout


def _on_this_machine(key: str) -> object:
    return key, backend.processor(), llvmlite.__version__


def read_cache(key: str) -> bytes | None:
    """The cached object file, if it is there and undamaged."""
    return cache.read("modules", _on_this_machine(key))


def object_code(key: str, write: Callable[[], str]) -> bytes:
    """The object file for the IR that `write` returns. `write` is not called if the cache has `key`."""
    if known := read_cache(key):
        return known
    text = write()
    made = _optimised(text)
    if made is None:
        print("verimove: optimising did not finish, so this code will run more slowly", file=sys.stderr)
        return backend.assemble(text, level=0)
    cache.write("modules", _on_this_machine(key), made)
    return made


def load(*object_files: bytes) -> Any:
    """Link the object files. The result holds their code in memory for as long as it lives."""
    holder = llvm.parse_assembly("")
    holder.triple = backend.processor()[0]
    loaded = llvm.create_mcjit_compiler(holder, backend.new_target(0))
    for object_file in object_files:
        loaded.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    loaded.finalize_object()
    return loaded
