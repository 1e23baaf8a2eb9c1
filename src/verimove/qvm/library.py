"""The system calls that need no game: memory and mathematics. A call of target n < 0 is system call ~n."""

import math

import numpy as np

from verimove.compiled import apart, entry, inline
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Word
from verimove.lowlevel.vectors import f32, f64, from_bits, sqrt, to_bits
from verimove.qvm.machine import Kind, Machine

MEMSET, MEMCPY, STRNCPY, SIN, COS, ATAN2, SQRT = range(100, 107)
FLOOR = 110
CEIL = 111
FIRST_BOT_CALL = 200
LAST_BOT_CALL = 581
_UNKNOWN = int(Kind.UNKNOWN_SYSTEM_CALL)
_OUTSIDE = int(Kind.OUTSIDE_MEMORY)


@inline
def word(machine: Machine, address: int) -> int:
    return view(Word, machine.memory + (address & machine.mask)).value


@inline
def _block(machine: Machine, number: int, target: int, source: int, size: int) -> None:
    """memset, memcpy and strncpy. Addresses are masked, and a block must then end inside memory."""
    memory = machine.memory
    to = target & machine.mask
    start = 0 if number == MEMSET else source & machine.mask
    if size < 0 or max(to, start if number == MEMCPY else 0) + size > machine.mask + 1:
        machine.fault = _OUTSIDE
        return
    machine.steps -= size
    if number == MEMSET:
        for offset in range(size):
            memory[to + offset] = source
    elif number == MEMCPY:
        for count in range(size):
            offset = count if to < start else size - 1 - count
            memory[to + offset] = memory[start + offset]
    else:
        byte = 1
        for offset in range(size):
            byte = memory[(start + offset) & machine.mask] if byte else 0
            memory[to + offset] = byte


@apart
def serve(machine: Machine, number: int, arguments: int) -> int:
    """Mathematics is computed in double and rounded."""
    first = word(machine, arguments)
    x = from_bits(first)
    if MEMSET <= number <= STRNCPY:
        _block(machine, number, first, word(machine, arguments + 4), word(machine, arguments + 8))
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


@entry("the modules' library")
def host(machine: Machine, number: int, arguments: int) -> int:
    return serve(machine, number, arguments)
