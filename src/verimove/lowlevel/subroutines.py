"""Functions that only compiled code calls, kept as LLVM IR until an entry point needs them.

Numba would optimise and assemble each function together with all that it calls, and so again at every level
of calls. For the movement that takes ten times as long as doing it once.
"""

import functools
from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen, compiler, types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin

from verimove.lowlevel.backend import tuned
from verimove.lowlevel.primitives import Builder, Value, rule


class _Tuned(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Function by function, since Numba's own setting would reach the user's code too."""
        features = f'"target-features"="{tuned(self.codegen._tm_features)}"'
        for function in module.functions:
            if function.blocks:
                set.add(function.attributes, features)  # llvmlite's own `add` takes only names that it knows
        super().add_ir_module(module)


class _Unbuilt(_Tuned):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(_Tuned):
    def _optimize_final_module(self) -> None:
        """Nothing else calls these subroutines, so LLVM may drop the status that Numba has each return."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's pipeline, for a function that is built together with all its subroutines."""

    def __init__(self, typing: Any, target: Any, _: None, *rest: Any) -> None:
        library = _Whole(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


@functools.cache
def _translate(function: Any, forceinline: bool | None, arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    target = cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.nrt = True
    flags.error_model = "numpy"
    flags.forceinline = bool(forceinline)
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
