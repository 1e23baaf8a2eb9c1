"""Code that must fault, or only just not."""

from verimove.qvm import ENTRY_FRAME, MAX_OPERANDS, STACK_BYTES, Op, library
from verimove.verify.jit.calls import system_call
from verimove.verify.jit.function import Function, Signature, weighted
from verimove.verify.jit.linking import INT_MAX, INT_MIN, MEMORY, Label


def misbehave(out: Function, depth: int) -> None:
    skip = Label()
    if out.one_in(2):
        out.branch(skip, depth)
    out.pick(_FORMS)(out)
    out.code.append(skip)


def undefined(out: Function) -> None:
    out.emit(Op.UNDEF)


def jump_wildly(out: Function) -> None:
    deeper = Label()
    way = out.below(4)
    others = [function.start for function in out.whole.functions]
    targets: list[int | Label] = [-1, 1 << 30, INT_MIN, deeper, deeper, out.end, *others]
    target = out.pick(targets)
    if way == 0:
        out.branch(target, 0)
    elif way == 1:
        out.apply(Op.JUMP, target)
    elif way == 2 and isinstance(target, Label):
        out.look_up([target, deeper], 0)
        out.emit(Op.JUMP)
    else:
        out.leaf()
        out.apply(Op.BOR, 1 << 30)
        out.emit(Op.JUMP)
    out.emit(Op.PUSH)
    out.code.append(deeper)
    out.emit(Op.UNDEF)
    out.emit(Op.POP)


def call_wildly(out: Function) -> None:
    """A target that is no function, or a system call that nothing serves."""
    inside = Label()
    way = out.below(3)
    out.code.append(inside)
    if way == 0:
        targets: list[int | Label] = [inside, inside, 1 << 30, -1, -25, ~107, ~109, ~112, INT_MIN]
        out.emit(Op.CONST, out.pick(targets))
    elif way == 1:
        out.look_up([inside, inside], 0)
    else:
        out.leaf()
        out.apply(Op.BAND, -0x10001)
        out.apply(Op.BOR, 1 << 30)
    out.emit(Op.CALL)
    out.emit(Op.POP)


def upset_operands(out: Function) -> None:
    if out.held:
        out.emit(Op.PUSH)
        out.emit(Op.LEAVE, out.frame)
    elif out.one_in(30):
        count = MAX_OPERANDS + out.below(2)
        for op in [Op.PUSH] * count + [Op.POP] * count:
            out.emit(op)
    else:
        for _ in range(out.below(3)):
            out.emit(Op.PUSH)
        for _ in range(3):
            out.emit(*out.pick(((Op.POP, 0), (Op.LEAVE, out.frame), (Op.ARG, 4))))


def call_odd_frame(out: Function) -> None:
    """Some of these frames are right, by a word. Nothing in them is read."""
    room = STACK_BYTES - ENTRY_FRAME - out.frame
    frame = out.pick((-4, 6, 0, 4, 8, room, room + 4, STACK_BYTES, (1 << 31) - 4, INT_MIN))
    callee = Function(out.whole, Signature(0), 0)
    callee.emit(Op.ENTER, frame)
    callee.apply(out.pick((Op.CALL, Op.BCOM)), -1)
    callee.emit(Op.LEAVE, out.pick((frame, frame, 12)))
    out.apply(Op.CALL, callee.start)
    out.emit(Op.POP)


def copy_outside(out: Function) -> None:
    size, edge = out.pick(((-1, 0), (INT_MIN, 0), (MEMORY + 1, 0), (8, MEMORY - 7), (2, -1), (INT_MAX, 8)))
    number = out.pick((0, 0, library.MEMSET, library.MEMCPY, library.STRNCPY))
    ends = (0, edge) if number in (0, library.MEMCPY) and out.one_in(2) else (edge, 0)
    for index, value in enumerate((*ends, size) if number else ends):
        out.emit(Op.CONST, value)
        if number:
            out.emit(Op.ARG, 8 + 4 * index)
    if number:
        system_call(out, number)
    out.emit(Op.POP if number else Op.BLOCK_COPY, size)


_FORMS = weighted(
    {undefined: 1, jump_wildly: 3, call_wildly: 3, upset_operands: 2, call_odd_frame: 3, copy_outside: 2}
)
