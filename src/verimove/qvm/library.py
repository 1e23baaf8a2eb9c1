"""The system calls that need no game: memory and mathematics. A CALL of a target n < 0 is system call ~n.

The numbers are those of id's `TRAP_MEMSET` and so on, which all three kinds of module share.
"""

import math

import numpy as np

from verimove.compiled import apart, entry, inline
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Word
from verimove.lowlevel.vectors import f32, f64, from_bits, sqrt, to_bits
from verimove.qvm.machine import FaultKind, Machine

MEMSET, MEMCPY, STRNCPY, SIN, COS, ATAN2, SQRT = range(100, 107)
FLOOR = 110
CEIL = 111
FIRST_BOT_CALL = 200  # BOTLIB_SETUP
_UNKNOWN = int(FaultKind.UNKNOWN_SYSTEM_CALL)
_OUTSIDE = int(FaultKind.OUTSIDE_MEMORY)


@inline
def word(machine: Machine, address: int) -> int:
    """The word at a masked address."""
    return view(Word, machine.memory + (address & machine.mask)).value


@inline
def _write_block(machine: Machine, number: int, target: int, source: int, size: int) -> None:
    """Do memset, memcpy or strncpy. Addresses are masked, and a block must then end inside memory."""
    memory = machine.memory
    to = target & machine.mask
    start = 0 if number == MEMSET else source & machine.mask
    highest = max(to, start) if number == MEMCPY else to
    if size < 0 or highest + size > machine.mask + 1:
        machine.fault = _OUTSIDE
        return
    machine.steps -= size
    if number == MEMSET:
        for offset in range(size):
            memory[to + offset] = source
    elif number == MEMCPY:
        for count in range(size):
            offset = count if to < start else size - 1 - count  # the blocks may overlap
            memory[to + offset] = memory[start + offset]
    else:
        byte = 1
        for offset in range(size):
            byte = memory[(start + offset) & machine.mask] if byte else 0
            memory[to + offset] = byte


@apart
def serve(machine: Machine, number: int, arguments: int) -> int:
    """Serve one of these system calls, or fault on any other. Mathematics is done in double and rounded."""
    first = word(machine, arguments)
    x = from_bits(first)
    if MEMSET <= number <= STRNCPY:
        _write_block(machine, number, first, word(machine, arguments + 4), word(machine, arguments + 8))
        return first if number == STRNCPY else 0
    if SIN <= number <= COS:
        return to_bits(f32(math.sin(f64(x)) if number == SIN else math.cos(f64(x))))
    if number == ATAN2:
        return to_bits(f32(math.atan2(f64(x), f64(from_bits(word(machine, arguments + 4))))))
    if number == SQRT:
        return to_bits(sqrt(x))
    if FLOOR <= number <= CEIL:
        return to_bits(np.floor(x) if number == FLOOR else np.ceil(x))
    machine.fault = _UNKNOWN
    machine.detail = ~number
    return 0


host = entry("the modules' library")(serve)  # a host, as `machine` describes it, with only these system calls
