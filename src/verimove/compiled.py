"""The one way that a Python function becomes machine code.

`kernel`, `inline` and `apart` mark functions that only compiled code calls. `entry` marks one that Python
calls: it is compiled on first use and kept on disk. There is no fast-math anywhere.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
import platformdirs
from numba.core import event

import verimove.lowlevel.pointers  # noqa: F401  (teaches Numba to use structs)
from verimove.lowlevel.primitives import numba_type
from verimove.lowlevel.subroutines import subroutine

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

_loading = threading.Lock()


def kernel(function: F) -> F:
    subroutine(function, forceinline=None)
    return function


def inline(function: F) -> F:
    """A kernel that is always merged into its caller, where constant arguments specialise it."""
    subroutine(function, forceinline=True)
    return function


def apart(function: F) -> F:
    """A kernel that is never merged into its caller, whose other paths then need not save its registers."""
    subroutine(function, forceinline=False)
    return function


@functools.cache
def cache_folder() -> Path:
    """Numba's own cache misses edits in other modules, so each state of the source has its own folder."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("verimove", appauthor=False)
    return Path(root, "compiled", digest.hexdigest()[:16])


def _keep_on_disk(dispatcher: Any) -> None:
    folder, usual = cache_folder(), numba.config.CACHE_DIR
    # With no folder to write to, compile each time: Numba would fall back to a cache that goes stale.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        numba.config.CACHE_DIR = str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual


def announce(subject: str) -> None:
    print(f"verimove: compiling {subject} (once; later runs reuse it)", file=sys.stderr)


class _Notice(event.Listener):  # type: ignore[misc]
    """Says what is being compiled, which happens only if the cache does not have it."""

    def __init__(self, dispatcher: Any, subject: str) -> None:
        self._dispatcher, self._subject = dispatcher, subject

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self._dispatcher:
            announce(self._subject)

    def on_end(self, ended: Any) -> None:
        pass


class Entry(Generic[R]):
    """`call` runs the machine code without the GIL.

    An argument annotated as a struct or a `Ptr` takes a NumPy array, whose type and size are not checked.
    """

    def __init__(self, function: Callable[..., R], subject: str) -> None:
        self.function, self._subject = function, subject

    @functools.cached_property
    def address(self) -> int:
        """Of the same code as a C function, for `call_address`. Its integers are int64."""
        _ = self.call
        (result,) = self.dispatcher.overloads.values()
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))

    @functools.cached_property
    def call(self) -> Callable[..., R]:
        parameters = inspect.signature(self.function).parameters.values()
        with _loading:
            self.dispatcher = numba.njit(
                self.function, error_model="numpy", nogil=True, no_cfunc_wrapper=False
            )
            _keep_on_disk(self.dispatcher)
            with event.install_listener("numba:compile", _Notice(self.dispatcher, self._subject)):
                code = self.dispatcher.compile(tuple(numba_type(each.annotation) for each in parameters))
        return cast(Callable[..., R], code)


def entry(subject: str) -> Callable[[Callable[..., R]], Entry[R]]:
    """`subject` finishes the notice "compiling …"."""
    return lambda function: Entry(function, subject)
