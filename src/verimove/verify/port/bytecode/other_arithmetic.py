"""Kernels for the arithmetic of a port that has another operator, or groups its terms in another way."""

from verimove.compiled import inline, kernel
from verimove.lowlevel.vectors import f32, from_bits, to_bits
from verimove.qvm import Op

# What takes an operation's place.
OPPOSITE, LEFT_ALONE, RIGHT_ALONE, BY_RECIPROCAL = range(4)


@inline
def operate(op: int, x: float, y: float) -> float:
    """Do one of the four operations on floats."""
    if op <= Op.SUBF:
        return x + y if op == Op.ADDF else x - y
    return x * y if op == Op.MULF else x / y


@kernel
def other_operation(change: int, op: int, a: int, b: int) -> int:
    """The word that takes the place of `a op b`. The opposites are + and -, * and /, & and |."""
    if change == LEFT_ALONE:
        return a
    if change == RIGHT_ALONE:
        return b
    if change == BY_RECIPROCAL:
        return to_bits(from_bits(a) * (f32(1) / from_bits(b)))
    if op >= Op.ADDF:
        pair = Op.ADDF.value + Op.SUBF.value if op <= Op.SUBF else Op.MULF.value + Op.DIVF.value
        return to_bits(operate(pair - op, from_bits(a), from_bits(b)))
    if op <= Op.SUB:
        return a - b if op == Op.ADD else a + b
    return a | b if op == Op.BAND else a & b


@inline
def _is_inverse(op: int) -> bool:
    return op == Op.SUBF or op == Op.DIVF


@inline
def _joined(is_sum: bool, x: float, x_inverted: bool, y: float, y_inverted: bool) -> float:
    """Add or multiply two terms. If both are inverted, so is the result, which the caller must remember."""
    if x_inverted == y_inverted:
        return x + y if is_sum else x * y
    if x_inverted:
        x, y = y, x
    return x - y if is_sum else x / y


@kernel
def regrouped(outer: int, inner: int, on_left: bool, x: float, y: float, z: float, x_last: bool) -> float:
    """Compute `(x inner y) outer z`, or unless `on_left`, `z outer (x inner y)`, with x or y taken last."""
    is_sum = outer <= Op.SUBF
    x_inverted = _is_inverse(outer) and not on_left
    y_inverted = x_inverted != _is_inverse(inner)
    z_inverted = _is_inverse(outer) and on_left
    if x_last:
        x, y = y, x
        x_inverted, y_inverted = y_inverted, x_inverted
    first = _joined(is_sum, x, x_inverted, z, z_inverted)
    return _joined(is_sum, first, x_inverted and z_inverted, y, y_inverted)
