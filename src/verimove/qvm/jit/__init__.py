"""The JIT compiler, from bytecode through LLVM to machine code. It shares no code with the interpreter.

`analysis` finds each function's basic blocks and the locals that may live in registers. `translate` writes
its LLVM IR, with the help of `ir` and `memory`, and `runtime` adds the IR that all functions share. `native`
turns the IR into machine code, and `compiler` decides what to compile and when.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.jit.compiler import Compiler
else:
    __getattr__, __dir__ = on_first_use(__name__)
