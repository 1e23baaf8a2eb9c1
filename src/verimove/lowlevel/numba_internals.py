"""Every use of Numba's internals. Other files import only `numba`, `numba.types` and `numba.extending`.

`tests/lowlevel/test_numba_internals.py` tests each public name here, so a release of Numba that breaks one is
easy to diagnose. `pyproject.toml` allows the releases that pass.
"""

import functools
import inspect
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Protocol

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import caching, codegen, compiler, event, imputils, lowering, serialize, typeconv
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python, rtsys
from numba.core.typing import templates
from numba.extending import lower_builtin

from verimove.lowlevel.backend import tuned

IrBuilder = Any  # llvmlite's IRBuilder
Value = Any  # an LLVM value

SAFE_CONVERSION = typeconv.Conversion.safe  # what `can_convert_to` returns for a cast that loses nothing

_FREE = "NRT_Free"  # all that code which can raise an exception needs of Numba's runtime
_NUMPY_MAX_DIMENSIONS = 64


# Typing and lowering


def declare_call(function: Any, resolve: Callable[..., Any]) -> None:
    """Let kernels call `function`. `resolve` maps the argument types to a signature, or to None."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: object) -> Any:
            return resolve(*map(types.unliteral, arguments))

    templates.infer_global(function, types.Function(Template))


def function_type(function: Any) -> Any:
    """The Numba type of a function that kernels can call."""
    return cpu_target.typing_context.resolve_value_type(function)


def declare_attributes(owner: Any, resolve: Callable[[Any, str], Any]) -> None:
    """Give a Numba type attributes. `resolve` maps it and a name to the attribute's type, or to None."""

    class Template(templates.AttributeTemplate):  # type: ignore[misc]
        key = owner

        def generic_resolve(self, value: Any, name: str) -> Any:
            return resolve(value, name)

    templates.infer_getattr(Template)


def lower_iteration(iterator: Any, last: int) -> None:
    """Make a `for` loop over this type call its `step` on its `state`, until that returns `last`."""

    def advance(context: Any, builder: IrBuilder, signature: Any, values: list[Value], result: Any) -> None:
        kind = signature.args[0]
        step = context.typing_context.resolve_value_type(kind.step)
        typed = step.get_call_type(context.typing_context, (kind.state,), {})
        number = context.get_function(step, typed)(builder, values)
        result.set_valid(builder.icmp_signed("!=", number, number.type(last)))
        result.yield_(number)

    lower_builtin("iternext", iterator)(imputils.iternext_impl(imputils.RefType.UNTRACKED)(advance))


def array_data(unboxing: Any, array: Value) -> tuple[Value, Value]:
    """Emit code for the address of a NumPy array's first byte, and for whether the object is no array."""
    builder = unboxing.builder
    header = types.Array(types.uint8, _NUMPY_MAX_DIMENSIONS, "A")
    room = builder.alloca(unboxing.context.get_value_type(header))
    status = call(builder, "numba_adapt_ndarray", ir.IntType(32), array, builder.bitcast(room, array.type))
    failed = builder.icmp_signed("!=", status, status.type(0))
    return unboxing.context.make_array(header)(unboxing.context, builder, ref=room).data, failed


def call(builder: IrBuilder, name: str, result: Any, *values: Value) -> Value:
    """Emit a call of one of LLVM's intrinsics, or of a C function in this process."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, kind, name), values)


def line_being_lowered() -> str:
    """The file and line of the statement that Numba is turning into LLVM IR."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), lowering.BaseLower):
        frame = frame.f_back
    assert frame, "nothing is being lowered"
    place = frame.f_locals["self"].loc
    return f"{place.filename}:{place.line}"


# Whole-program compilation


class _TunedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Tune function by function, since Numba's own setting would reach the user's code too."""
        features = f'"target-features"="{tuned(self.codegen._tm_features)}"'
        for function in module.functions:
            if function.blocks:
                set.add(function.attributes, features)  # llvmlite's own `add` takes only names that it knows
        super().add_ir_module(module)


class _SubroutineLibrary(_TunedLibrary):
    """It stays LLVM IR: it is neither optimised nor assembled."""

    never_inline = False

    def add_ir_module(self, module: Any) -> None:
        if self.never_inline:
            subroutine = next(function for function in module.functions if function.blocks)
            subroutine.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryLibrary(_TunedLibrary):
    def _optimize_final_module(self) -> None:
        """Nothing else calls these subroutines, so LLVM may drop the status that Numba has each return."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


class _EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: None, *rest: Any) -> None:
        library = _EntryLibrary(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


@dataclass(frozen=True)
class Variant:
    """A compile-time flag, like `#ifdef` in C. A kernel tests one by its global name, as in `if QUAKE3E:`.

    It is true only while an entry is compiled for it. Numba drops the other branch before it infers types, so
    that branch costs no time, and the two may give a variable different types.
    """

    name: str


_compiling_for: ContextVar[Variant | None] = ContextVar("the variant being compiled", default=None)


def _specialised(function: Any, variant: Variant | None) -> Any:
    """A copy of the function, in whose globals each `Variant` has become True or False."""
    space = function.__globals__
    used = [name for name in function.__code__.co_names if isinstance(space.get(name), Variant)]
    if not (used or variant):
        return function
    space = space | {name: space[name] == variant for name in used}
    copy = FunctionType(function.__code__, space, None, function.__defaults__, function.__closure__)
    # Symbols are named for this, and one process may load the cached code of several variants.
    copy.__qualname__ = f"{function.__qualname__}_{variant.name}" if variant else function.__qualname__
    return copy


@functools.cache
def _translate(
    function: Any, forceinline: bool | None, arguments: tuple[Any, ...], variant: Variant | None
) -> Any:
    function = _specialised(function, variant)
    flags = compiler.Flags()
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    flags.no_cfunc_wrapper = True
    flags.nrt = True
    flags.error_model = "numpy"
    flags.forceinline = bool(forceinline)
    target = cpu_target.target_context
    library = _SubroutineLibrary(target.codegen(), function.__name__)
    library.never_inline = forceinline is False
    typing = cpu_target.typing_context
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)


def declare_subroutine(function: Any, forceinline: bool | None) -> None:
    """Let kernels call a Python function. `forceinline` is True for always, False for never, None for either.

    The function is translated once for each set of argument types, and stays LLVM IR until an entry point
    links it. Numba would optimise and assemble each function together with all that it calls, and so again at
    every level of calls. For the movement, that takes ten times as long.
    """

    def translate(arguments: tuple[Any, ...]) -> Any:
        return _translate(function, forceinline, arguments, _compiling_for.get())

    def lower(context: Any, builder: IrBuilder, signature: Any, values: list[Value]) -> Value:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, values)

    declare_call(function, lambda *arguments: translate(arguments).signature)
    lower_builtin(function, types.VarArg(types.Any))(lower)


class CodeStore(Protocol):
    """Where an entry point's machine code is kept between runs. `machine` identifies the processor."""

    def read(self, machine: object) -> bytes | None:
        """What `write` was given, or None."""

    def write(self, machine: object, code: bytes) -> None:
        """Keep newly compiled code."""


class _StoreAsCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, store: CodeStore) -> None:
        self._store = store

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = self._store.read(context.codegen().magic_tuple())
        if not stored:
            return None
        needs_runtime, parts = pickle.loads(stored)
        llvm.add_symbol(_FREE, _nrt_python.c_helpers["Free"])
        if needs_runtime:  # which is compiled anew in each process
            rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        names = {each.name for each in result.library._final_module.functions} - {_FREE}
        needs_runtime = any(name.startswith("NRT_") for name in names)
        # Numba would store all the IR, and parse it at each start, only to learn these two names.
        wrappers = (result.fndesc.llvm_cpython_wrapper_name, result.fndesc.llvm_cfunc_wrapper_name)
        stubs = "\n".join(f'define void @"{name}"() {{ ret void }}' for name in wrappers)
        result.library._shared_module = llvm.parse_assembly(stubs)
        self._store.write(result.codegen.magic_tuple(), serialize.dumps((needs_runtime, result._reduce())))


class MachineCode:
    """A function, compiled together with its subroutines or read from a `store`.

    `call` runs it from Python without the GIL. `local_types` fixes the Numba types of some variables.
    `variant` is true throughout the code, and every other `Variant` is false.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        argument_types: tuple[Any, ...],
        local_types: Mapping[str, Any],
        store: CodeStore | None,
        variant: Variant | None = None,
    ) -> None:
        self._dispatcher = numba.njit(
            _specialised(function, variant),
            locals=dict(local_types),
            error_model="numpy",
            nogil=True,
            no_cfunc_wrapper=False,
            pipeline_class=_EntryCompiler,
        )
        if store:
            self._dispatcher._cache = _StoreAsCache(store)
        outer = _compiling_for.set(variant)
        try:
            self.call: Callable[..., Any] = self._dispatcher.compile(argument_types)
        finally:
            _compiling_for.reset(outer)

    def address(self) -> int:
        """The address of the same code as a C function."""
        (result,) = self._dispatcher.overloads.values()
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


# Ctrl-C during a compile


class _HeldSignals(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self.handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
        self._held: list[tuple[Any, Any]] = []

    def hold(self, number: int, frame: Any) -> None:
        self._held.append((number, frame))

    def on_start(self, started: Any = None) -> None:
        while self._held and _on_main_thread():
            number, frame = self._held.pop(0)
            self.handlers[number](number, frame)

    def on_end(self, ended: Any) -> None:
        pass


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def signals_between_passes() -> Iterator[None]:
    """Hold SIGINT and SIGTERM until Numba begins its next compiler pass, or the block ends.

    LLVM calls back into Python, where ctypes prints and drops any exception. An interrupt there would be
    lost, and with it the machine code.
    """
    if not _on_main_thread():  # no other is given signals
        yield
        return
    held = _HeldSignals()
    try:
        for number in held.handlers:
            signal.signal(number, held.hold)
        with event.install_listener("numba:run_pass", held):
            yield
    finally:
        for number, handler in held.handlers.items():
            signal.signal(number, handler)
        held.on_start()
