"""Putting random programs into one module, whose memory is laid out so that they cannot spoil their tables.

0        awkward words, which programs read and write
128      zeros, for a block that starts among those words
256      tables of jump and call targets, which only their own programs read
0x8000   more zeros, which programs read and write
0x10000  the stack
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from verimove.qvm import Op, encode

WORDS_END = 128
TABLES = 256
ZEROS = 0x8000
STACK = 0x10000
MEMORY = 0x20000

INT_MIN = -(1 << 31)
INT_MAX = (1 << 31) - 1
INTEGERS = 0, 1, -1, INT_MIN, INT_MAX, 2, 31, 32, 33, -32, 0x80, 0xFF, 0x8000, 0xFFFF, 0x1000001, -7
FLOATS = (
    *np.array([0.0, 1.0, -0.0, 0.1, -2.5, 2**31, -(2**31), 2**31 - 128, 1 + 2**-12, 3e38], "<f4")
    .view("<i4")
    .tolist(),
    0x7F800000,  # the infinities
    -0x800000,
    0x7FC00000,  # a quiet NaN and a signalling one
    0x7F800001,
    0x00000001,  # the least subnormal and the least normal
    0x00800000,
)


class Label:
    """An instruction whose number is known once the program is linked."""

    __slots__ = ("value",)
    value: int


class Table(Label):
    """The address of words that hold instructions' numbers."""

    __slots__ = ("targets",)

    def __init__(self, targets: Sequence[Label]) -> None:
        self.targets = targets


Code = list[tuple[Op, int | Label] | Label]


class Program(NamedTuple):
    code: Code  # the function to call comes first
    tables: list[Table]
    arguments: list[int]
    steps: int
    size: int  # instructions


def link(programs: Sequence[Program], *, list_targets: bool) -> tuple[bytes, list[int]]:
    """The module's file, in the newer format if it is to list jump targets, and each program's entry."""
    instructions: list[tuple[Op, int | Label]] = []
    words = [*INTEGERS, *FLOATS, *[0] * ((TABLES - WORDS_END) // 4)]
    entries = []
    for program in programs:
        entries.append(len(instructions))
        for item in program.code:
            if isinstance(item, Label):
                item.value = len(instructions)
            else:
                instructions.append(item)
        for table in program.tables:
            table.value = 4 * len(words)
            words += [target.value for target in table.targets]
    assert 4 * len(words) <= ZEROS, "too many programs for one module"
    ops = [op for op, _ in instructions]
    operands = [operand.value if isinstance(operand, Label) else operand for _, operand in instructions]
    data = np.array(words, "<i4").tobytes()
    targets = words[TABLES // 4 :] if list_targets else None
    return encode(ops, operands, data, bss=MEMORY - len(data), targets=targets), entries
