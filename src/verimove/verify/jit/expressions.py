"""Productions for addresses and values.

An address points at usable bytes: in the data, in the frame, or behind a pointer that was passed. Every bit
of an integer is defined. A float may be a NaN with any bits.
"""

from verimove.qvm import ENTRY_FRAME, Op
from verimove.verify.jit.builder import LOAD, WIDTHS, FunctionBuilder
from verimove.verify.jit.linking import FLOATS, INT_MIN, INTEGERS, MEMORY, STACK, WORDS_END, ZEROS

_UNARY = Op.NEGI, Op.BCOM, Op.SEX8, Op.SEX16, Op.NEGF, Op.CVIF  # NEGF and CVIF define every bit
_BINARY = Op.ADD, Op.SUB, Op.MULI, Op.MULU, Op.BAND, Op.BOR, Op.BXOR, Op.LSH, Op.RSHI, Op.RSHU
_DIVISIONS = Op.DIVI, Op.MODI, Op.DIVU, Op.MODU
_FLOAT_BINARY = Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF
_MODERATE_FLOATS = range(0x3C000000, 0x44000000)  # the bits of 1/128 to 512


def address(out: FunctionBuilder, size: int, depth: int) -> None:
    """The address of `size` usable bytes, wherever they are."""
    way = out.way(data=3, slot=1, frame=2, argument=2)
    if way == "argument" and out.signature.pointer_bytes >= size:
        through_argument(out, size)
    elif way == "data" or not _frame_address(out, size, depth, out.uses_pointers and way != "slot"):
        data_address(out, size, depth)


def data_address(out: FunctionBuilder, size: int, depth: int) -> None:
    """An address that is below the stack once the sandbox mask is applied."""
    way = out.way(aligned=3, unaligned=1, edge=1, wrapped_local=1, computed=1, computed_zeros=1)
    if way in ("computed", "computed_zeros") and depth >= 0:
        out.integer(depth)
        out.with_constant(Op.BAND, -MEMORY | WORDS_END - 1)
        if way == "computed_zeros":
            out.with_constant(Op.BOR, ZEROS)
    elif way == "wrapped_local" and out.outermost:  # only here is the stack pointer known
        out.emit(Op.LOCAL, out.pick((0, -MEMORY)) + ENTRY_FRAME + out.frame + out.below(WORDS_END))
    elif way == "edge":
        out.emit(Op.CONST, out.pick((STACK - size, 0, ZEROS - 1)) + out.pick((0, MEMORY, -MEMORY, INT_MIN)))
    else:
        out.emit(Op.CONST, out.below(WORDS_END) if way == "unaligned" else out.global_word())


def _frame_address(out: FunctionBuilder, size: int, depth: int, indirect: bool) -> bool:
    """An address in the frame. Returns False, and appends no code, if the frame has no such place."""
    if out.overlaps or indirect:
        regions = [region for region in out.regions if len(region) >= size]
        places = [place for region in regions for place in region[: len(region) - size + 1]]
    else:
        places = [slot.offset for slot in out.slots if slot.width == size]
    if not places:
        return False
    place = out.pick(places)
    out.keeps_arguments &= place < out.frame and not indirect
    if indirect:
        _pointer_to(out, place, place + 4 in places, depth)
    else:
        out.emit(Op.LOCAL, place + MEMORY if out.one_in(40) else place)
    return True


def _pointer_to(out: FunctionBuilder, place: int, next_too: bool, depth: int) -> None:
    """Reach `place` from the address of any slot: upwards or downwards, and between locals and arguments."""
    anchor = out.pick(out.slots).offset
    way = out.way(add=1, through_memory=1, subtract=1, indexed=2)
    if way == "through_memory":
        out.emit(Op.CONST, ZEROS)
        out.emit(Op.LOCAL, anchor)
        out.emit(Op.STORE4)
        out.with_constant(Op.LOAD4, ZEROS)
    else:
        out.emit(Op.LOCAL, anchor)
    if way == "subtract":
        out.with_constant(Op.SUB, anchor - place)
    elif place != anchor:
        out.with_constant(Op.ADD, place - anchor)
    if way == "indexed" and next_too:
        out.above_operand(out.integer, depth)
        out.with_constant(Op.BAND, 4)
        out.emit(Op.ADD)


def through_argument(out: FunctionBuilder, size: int) -> None:
    """An address near the pointer that the function was passed."""
    out.load(out.pointer_at)
    if offset := out.below(out.signature.pointer_bytes - size + 1) - out.signature.bytes_below:
        out.with_constant(Op.ADD, offset)


def maybe_conditional_address(out: FunctionBuilder, size: int, depth: int) -> None:
    """An address, or now and then a branch that chooses between two."""
    if out.uses_pointers and out.one_in(6):
        out.keeps_arguments = False
        out.if_else(lambda depth: address(out, size, depth), depth)
    else:
        address(out, size, depth)


def zero(out: FunctionBuilder, _: int) -> None:
    """The 0 that PUSH gives."""
    out.emit(Op.PUSH)


def load(out: FunctionBuilder, depth: int) -> None:
    """A load of any width."""
    width = out.pick(WIDTHS)
    maybe_conditional_address(out, width, depth)
    out.emit(LOAD[width])


def unary(out: FunctionBuilder, depth: int) -> None:
    """An operation on one integer."""
    out.integer(depth)
    out.emit(out.pick(_UNARY))


def binary(out: FunctionBuilder, depth: int) -> None:
    """An operation on two integers that cannot fault."""
    out.two_operands(out.integer, depth)
    out.emit(out.pick(_BINARY))


def divide(out: FunctionBuilder, depth: int) -> None:
    """A division or remainder, whose divisor is usually made odd so that it is not 0."""
    out.two_operands(out.integer, depth)
    if not out.one_in(3):
        out.with_constant(Op.BOR, 1)
    out.emit(out.pick(_DIVISIONS))


def truncate(out: FunctionBuilder, depth: int) -> None:
    """A float converted to an integer."""
    out.real(depth + 1)
    out.emit(Op.CVFI)


def conditional(out: FunctionBuilder, depth: int) -> None:
    """C's `a ? b : c`."""
    out.if_else(out.integer, depth)


def across_statement(out: FunctionBuilder, depth: int) -> None:
    """A value that waits through a statement, which may jump, loop, or overwrite where it came from."""
    out.integer(depth)
    out.above_operand(out.statement, depth + 1)


def real_leaf(out: FunctionBuilder, _: int) -> None:
    """A float constant or global, or any leaf taken as a float."""
    way = out.way(edge_case=1, moderate=1, data=2, leaf=1)
    if way == "leaf":
        out.leaf()
    elif way == "data":
        out.with_constant(Op.LOAD4, 4 * (len(INTEGERS) + out.below(len(FLOATS))))
    else:
        out.emit(Op.CONST, out.pick(FLOATS if way == "edge_case" else _MODERATE_FLOATS))


def real_binary(out: FunctionBuilder, depth: int) -> None:
    """An operation on two floats."""
    out.two_operands(out.real, depth)
    out.emit(out.pick(_FLOAT_BINARY))


def negate(out: FunctionBuilder, depth: int) -> None:
    """A float with its sign flipped."""
    out.real(depth)
    out.emit(Op.NEGF)
