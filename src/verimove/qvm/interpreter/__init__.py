"""The interpreter: the slow, plain twin of the JIT compiler, with which it shares no code."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.qvm.interpreter.arithmetic import binary, branch_taken
    from verimove.qvm.interpreter.execution import (
        LARGEST_STACK,
        RETURNED,
        RUNNING,
        SMALL_STACK,
        CodeTable,
        Thread,
        begin,
        code_table,
        execute,
        load,
        width,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__)
