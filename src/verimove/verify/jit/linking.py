"""Linking random programs into one module, whose memory is laid out so that they cannot spoil their tables.

0        edge-case words, which programs read and write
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
QUIET_NAN = 0x7FC00000
_SIGNALLING_NAN = 0x7F800001
_ORDINARY = [0.0, 1.0, -0.0, 0.1, -2.5, 2**31, -(2**31), 2**31 - 128, 1 + 2**-12, 3e38, np.inf, -np.inf]
_LEAST = [2.0**-149, 2.0**-126]  # subnormal and normal
_ORDINARY_BITS, _LEAST_BITS = (np.array(each, "<f4").view("<i4").tolist() for each in (_ORDINARY, _LEAST))
FLOATS = *_ORDINARY_BITS, QUIET_NAN, _SIGNALLING_NAN, *_LEAST_BITS


class Label:
    """An instruction whose number is known once the program is linked."""

    value: int


class JumpTable(Label):
    """The address of words that hold instructions' numbers."""

    def __init__(self, targets: Sequence[Label]) -> None:
        self.targets = targets


Code = list[tuple[Op, int | Label] | Label]


class RandomProgram(NamedTuple):
    """A program before it is linked, with the arguments and the step budget of its call."""

    code: Code  # the function to call comes first
    tables: list[JumpTable]
    arguments: list[int]
    steps: int
    size: int  # instructions


def link(programs: Sequence[RandomProgram], *, list_targets: bool) -> tuple[bytes, list[int]]:
    """The module's file and each program's entry. With `list_targets`, the file has the newer format."""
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
