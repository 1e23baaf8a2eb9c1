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
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import _nrt_python, rtsys

import verimove.lowlevel.pointers  # noqa: F401  (teaches Numba to use structs)
from verimove.errors import BadInput
from verimove.io import cache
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
_FREE = "NRT_Free"  # all that code which can raise an exception needs of Numba's runtime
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
        self._name = (function.__module__, function.__qualname__, _VERSIONS)
        self._subject = subject

    def load_overload(self, signature: Any, context: Any) -> Any:
        if kept := cache.read("kernels", (self._name, context.codegen().magic_tuple())):
            counts_references, parts = pickle.loads(kept)
            llvm.add_symbol(_FREE, _nrt_python.c_helpers["Free"])
            if counts_references:  # Numba's runtime is compiled anew in each process
                rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *parts)
        announce(self._subject)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses that hold only in this process
            key = self._name, result.codegen.magic_tuple()
            names = {each.name for each in result.library._final_module.functions} - {_FREE}
            counts_references = any(name.startswith("NRT_") for name in names)
            result.library._shared_module = _entrances(result.fndesc)
            cache.write("kernels", key, serialize.dumps((counts_references, result._reduce())))


def _entrances(description: Any) -> Any:
    """Empty functions, in place of the IR that Numba would keep and parse only to learn these names."""
    names = description.llvm_cpython_wrapper_name, description.llvm_cfunc_wrapper_name
    return llvm.parse_assembly("\n".join(f'define void @"{name}"() {{ ret void }}' for name in names))


class Entry(Generic[R]):
    """`call` runs the machine code without the GIL.

    An argument annotated as a struct or a `Ptr` takes a NumPy array, whose type and size are not checked.
    """

    def __init__(self, function: Callable[..., R], subject: str) -> None:
        self.function = function
        self._subject = subject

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
