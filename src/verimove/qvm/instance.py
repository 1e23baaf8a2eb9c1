"""A module with its own memory, run by either engine."""

import ctypes
import operator
from collections.abc import Mapping
from typing import Any, Literal, Protocol

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.lowlevel.structs import allocate
from verimove.qvm import interpreter, jit
from verimove.qvm.library import host
from verimove.qvm.machine import DEFAULT_STEPS, MAX_ARGUMENTS, MAX_STEPS, SPARE_BYTES, Fault, Kind, Machine
from verimove.qvm.module import Module

EngineName = Literal["jit", "interpreter"]
_RUN = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Engine(Protocol):
    """Code that is ready to run, which threads may share. Each engine's package has `Engine(module)`."""

    def prepare(self, entry: int) -> tuple[int, int]:
        """The address of `run`, and its `program`, for calling that function. They live as long as this."""


def open_engine(
    module: Module,
    name: EngineName,
    steady: Mapping[int, int] | None = None,
    shortcuts: Mapping[int, str] | None = None,
) -> Engine:
    """`steady` and `shortcuts` are hints to the compiler: see its `Engine`."""
    if name not in ("jit", "interpreter"):
        raise ValueError(f"engine is jit or interpreter, not {name!r}")
    return jit.Engine(module, steady, shortcuts=shortcuts) if name == "jit" else interpreter.Engine(module)


def fresh_memory(module: Module) -> Array:
    memory = np.zeros(module.memory_size + SPARE_BYTES, np.uint8)
    initial = np.frombuffer(module.data + module.literals, np.uint8)
    memory[: len(initial)] = initial
    return memory


def fault_of(module: Module, machine: Array) -> Fault:
    kind, instruction, detail = (int(machine[name].item()) for name in ("fault", "instruction", "detail"))
    return Fault(module.source, Kind(kind), instruction, detail)


class Instance:
    """`memory` keeps its bytes from call to call. The only system calls are those of `library`."""

    def __init__(self, module: Module, engine: EngineName | Engine = "jit") -> None:
        self.module = module
        self.memory = fresh_memory(module)
        self.engine = open_engine(module, engine) if isinstance(engine, str) else engine
        self._machine = allocate(Machine, 1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Even a shallow copy has its own memory."""
        vars(self).update(state, memory=state["memory"].copy(), _machine=allocate(Machine, 1))

    def call(self, entry: int, *arguments: int, steps: int = DEFAULT_STEPS) -> int:
        """Call the function at an instruction. Arguments are 32-bit words, and the result a signed one."""
        module = self.module
        machine = self._machine
        entry = integer(entry, "entry", None)
        steps = integer(steps, "steps", 0, MAX_STEPS)
        given = [
            operator.index(each) for each in arguments
        ]  # a float is not taken for its value, or its bits
        if not module.is_function(entry):
            raise BadInput(f"{module.source}: instruction {entry} is not the start of a function")
        if len(given) > MAX_ARGUMENTS or not all(-(1 << 31) <= n < 1 << 32 for n in given):
            raise BadInput(f"{module.source}: a call takes up to {MAX_ARGUMENTS} arguments, each of 32 bits")
        words = self.memory[module.memory_size - 4 * MAX_ARGUMENTS : module.memory_size].view("<u4")
        words[:] = [n & 0xFFFFFFFF for n in given] + [0] * (MAX_ARGUMENTS - len(given))
        machine[0] = self.memory.ctypes.data, module.memory_size - 1, steps, host.address, 0, 0, 0, 0
        run, program = self.engine.prepare(entry)
        result = _RUN(run)(machine.ctypes.data, program, entry)
        if machine["fault"][0]:
            raise fault_of(module, machine)
        return ctypes.c_int32(result).value
