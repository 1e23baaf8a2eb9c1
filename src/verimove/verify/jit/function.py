"""A random function while it is written: its frame, its code, and what all forms are made from."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from verimove.qvm import Op
from verimove.verify.jit.choices import Choices
from verimove.verify.jit.linking import FLOATS, INT_MIN, INTEGERS, WORDS_END, Code, Label, Table

T = TypeVar("T")
Form = Callable[["Function", int], None]  # given how much deeper its parts may go

LOAD = {1: Op.LOAD1, 2: Op.LOAD2, 4: Op.LOAD4}
STORE = {1: Op.STORE1, 2: Op.STORE2, 4: Op.STORE4}
WIDTHS = 4, 4, 4, 1, 2
_BRANCHES = [op for op in Op if Op.EQ <= op <= Op.GEF]

DEPTH = 3  # of statements and expressions inside each other
MOST_ARGUMENTS = 5
# A frame has its callees' arguments, a loop counter for each depth, and then locals.
COUNTERS = 8 + 4 * MOST_ARGUMENTS
LOCALS = COUNTERS + 4 * (DEPTH + 1)
_RUNAWAY_FRAME = 2048  # so that the module's stack fills long before the host's
_SIZES = (5,) * 44 + (15,) * 64 + (40,) * 19 + (250,)  # once a program is this long, it only finishes up


def awkward(choices: Choices) -> int:
    kind = choices.below(8)
    if kind < 6:
        return choices.pick(FLOATS if kind > 3 else INTEGERS if kind else INTEGERS[:4])
    return choices.below(1 << 32) + INT_MIN if kind == 6 else choices.below(256)


class Grammar(NamedTuple):
    """The forms of each part, repeated to weight them. The first is the one with no parts of its own."""

    integers: list[Form]
    reals: list[Form]
    statements: list[Form]


def weighted(weights: dict[T, int]) -> list[T]:
    return [form for form, weight in weights.items() for _ in range(weight)]


class Whole:
    def __init__(self, choices: Choices, grammar: Grammar) -> None:
        self.choices = choices
        self.size = 0
        self.limit = choices.pick(_SIZES)
        self.grammar = grammar
        self.functions: list[Function] = []
        self.tables: list[Table] = []


class Signature(NamedTuple):
    """The arguments are the plain words, then the pointer, then the count."""

    words: int
    window: int = 0  # if it takes a pointer: how many usable bytes there are around it
    below: int = 0  # how many of those are below it
    counted: bool = False  # it may call itself, as many times as its last argument says


class _Slot(NamedTuple):
    offset: int
    width: int


class Function:
    """Each method appends code, as does each form. One that makes a value leaves it on the operand stack."""

    def __init__(self, whole: Whole, signature: Signature, depth: int) -> None:
        choices = whole.choices
        self.whole = whole
        self.signature = signature
        self.depth = depth
        self.below = choices.below
        self.pick = choices.pick
        self.one_in = choices.one_in
        self.outermost = not whole.functions
        whole.functions.append(self)
        self.start = Label()
        self.end = Label()
        self.code: Code = [self.start]
        # A compiler treats a frame by the worst that is done to it, so most functions keep to plain accesses.
        self.points, self.overlaps = self.one_in(3), self.one_in(4)
        self.runaway = not self.outermost and self.one_in(30)
        self.locals = []
        top = LOCALS
        for _ in range(self.pick((0, 1, 1, 2, 3) if self.outermost else (0, 0, 1, 2))):
            self.locals.append(_Slot(top, self.pick(WIDTHS)))
            top += self.locals[-1].width
        self.frame = top + -top % 4 + _RUNAWAY_FRAME * self.runaway
        self.arguments = [_Slot(self.frame + 8 + 4 * n, 4) for n in range(signature.words)]
        self.pointer_at = self.frame + 8 + 4 * signature.words
        self.count_at = self.pointer_at + 4 * bool(signature.window)
        self.slots = list(self.arguments)  # those that may be read
        self.regions = [range(self.frame + 8, self.pointer_at)] if self.arguments else []
        self.keeps_arguments = True
        self.held = 0  # whether values wait on the operand stack
        self.arguments_wait = 0  # whether a call now would overwrite another's arguments

    def emit(self, op: Op, operand: int | Label = 0) -> None:
        self.code.append((op, operand))
        self.whole.size += 1

    def apply(self, op: Op, constant: int | Label) -> None:
        self.emit(Op.CONST, constant)
        self.emit(op)

    def load(self, offset: int, width: int = 4) -> None:
        self.emit(Op.LOCAL, offset)
        self.emit(LOAD[width])

    def has_room(self) -> bool:
        return self.whole.size < self.whole.limit

    def holding(self, make: Callable[[int], None], depth: int) -> None:
        self.held += 1
        make(depth)
        self.held -= 1

    def part(self, forms: list[Form], depth: int) -> None:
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

    def integer(self, depth: int) -> None:
        self.part(self.whole.grammar.integers, depth)

    def leaf(self, _: int = 0) -> None:
        way = self.below(8)
        if way > 3 and self.slots:
            self.load(*self.pick(self.slots))
        elif way > 2:
            self.apply(Op.LOAD4, 4 * self.below(WORDS_END // 4))
        else:
            self.emit(Op.CONST, awkward(self.whole.choices))

    def either(self, make: Callable[[int], None], depth: int) -> None:
        other = Label()
        done = Label()
        self.branch(other, depth)
        make(depth)
        self.apply(Op.JUMP, done)
        self.code.append(other)
        make(depth)
        self.code.append(done)

    def real(self, depth: int) -> None:
        self.part(self.whole.grammar.reals, depth)

    def statement(self, depth: int) -> None:
        self.part(self.whole.grammar.statements, depth)

    def branch(self, target: int | Label, depth: int) -> None:
        op = self.pick(_BRANCHES)
        make = self.real if op >= Op.EQF else self.integer
        make(depth - 1)
        self.holding(make, depth - 1)
        self.emit(op, target)
