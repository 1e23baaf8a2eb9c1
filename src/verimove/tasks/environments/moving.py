"""Calling any model's `move_all` from compiled code, by its address, so that it is compiled only once."""

import inspect
from typing import Annotated

import numpy as np
from llvmlite import ir

from verimove.arguments import Array
from verimove.compiled import inline
from verimove.lowlevel.primitives import I64, Builder, Value, primitive
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, allocate
from verimove.maps import Scratch, World
from verimove.maps.collision import Memory
from verimove.movement import FINAL, Kernel

_WORDS = 32  # more than any move_all takes; a C function ignores the rest


class Caller(Struct, size=320):
    """One thread's call, on cache lines of its own."""

    address: Int64
    arguments: Annotated[Ptr[Int64], Inline(_WORDS)]
    count: Int64  # of arguments; the last two are the first player and the end
    ticket: Annotated[Ptr[int], Inline(1)]


@primitive(int, Ptr[Int64], to=int)
def _call_with(b: Builder, address: Value, row: Value) -> Value:
    words = b.bitcast(row, I64.as_pointer())
    function = b.inttoptr(address, ir.FunctionType(I64, [I64] * _WORDS).as_pointer())
    return b.call(function, [b.load(b.gep(words, [I64(index)])) for index in range(_WORDS)])


@inline
def move(caller: Caller, begin: int, end: int) -> int:
    """Play these players' commands. Return -1, or the number of one that cannot be played."""
    caller.arguments[caller.count - 2] = begin
    caller.arguments[caller.count - 1] = end
    caller.ticket[0] = 0
    return _call_with(caller.address, caller.arguments)


class Movers:
    """For each thread, a `Caller` that moves the states in place, and its scratch space."""

    def __init__(self, world: World, kernel: Kernel, states: Array, commands: Array, threads: int) -> None:
        self.callers = [allocate(Caller, 1) for _ in range(threads)]
        self.scratches = [Scratch(world) for _ in range(threads)]
        self._kernel = kernel
        self._memories = allocate(Memory, len(states))
        count = len(inspect.signature(kernel.move_all.function).parameters)
        job = states, commands, *states.strides, *commands.strides, commands.shape[1], FINAL, False, states, 0
        for thread, (caller, scratch) in enumerate(zip(self.callers, self.scratches, strict=True)):
            alone = thread, scratch.tracer, 1, self._memories, True, caller["ticket"], 0, False
            caller["address"] = kernel.move_all.address
            caller["count"] = count
            caller["arguments"][0, : count - 2] = [
                each.ctypes.data if isinstance(each, np.ndarray) else each
                for each in (*alone, *kernel.own, *job)
            ]
