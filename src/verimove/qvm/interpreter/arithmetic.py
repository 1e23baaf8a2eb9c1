"""The interpreter's comparisons and arithmetic.

Operands arrive as signed words in 64-bit integers. A result wraps to 32 bits when it is pushed.
"""

from verimove.compiled import inline
from verimove.lowlevel.vectors import f32, f64, from_bits, to_bits
from verimove.qvm.opcodes import Op

_UNSIGNED = 0xFFFFFFFF
_SIGN_BIT = 1 << 31


@inline
def branch_taken(op: int, a: int, b: int) -> bool:
    """Whether the conditional branch `op`, from `OP_EQ` to `OP_GEF`, is taken."""
    if op >= Op.EQF:
        x = from_bits(a)
        y = from_bits(b)
        less = x < y
        equal = x == y
        greater = x > y
    elif op >= Op.LTU:
        less = a & _UNSIGNED < b & _UNSIGNED
        equal = a == b
        greater = a & _UNSIGNED > b & _UNSIGNED
    else:
        less = a < b
        equal = a == b
        greater = a > b
    if op == Op.EQ or op == Op.EQF:
        return equal
    if op == Op.NE or op == Op.NEF:
        return not equal
    if op == Op.LTI or op == Op.LTU or op == Op.LTF:
        return less
    if op == Op.LEI or op == Op.LEU or op == Op.LEF:
        return less or equal
    if op == Op.GTI or op == Op.GTU or op == Op.GTF:
        return greater
    return greater or equal


@inline
def is_unary(op: int) -> bool:
    """Whether an arithmetic instruction has one operand."""
    return Op.SEX8 <= op <= Op.NEGI or op == Op.BCOM or op == Op.NEGF or op >= Op.CVIF


@inline
def unary(op: int, a: int) -> int:
    """The result of an arithmetic instruction with one operand."""
    if op == Op.SEX8:
        return (a & 0x7F) - (a & 0x80)
    if op == Op.SEX16:
        return (a & 0x7FFF) - (a & 0x8000)
    if op == Op.NEGI:
        return -a
    if op == Op.BCOM:
        return ~a
    if op == Op.NEGF:
        return a ^ _SIGN_BIT
    if op == Op.CVIF:
        return to_bits(f32(a))
    x = f64(from_bits(a))  # CVFI
    return int(x) if -_SIGN_BIT <= x < _SIGN_BIT else -_SIGN_BIT


@inline
def _quotient(a: int, b: int) -> int:
    """Divide, rounding toward zero. In 64 bits, INT_MIN / -1 is no special case."""
    size = abs(a) // abs(b)
    return size if (a < 0) == (b < 0) else -size


@inline
def binary(op: int, a: int, b: int) -> int:
    """The result of an arithmetic instruction with two operands. The caller rules out division by zero."""
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.DIVI:
        return _quotient(a, b)
    if op == Op.DIVU:
        return (a & _UNSIGNED) // (b & _UNSIGNED)
    if op == Op.MODI:
        return a - _quotient(a, b) * b
    if op == Op.MODU:
        return (a & _UNSIGNED) % (b & _UNSIGNED)
    if op == Op.MULI or op == Op.MULU:
        return a * b
    if op == Op.BAND:
        return a & b
    if op == Op.BOR:
        return a | b
    if op == Op.BXOR:
        return a ^ b
    if op == Op.LSH:
        return a << (b & 31)
    if op == Op.RSHI:
        return a >> (b & 31)
    if op == Op.RSHU:
        return (a & _UNSIGNED) >> (b & 31)
    if op == Op.ADDF:
        return to_bits(from_bits(a) + from_bits(b))
    if op == Op.SUBF:
        return to_bits(from_bits(a) - from_bits(b))
    if op == Op.DIVF:
        return to_bits(from_bits(a) / from_bits(b))
    return to_bits(from_bits(a) * from_bits(b))
