"""The one way that a Python function becomes machine code.

`kernel`, `inline` and `apart` mark functions that only compiled code calls. `entry` marks one that Python
calls: it is compiled on first use and kept on disk. There is no fast-math anywhere.
"""

import functools
import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

import verimove.lowlevel.pointers  # noqa: F401  (teaches Numba to use structs)
from verimove import cache
from verimove.errors import BadInput
from verimove.lowlevel.interrupts import between_passes
from verimove.lowlevel.primitives import numba_type
from verimove.lowlevel.subroutines import EntryCompiler, subroutine

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_ENTRY_OPTIONS = {
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": False,
    "pipeline_class": EntryCompiler,
}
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


def announce(subject: str) -> None:
    print(f"verimove: compiling {subject} (once; later runs reuse it)", file=sys.stderr)


class _OnDisk(caching.NullCache):  # type: ignore[misc]
    """Numba's own cache misses edits in other modules, runs damaged code, and fails on a full disk."""

    def __init__(self, function: Callable[..., Any], subject: str) -> None:
        self._name, self._subject = (function.__module__, function.__qualname__, _VERSIONS), subject

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own would import all that compiling needs, in a fifth of a second
        if kept := cache.read("kernels", (self._name, context.codegen().magic_tuple())):
            return compiler.CompileResult._rebuild(context, *pickle.loads(kept))
        announce(self._subject)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses that hold only in this process
            key = self._name, result.codegen.magic_tuple()
            cache.write("kernels", key, serialize.dumps(result._reduce()))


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
        if numba.config.DISABLE_JIT:
            raise BadInput("NUMBA_DISABLE_JIT is set, and verimove's kernels run only as machine code")
        with _loading, between_passes():
            self.dispatcher = numba.njit(self.function, **_ENTRY_OPTIONS)
            if self.function.__module__.startswith("verimove."):  # the cache sees no edits to other code
                self.dispatcher._cache = _OnDisk(self.function, self._subject)
            code = self.dispatcher.compile(tuple(numba_type(each.annotation) for each in parameters))
        return cast(Callable[..., R], code)


def entry(subject: str) -> Callable[[Callable[..., R]], Entry[R]]:
    """`subject` finishes the notice "compiling …"."""
    return lambda function: Entry(function, subject)
