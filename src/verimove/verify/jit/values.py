"""Values: integers, whose every bit is defined, and floats, which may be a NaN of any bits."""

from verimove.qvm import Op
from verimove.verify.jit.addresses import either_address
from verimove.verify.jit.function import LOAD, WIDTHS, Function
from verimove.verify.jit.linking import FLOATS, INTEGERS

_UNARY = Op.NEGI, Op.BCOM, Op.SEX8, Op.SEX16, Op.NEGF, Op.CVIF  # NEGF and CVIF define every bit
_BINARY = Op.ADD, Op.SUB, Op.MULI, Op.MULU, Op.BAND, Op.BOR, Op.BXOR, Op.LSH, Op.RSHI, Op.RSHU
_DIVISIONS = Op.DIVI, Op.MODI, Op.DIVU, Op.MODU
_FLOAT_BINARY = Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF


def zero(out: Function, _: int) -> None:
    out.emit(Op.PUSH)


def fetch(out: Function, depth: int) -> None:
    width = out.pick(WIDTHS)
    either_address(out, width, depth)
    out.emit(LOAD[width])


def unary(out: Function, depth: int) -> None:
    out.integer(depth)
    out.emit(out.pick(_UNARY))


def binary(out: Function, depth: int) -> None:
    out.integer(depth)
    out.holding(out.integer, depth)
    out.emit(out.pick(_BINARY))


def divide(out: Function, depth: int) -> None:
    out.integer(depth)
    out.holding(out.integer, depth)
    if not out.one_in(3):
        out.apply(Op.BOR, 1)
    out.emit(out.pick(_DIVISIONS))


def truncate(out: Function, depth: int) -> None:
    out.real(depth + 1)
    out.emit(Op.CVFI)


def choose(out: Function, depth: int) -> None:
    out.either(out.integer, depth)


def interrupt(out: Function, depth: int) -> None:
    """A value that waits through a statement, which may jump, loop, or overwrite where it came from."""
    out.integer(depth)
    out.holding(out.statement, depth + 1)


def real_leaf(out: Function, _: int) -> None:
    way = out.below(5)
    if way < 2:
        out.emit(Op.CONST, out.pick(FLOATS) if way == 0 else 0x3C000000 + out.below(1 << 27))
    elif way < 4:
        out.apply(Op.LOAD4, 4 * (len(INTEGERS) + out.below(len(FLOATS))))
    else:
        out.leaf()


def real_binary(out: Function, depth: int) -> None:
    out.real(depth)
    out.holding(out.real, depth)
    out.emit(out.pick(_FLOAT_BINARY))


def negate(out: Function, depth: int) -> None:
    out.real(depth)
    out.emit(Op.NEGF)
