"""Getting machine code in bounded time, keeping it on disk, and loading it."""

import contextlib
import hashlib
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from verimove.compiled import cache_folder
from verimove.files import replacing
from verimove.qvm.jit import backend

LOCK = threading.RLock()
OPTIMISING_SECONDS = 12
_HARMLESS_TEXT = 20_000  # characters: about 150 instructions
_DIGEST_BYTES = 32


def _optimised(text: str) -> bytes | None:
    """Some loops keep LLVM's optimiser busy for hours, and only another process can be stopped."""
    if len(text) < _HARMLESS_TEXT:
        return backend.assemble(text)
    command = [sys.executable, "-P", backend.__file__]
    try:
        done = subprocess.run(
            command, input=text.encode(), capture_output=True, check=True, timeout=OPTIMISING_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout


def _file(key: str) -> Path:
    name = hashlib.sha256(repr((key, backend.processor(), llvmlite.__version__)).encode()).hexdigest()
    return cache_folder() / "modules" / name[:32]


def kept(key: str) -> bytes | None:
    """The object file from disk, if it is there and whole."""
    with contextlib.suppress(OSError):
        data = _file(key).read_bytes()
        if data[:_DIGEST_BYTES] == hashlib.sha256(data[_DIGEST_BYTES:]).digest():
            return data[_DIGEST_BYTES:]
    return None


def cached(key: str, write: Callable[[], str]) -> bytes:
    """The object file for the text that `write` gives."""
    if known := kept(key):
        return known
    file = _file(key)
    made = _optimised(text := write())
    if made is None:
        print("verimove: optimising did not finish, so this code will run more slowly", file=sys.stderr)
        return backend.assemble(text, level=0)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as stream:
            stream.write(hashlib.sha256(made).digest() + made)
    return made


def load(*object_files: bytes) -> Any:
    """An execution engine that holds the code for as long as it lives."""
    holder = llvm.parse_assembly("")
    holder.triple = backend.processor()[0]
    loaded = llvm.create_mcjit_compiler(holder, backend.new_target(0))
    for object_file in object_files:
        loaded.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    loaded.finalize_object()
    return loaded
