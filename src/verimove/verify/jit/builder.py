"""Builders of a random program and its functions, with the primitives that the grammar is made from."""

from collections.abc import Callable
from typing import NamedTuple

from verimove.qvm import BRANCHES, FIRST_ARGUMENT, Op
from verimove.verify.jit.choices import Choices, weighted
from verimove.verify.jit.linking import FLOATS, INT_MIN, INTEGERS, WORDS_END, Code, JumpTable, Label

Production = Callable[["FunctionBuilder", int], None]  # its second argument is how much deeper it may nest

LOAD = {1: Op.LOAD1, 2: Op.LOAD2, 4: Op.LOAD4}
STORE = {1: Op.STORE1, 2: Op.STORE2, 4: Op.STORE4}
WIDTHS = 4, 4, 4, 1, 2
_BRANCHES = sorted(BRANCHES)

DEPTH = 3  # of statements and expressions inside each other
MOST_ARGUMENTS = 5
# A frame has its callees' arguments, a loop counter for each depth, and then locals.
COUNTERS = FIRST_ARGUMENT + 4 * MOST_ARGUMENTS
LOCALS = COUNTERS + 4 * (DEPTH + 1)
_ENDLESS_FRAME = 2048  # so that the module's stack fills long before the host's
_SIZES = weighted({5: 44, 15: 64, 40: 19, 250: 1})  # once a program is this long, it only finishes up
_OVERRUN = 10  # instructions past that size, after which every expression is a leaf


def edge_case(choices: Choices) -> int:
    """A word that is likely to show a fault of arithmetic."""
    way = choices.way(simplest=1, integer=3, float=2, word=1, byte=1)
    if way == "word":
        return choices.below(1 << 32) + INT_MIN
    if way == "byte":
        return choices.below(256)
    return choices.pick({"simplest": INTEGERS[:4], "integer": INTEGERS, "float": FLOATS}[way])


def argument(index: int) -> int:
    """The offset at which ARG stores an argument."""
    return FIRST_ARGUMENT + 4 * index


class Grammar(NamedTuple):
    """The productions of each symbol, repeated to weight them. The first of each has no parts of its own."""

    integers: list[Production]
    reals: list[Production]
    statements: list[Production]


class ProgramBuilder:
    """What a program's functions share while they are generated. `size` counts their instructions."""

    def __init__(self, choices: Choices, grammar: Grammar) -> None:
        self.choices = choices
        self.size = 0
        self.limit = choices.pick(_SIZES)
        self.grammar = grammar
        self.functions: list[FunctionBuilder] = []
        self.tables: list[JumpTable] = []


class Signature(NamedTuple):
    """A function's parameters: the plain words, then a pointer, then a count of recursions."""

    words: int
    pointer_bytes: int = 0  # if it takes a pointer: how many usable bytes there are around it
    bytes_below: int = 0  # how many of those are below it
    recursive: bool = False  # it may call itself, as many times as its last argument says


class _Slot(NamedTuple):
    offset: int
    width: int


class FunctionBuilder:
    """A function while it is generated.

    Its methods append code, and so do the productions, which take it as `out`. Code for a value leaves that
    value on the operand stack.
    """

    def __init__(self, program: ProgramBuilder, signature: Signature, depth: int) -> None:
        choices = program.choices
        self.program = program
        self.signature = signature
        self.depth = depth
        self.below = choices.below
        self.pick = choices.pick
        self.way = choices.way
        self.one_in = choices.one_in
        self.outermost = not program.functions  # whether it is the one that is called from outside
        program.functions.append(self)
        self.start = Label()
        self.end = Label()
        self.code: Code = [self.start]
        # A compiler treats a frame by the worst that is done to it, so most functions keep to plain accesses.
        self.uses_pointers = self.one_in(3)
        self.overlaps = self.one_in(4)  # whether an access may straddle its slots
        self.recurses_forever = not self.outermost and self.one_in(30)
        self.locals = []
        top = LOCALS
        for _ in range(self.pick((0, 1, 1, 2, 3) if self.outermost else (0, 0, 1, 2))):
            self.locals.append(_Slot(top, self.pick(WIDTHS)))
            top += self.locals[-1].width
        self.frame = top + -top % 4
        if self.recurses_forever:
            self.frame += _ENDLESS_FRAME
        self.arguments = [_Slot(self.frame + argument(index), 4) for index in range(signature.words)]
        self.pointer_at = self.frame + argument(signature.words)  # the offset of the pointer parameter
        self.count_at = self.pointer_at + 4 if signature.pointer_bytes else self.pointer_at
        self.slots = list(self.arguments)  # those that may be read
        # The runs of adjacent slots, within which a pointer or an overlapping access may land.
        self.regions = [range(self.frame + argument(0), self.pointer_at)] if self.arguments else []
        self.keeps_arguments = True  # whether its arguments are sure to be unchanged when it returns
        self.pending_operands = 0  # not 0 while values wait on the operand stack
        self.pending_arguments = 0  # not 0 while a call would overwrite another's arguments

    def emit(self, op: Op, operand: int | Label = 0) -> None:
        """Append one instruction."""
        self.code.append((op, operand))
        self.program.size += 1

    def with_constant(self, op: Op, constant: int | Label, operand: int = 0) -> None:
        """Push `constant`, and apply `op` to it, with any `operand` of its own."""
        self.emit(Op.CONST, constant)
        self.emit(op, operand)

    def load(self, offset: int, width: int = 4) -> None:
        """Load from the frame."""
        self.emit(Op.LOCAL, offset)
        self.emit(LOAD[width])

    def global_word(self) -> int:
        """The address of one of the edge-case words."""
        return 4 * self.below(WORDS_END // 4)

    def above_operand(self, make: Callable[[int], None], depth: int) -> None:
        """Generate code while a value waits under it on the operand stack."""
        self.pending_operands += 1
        make(depth)
        self.pending_operands -= 1

    def two_operands(self, make: Callable[[int], None], depth: int) -> None:
        """Push two operands from `make`."""
        make(depth)
        self.above_operand(make, depth)

    def expand(self, productions: list[Production], depth: int) -> None:
        """Apply one of `productions`, or the first if the code is already too deep or too long."""
        start = len(self.program.choices.made)
        production = self.pick(productions)
        if depth <= 0 or self.program.size >= self.program.limit + _OVERRUN:
            production = productions[0]
        production(self, depth - 1)
        self.program.choices.end_span(start)

    def table_lookup(self, targets: list[Label], depth: int) -> None:
        """Push one of two or four `targets`, from a table in the data."""
        table = JumpTable(targets)
        self.program.tables.append(table)
        self.integer(depth)
        self.with_constant(Op.BAND, 4 * len(targets) - 4)
        self.with_constant(Op.ADD, table)
        self.emit(Op.LOAD4)

    def integer(self, depth: int) -> None:
        """Push any integer expression."""
        self.expand(self.program.grammar.integers, depth)

    def leaf(self, _: int = 0) -> None:
        """Push a constant, a global or a slot of the frame."""
        way = self.way(constant=3, data=1, slot=4)
        if way == "constant":
            self.emit(Op.CONST, edge_case(self.program.choices))
        elif way == "slot" and self.slots:
            self.load(*self.pick(self.slots))
        else:
            self.with_constant(Op.LOAD4, self.global_word())

    def if_else(self, make: Callable[[int], None], depth: int) -> None:
        """Branch to one of two pieces of code from `make`."""
        other = Label()
        done = Label()
        self.branch(other, depth)
        make(depth)
        self.with_constant(Op.JUMP, done)
        self.code.append(other)
        make(depth)
        self.code.append(done)

    def real(self, depth: int) -> None:
        """Push any float expression."""
        self.expand(self.program.grammar.reals, depth)

    def statement(self, depth: int) -> None:
        """Append any statement."""
        self.expand(self.program.grammar.statements, depth)

    def branch(self, target: int | Label, depth: int) -> None:
        """Compare two expressions, and branch to `target`."""
        op = self.pick(_BRANCHES)
        self.two_operands(self.real if op >= Op.EQF else self.integer, depth - 1)
        self.emit(op, target)
