"""The plain engine: one instruction at a time, as docs/bytecode.md describes them."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from verimove.compiled import entry, inline
from verimove.lazy import on_first_use
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Inline, Ptr, Struct
from verimove.qvm.interpreter.program import Program, program_of
from verimove.qvm.interpreter.step import FULL, LARGEST_STACK, RUNNING, SMALL_STACK, Thread, begin, execute
from verimove.qvm.machine import Machine
from verimove.qvm.module import Module

if TYPE_CHECKING:
    from verimove.qvm.interpreter.arithmetic import holds
    from verimove.qvm.interpreter.step import RETURNED, load, width
else:
    __getattr__, __dir__ = on_first_use(__name__)


class _Stack(Struct):
    words: Annotated[Ptr[int], Inline(SMALL_STACK)]


class Engine:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._program = program_of(module)

    def __reduce__(self) -> tuple[object, ...]:
        """The program holds an address."""
        return Engine, (self._module,)

    def prepare(self, entry: int) -> tuple[int, int]:
        return run.address, self._program.ctypes.data


@inline
def _go_on(machine: Machine, thread: Thread) -> int:
    status = RUNNING
    while status == RUNNING:
        status = execute(machine, thread)
    return status


@entry("the interpreter")
def run(machine: Machine, program: int, entry: int) -> int:
    thread = local(Thread)
    begin(machine, view(Program, program), thread, entry, local(_Stack).words)
    if _go_on(machine, thread) != FULL:
        return 0 if machine.fault else thread.stack[thread.top]
    # The worst case is too large for a thread's own stack, and too rare to allocate for on each call.
    large = np.empty(LARGEST_STACK, np.int32)
    for index in range(thread.top + 1):
        large[index] = thread.stack[index]
    thread.stack = view(_Stack, large.ctypes.data).words
    thread.room = LARGEST_STACK
    _go_on(machine, thread)
    result = int(large[thread.top])  # Numba frees an array after its last use, so this must be one
    return 0 if machine.fault else result
