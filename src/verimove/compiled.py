"""The one way that a Python function becomes machine code.

`kernel`, `inline` and `apart` mark functions that only compiled code calls. `entry` marks one that Python
calls: it is compiled on first use and kept on disk. There is no fast-math anywhere.
"""

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import llvmlite
import numba
import numpy as np

import verimove.lowlevel.pointers  # noqa: F401  (teaches Numba to use structs)
from verimove.errors import BadInput
from verimove.io import cache
from verimove.lowlevel.bounds import CHECK_BOUNDS, address_of
from verimove.lowlevel.numba_internals import MachineCode, declare_subroutine, signals_between_passes
from verimove.lowlevel.numba_internals import Variant as Variant
from verimove.lowlevel.primitives import argument_type, numba_type

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

_TOOLCHAIN = (sys.version, numba.__version__, llvmlite.__version__, np.__version__, CHECK_BOUNDS)
_loading = threading.Lock()


def kernel(function: F) -> F:
    """A function that only compiled code calls. LLVM chooses whether to inline it."""
    declare_subroutine(function, forceinline=None)
    return function


def inline(function: F) -> F:
    """A kernel that is always inlined, so that constant arguments specialise it."""
    declare_subroutine(function, forceinline=True)
    return function


def apart(function: F) -> F:
    """A kernel that is never inlined, so that its caller's other paths need not save its registers."""
    declare_subroutine(function, forceinline=False)
    return function


def announce(subject: str) -> None:
    """Tell the user why a first run is slow."""
    print(f"verimove: compiling {subject} (once; later runs reuse it)", file=sys.stderr)


class _OnDisk:
    """Numba's own cache misses edits in other modules, runs damaged code, and fails on a full disk."""

    def __init__(self, function: Callable[..., Any], subject: str, variant: Variant | None = None) -> None:
        self._name = (function.__module__, function.__qualname__, variant, _TOOLCHAIN)
        self._subject = f"{subject} for {variant.name}" if variant else subject

    def read(self, machine: object) -> bytes | None:
        code = cache.read("kernels", (self._name, machine))
        if not code:
            announce(self._subject)
        return code

    def write(self, machine: object, code: bytes) -> None:
        cache.write("kernels", (self._name, machine), code)


class Entry(Generic[R]):
    """A kernel that Python can call. It is compiled, or read from the cache, on first use."""

    def __init__(self, function: Callable[..., R], subject: str, variant: Variant | None = None) -> None:
        self.function = function
        self._subject = subject
        self._variant = variant
        self._variants = {variant: self}

    def compiled_for(self, variant: Variant | None) -> "Entry[R]":
        """The same source as an entry of its own, in which `variant` is true. None gives the ordinary one."""
        if variant not in self._variants:
            self._variants.setdefault(variant, Entry(self.function, self._subject, variant))
        return self._variants[variant]

    @functools.cached_property
    def address(self) -> int:
        """The address of the machine code as a C function, for `call_address`. Its integers are int64."""
        return self._code.address()

    @functools.cached_property
    def call(self) -> Callable[..., R]:
        """Run the machine code, without the GIL.

        An argument annotated as a struct or a `Ptr` takes a NumPy array, whose type and size are not checked.
        """
        return self._call_with_bounds if CHECK_BOUNDS else self._code.call

    def _call_with_bounds(self, *arguments: object) -> Any:
        for each in arguments:
            if isinstance(each, np.ndarray):
                address_of(each)
        return self._code.call(*arguments)

    @functools.cached_property
    def _code(self) -> MachineCode:
        if numba.config.DISABLE_JIT:
            raise BadInput("NUMBA_DISABLE_JIT is set, and verimove's kernels run only as machine code")
        parameters = inspect.signature(self.function).parameters.values()
        arguments = tuple(argument_type(each.annotation) for each in parameters)
        inside = {each.name: numba_type(each.annotation) for each in parameters}
        with_bounds = {name: kind for name, kind in inside.items() if kind not in arguments}
        is_ours = self.function.__module__.startswith("verimove.")  # the cache sees no edits to other code
        store = _OnDisk(self.function, self._subject, self._variant) if is_ours else None
        with _loading, signals_between_passes():
            return MachineCode(self.function, arguments, with_bounds, store, self._variant)


def entry(subject: str) -> Callable[[Callable[..., R]], Entry[R]]:
    """Make a function an `Entry`. `subject` finishes the notice "compiling …"."""
    return lambda function: Entry(function, subject)
