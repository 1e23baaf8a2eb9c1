"""A module with its own memory, run by either engine."""

import ctypes
import operator
from typing import Any, Literal, Protocol

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.qvm.interpreter.execution import Interpreter
from verimove.qvm.jit.analysis import Constants, Shortcuts
from verimove.qvm.jit.compiler import Compiler
from verimove.qvm.library import host
from verimove.qvm.machine import DEFAULT_STEPS, MAX_ARGUMENTS, MAX_STEPS, SPARE_BYTES, Machine, fault_of
from verimove.qvm.module import Module

EngineName = Literal["jit", "interpreter"]
_RUN = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class ExecutionEngine(Protocol):
    """A module's code, ready to run: the interpreter or the JIT compiler. Threads may share it."""

    def prepare(self, entry: int) -> tuple[int, int]:
        """The address of the C function `run`, and its `program` argument, for calls of `entry`.

        Both stay valid for as long as the engine lives.
        """


def open_engine(
    module: Module, name: EngineName, constants: Constants | None = None, shortcuts: Shortcuts | None = None
) -> ExecutionEngine:
    """The engine called `name`. `constants` and `shortcuts` are hints that only the `Compiler` uses."""
    if name not in ("jit", "interpreter"):
        raise BadInput(f"engine is jit or interpreter, not {name!r}")
    return Compiler(module, constants, shortcuts=shortcuts) if name == "jit" else Interpreter(module)


def fresh_memory(module: Module) -> Array:
    """The module's memory as it is when loaded."""
    memory = np.zeros(module.memory_size + SPARE_BYTES, np.uint8)
    initial = np.frombuffer(module.data + module.literals, np.uint8)
    memory[: len(initial)] = initial
    return memory


class Instance:
    """A `module` with its own memory, run by the `engine` "jit" or "interpreter".

    `memory` is an array of bytes that lasts from call to call. The only system calls are those for memory and
    mathematics, such as `memset` and `sqrt`.
    """

    def __init__(self, module: Module, engine: EngineName | ExecutionEngine = "jit") -> None:
        self.module = module
        self.memory = fresh_memory(module)
        self.engine = open_engine(module, engine) if isinstance(engine, str) else engine
        self._machine = allocate(Machine, 1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Even a shallow copy has its own memory."""
        vars(self).update(state, memory=state["memory"].copy(), _machine=allocate(Machine, 1))

    def call(self, entry: int, *arguments: int, steps: int = DEFAULT_STEPS) -> int:
        """Call the function that starts at instruction `entry`, as id's `VM_Call` does.

        `arguments` are up to 13 integers of 32 bits, and the result is a signed 32-bit word. `steps` bounds
        the number of instructions. Raises `Fault` if the module breaks a rule or runs out of steps, and
        `BadInput` if no function starts at `entry` or the arguments do not fit.
        """
        module = self.module
        machine = self._machine
        entry = integer(entry, "entry", None)
        steps = integer(steps, "steps", 0, MAX_STEPS)
        given = [operator.index(each) for each in arguments]  # a float is refused: its value, or its bits?
        module._checked_function(entry)
        if len(given) > MAX_ARGUMENTS or not all(-(1 << 31) <= n < 1 << 32 for n in given):
            raise BadInput(f"{module.source}: a call takes up to {MAX_ARGUMENTS} arguments, each of 32 bits")
        words = self.memory[module.memory_size - 4 * MAX_ARGUMENTS : module.memory_size].view("<u4")
        words[:] = [n & 0xFFFFFFFF for n in given] + [0] * (MAX_ARGUMENTS - len(given))
        # The fields of `Machine` in order. The zeros clear the last fault.
        machine[0] = address_of(self.memory), module.memory_size - 1, steps, host.address, 0, 0, 0, 0
        run, program = self.engine.prepare(entry)
        result = _RUN(run)(address_of(machine), program, entry)
        if machine["fault"][0]:
            raise fault_of(module, machine)
        return ctypes.c_int32(result).value
