"""What the two engines have in common: a machine's state, its faults, and how one is run from native code.

An engine is a C function `run(machine, program, entry)` that returns the result. The caller has put the
arguments in memory and cleared `fault`. For a system call, an engine calls the C function
`host(machine, number, arguments)`, where `arguments` is the address of the first; it returns the result, or
sets `fault`. docs/bytecode.md has the rules that both engines follow.
"""

from enum import IntEnum

from verimove.errors import BadInput
from verimove.lowlevel.structs import Int64, Ptr, Struct, UInt8

MAX_ARGUMENTS = 13
FIRST_ARGUMENT = 8  # bytes above the stack pointer
ENTRY_FRAME = FIRST_ARGUMENT + 4 * MAX_ARGUMENTS  # a call from outside starts this far below the top
SPARE_BYTES = 64  # after the end of memory, for an access that starts inside it
PAGE_BITS = 10  # code that tracks its stores sets the byte at ~page, before the start of memory
DEFAULT_STEPS = 2_000_000_000
MAX_STEPS = (1 << 62) - 1
SYSTEM_CALL_STEPS = 20


class Kind(IntEnum):
    NONE = 0
    STACK_OVERFLOW = 1
    WILD_JUMP = 2
    WILD_CALL = 3
    OPERAND_STACK = 4
    BAD_FRAME = 5
    UNDEFINED_INSTRUCTION = 6
    DIVISION_BY_ZERO = 7
    OUTSIDE_MEMORY = 8
    UNKNOWN_SYSTEM_CALL = 9
    STEP_BUDGET = 10
    REFUSED = 11


_MESSAGES = {
    Kind.STACK_OVERFLOW: "the stack overflowed",
    Kind.WILD_JUMP: "a jump to {}, which is no place to jump to in this function",
    Kind.WILD_CALL: "a call of {}, which is not a function",
    Kind.OPERAND_STACK: "the operand stack has too few or too many values",
    Kind.BAD_FRAME: "the size of the function's frame does not suit this instruction",
    Kind.UNDEFINED_INSTRUCTION: "the instruction is UNDEF",
    Kind.DIVISION_BY_ZERO: "division by zero",
    Kind.OUTSIDE_MEMORY: "a block of bytes runs past the end of memory",
    Kind.UNKNOWN_SYSTEM_CALL: "unknown system call {}",
    Kind.STEP_BUDGET: "the step budget ran out, as in an endless loop",
    Kind.REFUSED: "the host refused a system call",
}


class Fault(BadInput):
    """A module did something that it may not. `detail` is the target of a bad jump or call, or else 0."""

    def __init__(self, source: str, kind: Kind, instruction: int, detail: int = 0) -> None:
        super().__init__(f"{source}: instruction {instruction}: {_MESSAGES[kind].format(detail)}")
        self.source = source
        self.kind = kind
        self.instruction = instruction
        self.detail = detail

    def __reduce__(self) -> tuple[object, ...]:
        return Fault, (self.source, self.kind, self.instruction, self.detail), vars(self)


class Machine(Struct):
    memory: Ptr[UInt8]  # mask + 1 + SPARE_BYTES bytes
    mask: Int64
    steps: Int64  # what is left of the budget
    host: Int64  # the address of the function that serves system calls
    fault: int  # a Kind
    instruction: int  # where; an engine fills this in after a host's fault too
    detail: int
    stack_floor: Int64  # for the compiled engine's use
