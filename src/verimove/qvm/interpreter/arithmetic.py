"""The instructions that only turn words into words. A word arrives signed; a result is cut when stored."""

from verimove.compiled import inline
from verimove.lowlevel.vectors import f32, f64, from_bits, to_bits
from verimove.qvm.opcodes import Op

WORD = 0xFFFFFFFF
SIGN = 1 << 31


@inline
def holds(op: int, a: int, b: int) -> bool:
    """Whether a branch is taken."""
    if op >= Op.EQF:
        x = from_bits(a)
        y = from_bits(b)
        less = x < y
        equal = x == y
        greater = x > y
    elif op >= Op.LTU:
        less = a & WORD < b & WORD
        equal = a == b
        greater = a & WORD > b & WORD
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
    return Op.SEX8 <= op <= Op.NEGI or op == Op.BCOM or op == Op.NEGF or op >= Op.CVIF


@inline
def unary(op: int, a: int) -> int:
    if op == Op.SEX8:
        return (a & 0x7F) - (a & 0x80)
    if op == Op.SEX16:
        return (a & 0x7FFF) - (a & 0x8000)
    if op == Op.NEGI:
        return -a
    if op == Op.BCOM:
        return ~a
    if op == Op.NEGF:
        return a ^ SIGN
    if op == Op.CVIF:
        return to_bits(f32(a))
    x = f64(from_bits(a))
    return int(x) if -SIGN <= x < SIGN else -SIGN


@inline
def _quotient(a: int, b: int) -> int:
    """Rounded toward zero. In 64 bits, INT_MIN / -1 is no special case."""
    size = abs(a) // abs(b)
    return size if (a < 0) == (b < 0) else -size


@inline
def binary(op: int, a: int, b: int) -> int:
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.DIVI:
        return _quotient(a, b)
    if op == Op.DIVU:
        return (a & WORD) // (b & WORD)
    if op == Op.MODI:
        return a - _quotient(a, b) * b
    if op == Op.MODU:
        return (a & WORD) % (b & WORD)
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
        return (a & WORD) >> (b & 31)
    if op == Op.ADDF:
        return to_bits(from_bits(a) + from_bits(b))
    if op == Op.SUBF:
        return to_bits(from_bits(a) - from_bits(b))
    if op == Op.DIVF:
        return to_bits(from_bits(a) / from_bits(b))
    return to_bits(from_bits(a) * from_bits(b))
