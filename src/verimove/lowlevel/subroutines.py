"""Functions that only compiled code calls, kept as LLVM IR until an entry point needs them.

Numba would optimise and assemble each function together with all that it calls, and so again at every level
of calls. For the movement that takes ten times as long as doing it once.
"""

import functools
from typing import Any

from numba.core import codegen, compiler, types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin

from verimove.lowlevel.primitives import Builder, Value, rule


class _Unbuilt(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _translate(function: Any, forceinline: bool | None, arguments: tuple[Any, ...]) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.nrt = True
    flags.error_model, flags.forceinline = "numpy", bool(forceinline)
    library = _Unbuilt(target.codegen(), function.__name__)
    translated = compiler.compile_extra(
        cpu_target.typing_context, target, function, arguments, None, flags, {}, library
    )
    if forceinline is False:
        library.get_function(translated.fndesc.mangled_name).add_function_attribute("noinline")
    return translated


def subroutine(function: Any, forceinline: bool | None) -> None:
    """Let kernels call `function`, translated once for each set of types. None lets LLVM choose."""

    def lower(context: Any, builder: Builder, signature: Any, values: list[Value]) -> Value:
        translated = _translate(function, forceinline, signature.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, values)

    rule(function, lambda *arguments: _translate(function, forceinline, arguments).signature)
    lower_builtin(function, types.VarArg(types.Any))(lower)
