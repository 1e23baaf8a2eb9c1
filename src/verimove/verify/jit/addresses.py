"""Addresses of usable bytes: in the data, in the frame, or behind a pointer that was passed."""

from verimove.qvm import ENTRY_FRAME, Op
from verimove.verify.jit.function import Function
from verimove.verify.jit.linking import INT_MIN, MEMORY, STACK, WORDS_END, ZEROS


def address(out: Function, size: int, depth: int) -> None:
    """Of `size` usable bytes, wherever they are."""
    way = out.below(8)
    if way >= 6 and out.signature.window >= size:
        through_argument(out, size)
    elif way < 3 or not frame_address(out, size, depth, out.points and way > 3):
        data_address(out, size, depth)


def data_address(out: Function, size: int, depth: int) -> None:
    way = out.below(8)
    if way >= 6 and depth >= 0:
        out.integer(depth)
        out.apply(Op.BAND, -MEMORY | WORDS_END - 1)
        if way == 7:
            out.apply(Op.BOR, ZEROS)
    elif way == 5 and out.outermost:  # only here is the stack pointer known
        out.emit(Op.LOCAL, out.pick((0, -MEMORY)) + ENTRY_FRAME + out.frame + out.below(WORDS_END))
    elif way == 4:
        out.emit(Op.CONST, out.pick((STACK - size, 0, ZEROS - 1)) + out.pick((0, MEMORY, -MEMORY, INT_MIN)))
    else:
        out.emit(Op.CONST, out.below(WORDS_END) if way == 3 else 4 * out.below(WORDS_END // 4))


def frame_address(out: Function, size: int, depth: int, indirect: bool) -> bool:
    """False, with no code, if the frame has no such place."""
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
        point_at(out, place, place + 4 in places, depth)
    else:
        out.emit(Op.LOCAL, place + MEMORY * out.one_in(40))
    return True


def point_at(out: Function, place: int, next_too: bool, depth: int) -> None:
    """From the address of any slot, so upwards or downwards, and between locals and arguments."""
    anchor = out.pick(out.slots).offset
    way = out.below(5)
    if way == 1:  # by way of memory
        out.emit(Op.CONST, ZEROS)
        out.emit(Op.LOCAL, anchor)
        out.emit(Op.STORE4)
        out.apply(Op.LOAD4, ZEROS)
    else:
        out.emit(Op.LOCAL, anchor)
    if way == 2:
        out.apply(Op.SUB, anchor - place)
    elif place != anchor:
        out.apply(Op.ADD, place - anchor)
    if way > 2 and next_too:
        out.holding(out.integer, depth)
        out.apply(Op.BAND, 4)
        out.emit(Op.ADD)


def through_argument(out: Function, size: int) -> None:
    out.load(out.pointer_at)
    if offset := out.below(out.signature.window - size + 1) - out.signature.below:
        out.apply(Op.ADD, offset)


def either_address(out: Function, size: int, depth: int) -> None:
    if out.points and out.one_in(6):
        out.keeps_arguments = False
        out.either(lambda depth: address(out, size, depth), depth)
    else:
        address(out, size, depth)
