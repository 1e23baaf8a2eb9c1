"""The 60 opcodes: their numbers, their immediate operands, and their effects on the operand stack."""

from enum import IntEnum

import numpy as np


class Op(IntEnum):
    """id's `opcode_t`, without the prefix: `Op.ENTER` is `OP_ENTER`."""

    UNDEF, IGNORE, BREAK, ENTER, LEAVE, CALL, PUSH, POP, CONST, LOCAL, JUMP = range(11)
    EQ, NE, LTI, LEI, GTI, GEI, LTU, LEU, GTU, GEU, EQF, NEF, LTF, LEF, GTF, GEF = range(11, 27)
    LOAD1, LOAD2, LOAD4, STORE1, STORE2, STORE4, ARG, BLOCK_COPY, SEX8, SEX16 = range(27, 37)
    NEGI, ADD, SUB, DIVI, DIVU, MODI, MODU, MULI, MULU, BAND, BOR, BXOR, BCOM, LSH, RSHI, RSHU = range(37, 53)
    NEGF, ADDF, SUBF, DIVF, MULF, CVIF, CVFI = range(53, 60)


BRANCHES = frozenset(op for op in Op if Op.EQ <= op <= Op.GEF)
LOADS = {Op.LOAD1: 1, Op.LOAD2: 2, Op.LOAD4: 4}  # with their widths in bytes
STORES = {Op.STORE1: 1, Op.STORE2: 2, Op.STORE4: 4}

_WORD_OPERAND = {Op.ENTER, Op.LEAVE, Op.CONST, Op.LOCAL, Op.BLOCK_COPY, *BRANCHES}
_UNARY = {Op.CALL, *LOADS, Op.SEX8, Op.SEX16, Op.NEGI, Op.BCOM, Op.NEGF, Op.CVIF, Op.CVFI}
_EFFECTS = {  # how many values an instruction pops and pushes; all others pop two and push one
    **dict.fromkeys([Op.UNDEF, Op.IGNORE, Op.BREAK, Op.ENTER], (0, 0)),
    **dict.fromkeys([Op.PUSH, Op.CONST, Op.LOCAL], (0, 1)),
    **dict.fromkeys([Op.LEAVE, Op.POP, Op.JUMP, Op.ARG], (1, 0)),
    **dict.fromkeys(_UNARY, (1, 1)),
    **dict.fromkeys([*BRANCHES, *STORES, Op.BLOCK_COPY], (2, 0)),
}

_OPERAND_BYTES = dict.fromkeys(_WORD_OPERAND, 4) | {Op.ARG: 1}

# These tables are indexed by opcode.
OPERAND_BYTES = np.array([_OPERAND_BYTES.get(op, 0) for op in Op], np.int32)
EFFECTS = [_EFFECTS.get(op, (2, 1)) for op in Op]
POPS, PUSHES = np.array(EFFECTS, np.int32).T.copy()
