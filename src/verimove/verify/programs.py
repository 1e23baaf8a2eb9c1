"""Random programs that do only what docs/bytecode.md defines, faults included. This knows no engine.

Three rules keep them defined. A local is written before anything can read it. An address is either forced
below the stack or known to be inside a live frame. And the result of float arithmetic, whose bits are open if
it is NaN, is only compared, converted, or stored and then replaced if it is NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

from verimove.qvm import library
from verimove.qvm.machine import ENTRY_FRAME, MAX_ARGUMENTS
from verimove.qvm.module import MAX_OPERANDS, STACK_BYTES
from verimove.qvm.opcodes import Op
from verimove.verify.choices import Choices
from verimove.verify.linking import (
    FLOATS,
    INTEGERS,
    MEMORY,
    STACK,
    WORDS_END,
    ZEROS,
    Code,
    Label,
    Program,
    Table,
)

_LOAD = {1: Op.LOAD1, 2: Op.LOAD2, 4: Op.LOAD4}
_STORE = {1: Op.STORE1, 2: Op.STORE2, 4: Op.STORE4}
_WIDTHS = 4, 4, 4, 1, 2
_UNARY = Op.NEGI, Op.BCOM, Op.SEX8, Op.SEX16, Op.NEGF, Op.CVIF  # NEGF and CVIF define every bit
_BINARY = Op.ADD, Op.SUB, Op.MULI, Op.MULU, Op.BAND, Op.BOR, Op.BXOR, Op.LSH, Op.RSHI, Op.RSHU
_DIVISIONS = Op.DIVI, Op.MODI, Op.DIVU, Op.MODU
_FLOAT_BINARY = Op.ADDF, Op.SUBF, Op.MULF, Op.DIVF
_BRANCHES = [op for op in Op if Op.EQ <= op <= Op.GEF]
_MATHEMATICS = library.SQRT, library.SIN, library.COS, library.ATAN2, library.FLOOR, library.CEIL
_QUIET_NAN, _INT_MIN = 0x7FC00000, -(1 << 31)

_DEPTH = 3  # of statements and expressions inside each other
_MOST_ARGUMENTS = 5
# A frame has its callees' arguments, a loop counter for each depth, and then locals.
_COUNTERS = 8 + 4 * _MOST_ARGUMENTS
_LOCALS = _COUNTERS + 4 * (_DEPTH + 1)
_RUNAWAY_FRAME = 2048  # so that the module's stack fills long before the host's
_STEPS = 3000
_SIZES = (5,) * 44 + (15,) * 64 + (40,) * 19 + (250,)  # once a program is this long, it only finishes up


def generate(choices: Choices) -> Program:
    whole = _Whole(choices)
    count = choices.pick((0, 1, 2, 2, 3, 3, 4, MAX_ARGUMENTS))
    arguments = [_awkward(choices) for _ in range(count)]
    steps = choices.below(150) if choices.one_in(25) else _STEPS
    _Function(whole, _Signature(count), _DEPTH).write()
    code = [item for function in whole.functions for item in function.code]
    return Program(code, whole.tables, arguments, steps, whole.size)


def _awkward(choices: Choices) -> int:
    kind = choices.below(8)
    if kind < 6:
        return choices.pick(FLOATS if kind > 3 else INTEGERS if kind else INTEGERS[:4])
    return choices.below(1 << 32) + _INT_MIN if kind == 6 else choices.below(256)


class _Whole:
    def __init__(self, choices: Choices) -> None:
        self.choices, self.size, self.limit = choices, 0, choices.pick(_SIZES)
        self.functions: list[_Function] = []
        self.tables: list[Table] = []


class _Signature(NamedTuple):
    """The arguments are the plain words, then the pointer, then the count."""

    words: int
    window: int = 0  # if it takes a pointer: how many written bytes there are around it
    below: int = 0  # how many of those are below it
    counted: bool = False  # it may call itself, as many times as its last argument says


class _Slot(NamedTuple):
    offset: int
    width: int


class _Function:
    """Each method appends code. One that makes a value leaves it on the operand stack."""

    def __init__(self, whole: _Whole, signature: _Signature, depth: int) -> None:
        choices = whole.choices
        self.whole, self.signature, self.depth = whole, signature, depth
        self.below, self.pick, self.one_in = choices.below, choices.pick, choices.one_in
        self.outermost = not whole.functions
        whole.functions.append(self)
        self.start, self.end = Label(), Label()
        self.code: Code = [self.start]
        # A compiler treats a frame by the worst that is done to it, so most functions keep to plain accesses.
        self.points, self.overlaps = self.one_in(3), self.one_in(4)
        self.runaway = not self.outermost and self.one_in(30)
        self.locals, top = [], _LOCALS
        for _ in range(self.pick((0, 1, 1, 2, 3) if self.outermost else (0, 0, 1, 2))):
            self.locals.append(_Slot(top, self.pick(_WIDTHS)))
            top += self.locals[-1].width
        self.frame = top + -top % 4 + _RUNAWAY_FRAME * self.runaway
        self.arguments = [_Slot(self.frame + 8 + 4 * n, 4) for n in range(signature.words)]
        self.pointer_at = self.frame + 8 + 4 * signature.words
        self.count_at = self.pointer_at + 4 * bool(signature.window)
        self.slots = list(self.arguments)  # those that have been written
        self.regions = [range(self.frame + 8, self.pointer_at)] if self.arguments else []
        self.keeps_arguments = True
        self.held = 0  # whether values wait on the operand stack
        self.arguments_wait = 0  # whether a call now would overwrite another's arguments

    def write(self) -> None:
        self.emit(Op.ENTER, self.frame)
        for slot in self.locals:
            self.emit(Op.LOCAL, slot.offset)
            self.leaf()
            self.emit(_STORE[slot.width])
            self.slots.append(slot)
        if self.locals:
            self.regions.append(range(_LOCALS, sum(self.locals[-1])))
        if self.signature.window:
            self.assign_through_argument()
        if self.signature.counted or self.runaway:
            self.recurse()
        while self.has_room():
            start = len(self.whole.choices.made)
            if not self.below(24 if self.outermost else 2):
                break
            self.statement(self.depth)
            self.whole.choices.end_part(start)
        for slot in self.locals:
            self.emit(Op.CONST, ZEROS + 256 * (1 + self.whole.functions.index(self) % 64) + slot.offset)
            self.load(*slot)
            self.emit(_STORE[slot.width])
        self.integer(self.depth - 1)
        self.emit(Op.POP if self.one_in(400) else Op.LEAVE, self.frame)
        self.code.append(self.end)

    def emit(self, op: Op, operand: int | Label = 0) -> None:
        self.code.append((op, operand))
        self.whole.size += 1

    def apply(self, op: Op, constant: int | Label) -> None:
        self.emit(Op.CONST, constant)
        self.emit(op)

    def load(self, offset: int, width: int = 4) -> None:
        self.emit(Op.LOCAL, offset)
        self.emit(_LOAD[width])

    def has_room(self) -> bool:
        return self.whole.size < self.whole.limit

    def holding(self, make: Callable[[int], None], depth: int) -> None:
        self.held += 1
        make(depth)
        self.held -= 1

    def part(self, forms: "list[Callable[[_Function, int], None]]", depth: int) -> None:
        """The first form is the one with no parts of its own."""
        start = len(self.whole.choices.made)
        form = self.pick(forms)
        (form if depth > 0 and self.whole.size < self.whole.limit + 10 else forms[0])(self, depth - 1)
        self.whole.choices.end_part(start)

    def look_up(self, targets: list[Label], depth: int) -> None:
        """One of two or four targets, from a table in data."""
        self.whole.tables.append(table := Table(targets))
        self.integer(depth)
        self.apply(Op.BAND, 4 * len(targets) - 4)
        self.apply(Op.ADD, table)
        self.emit(Op.LOAD4)

    # Addresses

    def address(self, size: int, depth: int) -> None:
        """Of `size` written bytes, wherever they are."""
        way = self.below(8)
        if way >= 6 and self.signature.window >= size:
            self.through_argument(size)
        elif way < 3 or not self.frame_address(size, depth, self.points and way > 3):
            self.data_address(size, depth)

    def data_address(self, size: int, depth: int) -> None:
        way = self.below(8)
        if way >= 6 and depth >= 0:
            self.integer(depth)
            self.apply(Op.BAND, -MEMORY | WORDS_END - 1)
            if way == 7:
                self.apply(Op.BOR, ZEROS)
        elif way == 5 and self.outermost:  # only here is the stack pointer known
            self.emit(Op.LOCAL, self.pick((0, -MEMORY)) + ENTRY_FRAME + self.frame + self.below(WORDS_END))
        elif way == 4:
            self.emit(
                Op.CONST, self.pick((STACK - size, 0, ZEROS - 1)) + self.pick((0, MEMORY, -MEMORY, _INT_MIN))
            )
        else:
            self.emit(Op.CONST, self.below(WORDS_END) if way == 3 else 4 * self.below(WORDS_END // 4))

    def frame_address(self, size: int, depth: int, indirect: bool) -> bool:
        """False, with no code, if the frame has no such place."""
        if self.overlaps or indirect:
            regions = [region for region in self.regions if len(region) >= size]
            places = [place for region in regions for place in region[: len(region) - size + 1]]
        else:
            places = [slot.offset for slot in self.slots if slot.width == size]
        if not places:
            return False
        place = self.pick(places)
        self.keeps_arguments &= place < self.frame and not indirect
        if indirect:
            self.point_at(place, place + 4 in places, depth)
        else:
            self.emit(Op.LOCAL, place + MEMORY * self.one_in(40))
        return True

    def point_at(self, place: int, next_too: bool, depth: int) -> None:
        """From the address of any slot, so upwards or downwards, and between locals and arguments."""
        anchor, way = self.pick(self.slots).offset, self.below(5)
        if way == 1:  # by way of memory
            self.emit(Op.CONST, ZEROS)
            self.emit(Op.LOCAL, anchor)
            self.emit(Op.STORE4)
            self.apply(Op.LOAD4, ZEROS)
        else:
            self.emit(Op.LOCAL, anchor)
        if way == 2:
            self.apply(Op.SUB, anchor - place)
        elif place != anchor:
            self.apply(Op.ADD, place - anchor)
        if way > 2 and next_too:
            self.holding(self.integer, depth)
            self.apply(Op.BAND, 4)
            self.emit(Op.ADD)

    def through_argument(self, size: int) -> None:
        self.load(self.pointer_at)
        if offset := self.below(self.signature.window - size + 1) - self.signature.below:
            self.apply(Op.ADD, offset)

    def either_address(self, size: int, depth: int) -> None:
        if self.points and self.one_in(6):
            self.keeps_arguments = False
            self.either(lambda depth: self.address(size, depth), depth)
        else:
            self.address(size, depth)

    # Values whose every bit is defined

    def integer(self, depth: int) -> None:
        self.part(_INTEGER_FORMS, depth)

    def leaf(self, _: int = 0) -> None:
        way = self.below(8)
        if way > 3 and self.slots:
            self.load(*self.pick(self.slots))
        elif way > 2:
            self.apply(Op.LOAD4, 4 * self.below(WORDS_END // 4))
        else:
            self.emit(Op.CONST, _awkward(self.whole.choices))

    def zero(self, _: int) -> None:
        self.emit(Op.PUSH)

    def fetch(self, depth: int) -> None:
        width = self.pick(_WIDTHS)
        self.either_address(width, depth)
        self.emit(_LOAD[width])

    def unary(self, depth: int) -> None:
        self.integer(depth)
        self.emit(self.pick(_UNARY))

    def binary(self, depth: int) -> None:
        self.integer(depth)
        self.holding(self.integer, depth)
        self.emit(self.pick(_BINARY))

    def divide(self, depth: int) -> None:
        self.integer(depth)
        self.holding(self.integer, depth)
        if not self.one_in(3):
            self.apply(Op.BOR, 1)
        self.emit(self.pick(_DIVISIONS))

    def truncate(self, depth: int) -> None:
        self.real(depth + 1)
        self.emit(Op.CVFI)

    def choose(self, depth: int) -> None:
        self.either(self.integer, depth)

    def interrupt(self, depth: int) -> None:
        """A value that waits through a statement, which may jump, loop, or overwrite where it came from."""
        self.integer(depth)
        self.holding(self.statement, depth + 1)

    def either(self, make: Callable[[int], None], depth: int) -> None:
        other, done = Label(), Label()
        self.branch(other, depth)
        make(depth)
        self.apply(Op.JUMP, done)
        self.code.append(other)
        make(depth)
        self.code.append(done)

    # Floats, which may be a NaN of any bits

    def real(self, depth: int) -> None:
        self.part(_REAL_FORMS, depth)

    def real_leaf(self, _: int) -> None:
        way = self.below(5)
        if way < 2:
            self.emit(Op.CONST, self.pick(FLOATS) if way == 0 else 0x3C000000 + self.below(1 << 27))
        elif way < 4:
            self.apply(Op.LOAD4, 4 * (len(INTEGERS) + self.below(len(FLOATS))))
        else:
            self.leaf()

    def real_binary(self, depth: int) -> None:
        self.real(depth)
        self.holding(self.real, depth)
        self.emit(self.pick(_FLOAT_BINARY))

    def negate(self, depth: int) -> None:
        self.real(depth)
        self.emit(Op.NEGF)

    def mathematics(self, depth: int) -> None:
        if self.arguments_wait:
            return self.real_binary(depth)
        number = self.pick(_MATHEMATICS)
        self.pass_arguments([self.real] * (2 if number == library.ATAN2 else 1), depth)
        self.system_call(number)

    # Calls

    def pass_arguments(self, makers: list[Callable[[int], None]], depth: int) -> None:
        if self.one_in(3):  # all wait on the operand stack, so they may be calls themselves
            for make in makers:
                self.holding(make, depth)
            for index in reversed(range(len(makers))):
                self.emit(Op.ARG, 8 + 4 * index)
            return
        self.arguments_wait += 1
        for index, make in enumerate(makers):
            make(depth)
            self.emit(Op.ARG, 8 + 4 * index)
        self.arguments_wait -= 1

    def system_call(self, number: int) -> None:
        if self.one_in(4):
            self.apply(Op.BCOM, number)
        else:
            self.emit(Op.CONST, ~number)
        self.emit(Op.CALL)

    def call(self, depth: int) -> None:
        if self.arguments_wait:
            return self.binary(depth)
        makers: list[Callable[[int], None]] = [self.integer] * self.below(_MOST_ARGUMENTS - 1)
        signature = _Signature(len(makers), counted=self.one_in(5))
        if self.signature.window and self.one_in(2):
            signature = signature._replace(window=self.signature.window, below=self.signature.below)
            makers.append(lambda _: self.load(self.pointer_at))
        elif self.points and self.regions:
            region = self.pick(self.regions)
            signature = signature._replace(window=len(region), below=self.below(len(region)))
            self.keeps_arguments = False
            makers.append(lambda _: self.emit(Op.LOCAL, region[signature.below]))
        if signature.counted:
            makers.append(lambda _: self.emit(Op.CONST, self.below(5)))
        self.pass_arguments(makers, depth - 1)
        self.arguments_wait += 1
        self.call_new_function(signature, depth)
        self.arguments_wait -= 1

    def call_new_function(self, signature: _Signature, depth: int) -> None:
        way, callees = self.below(8), list[_Function]()
        for _ in range(2 if way == 7 else 1):
            callees.append(_Function(self.whole, signature, max(self.depth - 1, 1)))
            callees[-1].write()
        first, last = callees[0].start, callees[-1].start
        if way >= 6 and self.one_in(2):
            targets = [first, last]
            self.either(lambda _: self.emit(Op.CONST, targets.pop()), 0)
        elif way >= 6:
            self.look_up([first, last], 0)
        else:
            if way == 5 and callees[0].keeps_arguments:  # they are still there for a second call
                self.apply(Op.CALL, first)
                self.emit(Op.POP)
            self.emit(Op.CONST, first)
        self.emit(Op.CALL)

    def recurse(self) -> None:
        done, signature = Label(), self.signature
        if not self.runaway:
            self.load(self.count_at)
            self.emit(Op.PUSH)
            self.emit(Op.LEI, done)
        self.emit(Op.CONST, 4 * self.below(WORDS_END // 4))
        for index in range(signature.words):
            self.leaf()
            self.emit(Op.ARG, 8 + 4 * index)
        if signature.window:
            self.load(self.pointer_at)
            self.emit(Op.ARG, self.pointer_at - self.frame)
        if signature.counted:
            self.load(self.count_at)
            self.apply(Op.SUB, 1)
            self.emit(Op.ARG, self.count_at - self.frame)
        self.apply(Op.CALL, self.start)
        self.emit(Op.STORE4)
        self.code.append(done)

    # Statements

    def statement(self, depth: int) -> None:
        self.part(_STATEMENT_FORMS, depth)

    def assign(self, depth: int) -> None:
        width = self.pick(_WIDTHS)
        self.either_address(width, depth - 1)
        self.holding(self.integer, depth)
        self.emit(_STORE[width])

    def assign_through_argument(self) -> None:
        width = self.pick([width for width in _WIDTHS if width <= self.signature.window])
        self.through_argument(width)
        self.holding(self.integer, 1)
        self.emit(_STORE[width])

    def assign_real(self, depth: int) -> None:
        """Nothing between the store and its repair can fault."""
        words = [slot.offset for slot in self.locals if slot.width == 4]
        place = (Op.LOCAL, self.pick(words)) if words else (Op.CONST, 4 * self.below(WORDS_END // 4))
        self.emit(*place)
        self.holding(self.real_binary if self.below(3) else self.real, depth)
        self.emit(Op.STORE4)
        for _ in range(2):
            self.emit(*place)
            self.emit(Op.LOAD4)
        self.emit(Op.EQF, done := Label())
        self.emit(*place)
        self.apply(Op.STORE4, _QUIET_NAN)
        self.code.append(done)

    def assign_by_arg(self, depth: int) -> None:
        """ARG is a store like any other, into a local or where one can read it."""
        words = [slot.offset for slot in self.locals if slot.width == 4]
        self.emit(Op.CONST, 4 * self.below(WORDS_END // 4))
        self.holding(self.integer, depth)
        self.emit(Op.ARG, place := self.pick([4 if self.arguments_wait else 8, *words]))
        self.load(place)
        self.emit(Op.STORE4)

    def keep_call(self, depth: int) -> None:
        self.emit(Op.CONST, 4 * self.below(WORDS_END // 4))
        self.holding(self.call, depth)
        self.emit(Op.STORE4)

    def discard(self, depth: int) -> None:
        self.integer(depth)
        self.emit(Op.POP)

    def idle(self, _: int) -> None:
        self.emit(self.pick((Op.IGNORE, Op.BREAK)))

    def copy(self, depth: int) -> None:
        size, way = self.pick((4, 0, 1, 3, 8, 12, 37, 100)), self.below(6)

        def block(depth: int) -> None:
            if self.points:
                self.keeps_arguments = False
            (self.address if self.points else self.data_address)(size, depth)

        if way < 3 or self.arguments_wait:
            block(depth - 1)
            self.holding(block, depth - 1)
            self.emit(Op.BLOCK_COPY, size)
            return
        number = (library.MEMSET, library.MEMCPY, library.STRNCPY)[way - 3]
        source = self.integer if number == library.MEMSET else block
        self.pass_arguments([block, source, lambda _: self.emit(Op.CONST, size)], depth - 1)
        self.system_call(number)
        self.emit(Op.POP)

    def branch(self, target: int | Label, depth: int) -> None:
        op = self.pick(_BRANCHES)
        make = self.real if op >= Op.EQF else self.integer
        make(depth - 1)
        self.holding(make, depth - 1)
        self.emit(op, target)

    def maybe(self, depth: int) -> None:
        self.branch(skip := Label(), depth)
        self.statement(depth)
        self.code.append(skip)

    def one_or_other(self, depth: int) -> None:
        self.either(self.statement, depth)

    def leave_early(self, depth: int) -> None:
        if self.held:
            return self.maybe(depth)
        self.branch(skip := Label(), depth)
        self.integer(depth)
        self.emit(Op.LEAVE, self.frame)
        self.code.append(skip)

    def loop(self, depth: int) -> None:
        """Now and then it has a second way in, which no structured language can write."""
        counter, top, middle, done = _COUNTERS + 4 * depth, Label(), Label(), Label()
        self.emit(Op.LOCAL, counter)
        self.apply(Op.STORE4, 1 + self.below(5))
        if self.one_in(5):
            self.branch(middle, 0)
        self.code.append(top)
        self.statement(depth)
        self.code.append(middle)
        self.emit(Op.LOCAL, counter)
        self.load(counter)
        self.apply(Op.SUB, 1)
        self.emit(Op.STORE4)
        self.load(counter)
        self.emit(Op.PUSH)
        if self.one_in(2):
            self.emit(Op.LEI, done)
            self.apply(Op.JUMP, top)
        else:
            self.emit(Op.GTI, top)
        self.code.append(done)

    def repeat(self, depth: int) -> None:
        """Until a condition fails, which may be never."""
        self.code.append(top := Label())
        self.statement(depth)
        self.branch(top, depth)

    def switch(self, depth: int) -> None:
        """Cases fall through. One may come before the jump, which then runs until the budget ends it."""
        cases, way = [Label(), Label()], self.below(8)
        if way == 7:
            self.code.append(cases[1])
        if self.held:  # only an earlier jump to it gives the first case its depth
            self.branch(cases[0], 0)
        if way < 4:
            self.look_up(cases * self.pick((1, 2)), depth)
        elif way == 4:
            self.emit(Op.CONST, self.pick(cases))
            self.emit(Op.IGNORE)
        else:
            targets = list(cases)
            self.either(lambda _: self.emit(Op.CONST, targets.pop()), depth)
        self.emit(Op.JUMP)
        for case in cases[: 1 if way == 7 else 2]:
            self.code.append(case)
            self.statement(depth - 1)

    # Faults

    def misbehave(self, depth: int) -> None:
        skip = Label()
        if self.one_in(2):
            self.branch(skip, depth)
        self.pick(_FAULT_FORMS)(self)
        self.code.append(skip)

    def undefined(self) -> None:
        self.emit(Op.UNDEF)

    def jump_wildly(self) -> None:
        deeper, way = Label(), self.below(4)
        others = [function.start for function in self.whole.functions]
        targets: list[int | Label] = [-1, 1 << 30, _INT_MIN, deeper, deeper, self.end, *others]
        target = self.pick(targets)
        if way == 0:
            self.branch(target, 0)
        elif way == 1:
            self.apply(Op.JUMP, target)
        elif way == 2 and isinstance(target, Label):
            self.look_up([target, deeper], 0)
            self.emit(Op.JUMP)
        else:
            self.leaf()
            self.apply(Op.BOR, 1 << 30)
            self.emit(Op.JUMP)
        self.emit(Op.PUSH)
        self.code.append(deeper)
        self.emit(Op.UNDEF)
        self.emit(Op.POP)

    def call_wildly(self) -> None:
        """A target that is no function, or a system call that nothing serves."""
        inside, way = Label(), self.below(3)
        self.code.append(inside)
        if way == 0:
            targets: list[int | Label] = [inside, inside, 1 << 30, -1, -25, ~107, ~109, ~112, _INT_MIN]
            self.emit(Op.CONST, self.pick(targets))
        elif way == 1:
            self.look_up([inside, inside], 0)
        else:
            self.leaf()
            self.apply(Op.BAND, -0x10001)
            self.apply(Op.BOR, 1 << 30)
        self.emit(Op.CALL)
        self.emit(Op.POP)

    def upset_operands(self) -> None:
        if self.held:
            self.emit(Op.PUSH)
            self.emit(Op.LEAVE, self.frame)
        elif self.one_in(30):
            count = MAX_OPERANDS + self.below(2)
            for op in [Op.PUSH] * count + [Op.POP] * count:
                self.emit(op)
        else:
            for _ in range(self.below(3)):
                self.emit(Op.PUSH)
            for _ in range(3):
                self.emit(*self.pick(((Op.POP, 0), (Op.LEAVE, self.frame), (Op.ARG, 4))))

    def call_odd_frame(self) -> None:
        """Some of these frames are right, by a word. Nothing in them is read."""
        room = STACK_BYTES - ENTRY_FRAME - self.frame
        frame = self.pick((-4, 6, 0, 4, 8, room, room + 4, STACK_BYTES, (1 << 31) - 4, _INT_MIN))
        callee = _Function(self.whole, _Signature(0), 0)
        callee.emit(Op.ENTER, frame)
        callee.apply(self.pick((Op.CALL, Op.BCOM)), -1)
        callee.emit(Op.LEAVE, self.pick((frame, frame, 12)))
        self.apply(Op.CALL, callee.start)
        self.emit(Op.POP)

    def copy_outside(self) -> None:
        size, edge = self.pick(
            ((-1, 0), (_INT_MIN, 0), (MEMORY + 1, 0), (8, MEMORY - 7), (2, -1), ((1 << 31) - 1, 8))
        )
        number = self.pick((0, 0, library.MEMSET, library.MEMCPY, library.STRNCPY))
        ends = (0, edge) if number in (0, library.MEMCPY) and self.one_in(2) else (edge, 0)
        for index, value in enumerate((*ends, size) if number else ends):
            self.emit(Op.CONST, value)
            if number:
                self.emit(Op.ARG, 8 + 4 * index)
        if number:
            self.system_call(number)
        self.emit(Op.POP if number else Op.BLOCK_COPY, size)


def _weighted(**weights: int) -> list[Callable[..., None]]:
    return [getattr(_Function, name) for name, weight in weights.items() for _ in range(weight)]


_INTEGER_FORMS = _weighted(
    leaf=18, zero=1, fetch=6, unary=5, binary=10, divide=3, truncate=3, choose=2, interrupt=2, call=1
)
_REAL_FORMS = _weighted(real_leaf=4, integer=1, real_binary=5, negate=1, mathematics=2)
_STATEMENT_FORMS = _weighted(
    assign=12, assign_real=4, assign_by_arg=1, keep_call=5, discard=1, idle=1, copy=4, maybe=3,
    one_or_other=2, leave_early=1, loop=4, repeat=1, switch=3, misbehave=3,
)  # fmt: skip
_FAULT_FORMS = _weighted(
    undefined=1, jump_wildly=3, call_wildly=3, upset_operands=2, call_odd_frame=3, copy_outside=2
)
