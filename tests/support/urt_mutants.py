"""Finding the constants in probed bytecode, and making copies of the module with one of them changed."""

import struct
from typing import NamedTuple

import numpy as np

from verimove.oracles.urt import functions
from verimove.qvm.module import Module
from verimove.qvm.opcodes import LOADS, OPERAND_BYTES, POPS, PUSHES, STORES, Op
from verimove.verify.urt.player_memory import ADDRESSES, WATCHED_INDEX

_FLOAT_USERS = {*range(Op.EQF, Op.GEF + 1), Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF}
_MESSAGES = range(55142, 55201)  # where the texts that movement prints begin
_MINUS_TINY = 1 - 2**31


class Constant(NamedTuple):
    place: int  # a CONST instruction, or the address of a word of data
    word: int
    in_data: bool = False
    float_zero: bool = False

    def changed(self, step):
        """The next word up or down. For a float that is one unit in the last place, in magnitude."""
        return _MINUS_TINY if self.float_zero and step < 0 else self.word + step


class _Value(NamedTuple):
    """On the operand stack: the CONSTs that went into it, and what it points to if that is known."""

    made_of: frozenset = frozenset()
    points_to: object = None


def in_code(module, function):
    """The CONSTs of a function, but for those in an address or a target."""
    stack, pointers, aside, float_zeros = [], {}, set(), set()
    code = module.function_at(function)
    frame = int(module.operands[code.start])
    if code.start in (functions.SUB_STEP.target, functions.VIEW_ANGLES.target):
        pointers[frame + 8] = "frame" if code.start == functions.SUB_STEP.target else "something"
    for at in code:
        op, operand = Op(module.ops[at]), int(module.operands[at])
        taken = [stack.pop() for _ in range(POPS[op])][::-1]
        made_of, left = frozenset().union(*(each.made_of for each in taken)), _Value()
        if op == Op.CONST:
            is_pointer = operand in WATCHED_INDEX or operand in _MESSAGES
            left = _Value(frozenset([at]), ("global", operand) if is_pointer else None)
        elif op == Op.LOCAL:
            left = _Value(points_to=operand)
        elif op in LOADS:
            aside |= made_of
            known = {**pointers, ("global", ADDRESSES["frame"]): "frame", "frame": "something"}
            left = _Value(points_to=known.get(taken[0].points_to))
        elif op in STORES:
            aside |= taken[0].made_of
            if isinstance(taken[0].points_to, int):
                pointers[taken[0].points_to] = taken[1].points_to
        elif op in (Op.CALL, Op.JUMP, Op.BLOCK_COPY):
            aside |= made_of
        elif op in (Op.ADD, Op.LSH):
            left = _Value(made_of, "something" if any(each.points_to for each in taken) else None)
        elif op in _FLOAT_USERS:
            float_zeros |= {each for each in made_of if not module.operands[each]}
        if left.points_to:
            aside |= left.made_of
        stack += [left] * PUSHES[op]
    return [
        Constant(at, int(module.operands[at]), float_zero=at in float_zeros)
        for at in code
        if module.ops[at] == Op.CONST and at not in aside
    ]


def in_data(module, address):
    return Constant(address, struct.unpack_from("<i", module.data, address)[0], in_data=True)


class Copier:
    def __init__(self, module):
        self.file = module.file
        code_at, _, self.data_at = struct.unpack_from("<3I", module.file, 8)
        sizes = 1 + OPERAND_BYTES[module.ops]
        self.operands_at = code_at + np.cumsum(sizes) - sizes + 1

    def with_word(self, constant, word):
        file = bytearray(self.file)
        at = self.data_at + constant.place if constant.in_data else self.operands_at[constant.place]
        assert struct.unpack_from("<i", file, at)[0] == constant.word
        struct.pack_into("<i", file, at, word)
        return bytes(file)


def movement_only(module):
    """The module without the four fifths of its code that follow movement, since a copy loads faster."""
    count = module.function_at(max(functions.BY_TARGET)).stop
    return Module(module.file[:4] + struct.pack("<I", count) + module.file[8:])
