"""Writing LLVM IR, and lowering the instructions that only compute.

The IR is written as text, which is many times quicker than building llvmlite's objects. Each case of
arithmetic that LLVM leaves undefined is given its result here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from verimove.qvm.machine import FaultKind
from verimove.qvm.opcodes import Op

_RARELY = '!prof !{!"branch_weights", i32 1, i32 9999}'


class Operand(NamedTuple):
    """A value on the operand stack during translation.

    A "const" holds its number, and a "local" its offset in the frame. An "i32" or a "float" holds the name of
    an LLVM value.
    """

    kind: str
    value: int | str


class IRWriter:
    """The body of one LLVM function. The `cold` blocks, which report faults, go after the `lines`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.cold: list[str] = []
        self.instruction = 0  # the one being translated, which a fault names
        self._count = 0

    def name(self) -> str:
        """A new name for a value or a label."""
        self._count += 1
        return f"v{self._count}"

    def emit(self, text: str) -> None:
        """Append instructions that have no result."""
        self.lines.append(text)

    def let(self, text: str) -> str:
        """Append an instruction, and return the name of its result."""
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {text}")
        return name

    def fault_label(self, kind: FaultKind, detail: int | str = 0) -> str:
        """The label of a new block that reports a fault and unwinds."""
        label = self.name()
        report = f"call void @fault(ptr %m, i32 {kind:d}, i32 {self.instruction}, i32 {detail})"
        self.cold += [f"{label}:", report, "br label %unwind"]
        return label

    def fault(self, kind: FaultKind, detail: int | str = 0) -> None:
        """End the block with a fault."""
        self.emit(f"br label %{self.fault_label(kind, detail)}")

    def branch_rarely(self, condition: str, label: str) -> None:
        """Go to `label` if an unlikely condition holds."""
        rest = self.name()
        self.emit(f"br i1 {condition}, label %{label}, label %{rest}, {_RARELY}\n{rest}:")

    @contextmanager
    def rarely(self, condition: str) -> Iterator[None]:
        """What the `with` block writes runs only if an unlikely condition holds."""
        aside = self.name()
        rest = self.name()
        self.emit(f"br i1 {condition}, label %{aside}, label %{rest}, {_RARELY}\n{aside}:")
        yield
        self.emit(f"br label %{rest}\n{rest}:")

    def fault_if(self, test: str, kind: FaultKind) -> None:
        """Fault if the instruction `test` gives true."""
        self.branch_rarely(self.let(test), self.fault_label(kind))

    def charge(self, steps: int | str) -> None:
        """Take `steps` from the step budget."""
        before = self.let("load i64, ptr %steps")
        left = self.let(f"sub nsw i64 {before}, {steps}")
        self.emit(f"store i64 {left}, ptr %steps")
        self.fault_if(f"icmp slt i64 {left}, 0", FaultKind.STEP_BUDGET)

    def as_word(self, operand: Operand) -> str:
        """The operand's bits as an i32."""
        if operand.kind == "local":
            return self.let(f"add i32 %sp.word, {operand.value}")
        if operand.kind == "float":
            return self.let(f"bitcast float {operand.value} to i32")
        return str(operand.value)

    def as_float(self, operand: Operand) -> str:
        """The operand's bits as a float."""
        if operand.kind == "float":
            return str(operand.value)
        return self.let(f"bitcast i32 {self.as_word(operand)} to float")


_INT_MIN = -(1 << 31)
_INTEGER_OPS = {Op.ADD: "add", Op.SUB: "sub", Op.MULI: "mul", Op.MULU: "mul"}
_INTEGER_OPS |= {Op.BAND: "and", Op.BOR: "or", Op.BXOR: "xor"}
_SHIFTS = {Op.LSH: "shl", Op.RSHI: "ashr", Op.RSHU: "lshr"}
_DIVISIONS = {Op.DIVI: "sdiv", Op.DIVU: "udiv", Op.MODI: "srem", Op.MODU: "urem"}
_FLOAT_OPS = {Op.ADDF: "fadd", Op.SUBF: "fsub", Op.MULF: "fmul", Op.DIVF: "fdiv"}
# The predicates of the branches, in the order of their opcodes.
_WORD_TESTS = dict(enumerate(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"], Op.EQ))
_FLOAT_TESTS = dict(enumerate(["oeq", "une", "olt", "ole", "ogt", "oge"], Op.EQF))


def lower_compare(ir: IRWriter, op: Op, a: Operand, b: Operand) -> str:
    """The condition of a branch."""
    if op in _FLOAT_TESTS:
        return ir.let(f"fcmp {_FLOAT_TESTS[op]} float {ir.as_float(a)}, {ir.as_float(b)}")
    return ir.let(f"icmp {_WORD_TESTS[op]} i32 {ir.as_word(a)}, {ir.as_word(b)}")


def lower_binary(ir: IRWriter, op: Op, left: Operand, right: Operand) -> Operand:
    """The result of an arithmetic instruction with two operands. Known addresses are folded."""
    if op in _FLOAT_OPS:
        return Operand("float", ir.let(f"{_FLOAT_OPS[op]} float {ir.as_float(left)}, {ir.as_float(right)}"))
    if op is Op.ADD and left.kind in ("const", "local") and right.kind == "const":
        total = int(left.value) + int(right.value)
        return Operand(left.kind, (total - _INT_MIN) % (1 << 32) + _INT_MIN)
    a = ir.as_word(left)
    b = ir.as_word(right)
    if op in _SHIFTS:
        count = ir.let(f"and i32 {b}, 31")
        return Operand("i32", ir.let(f"{_SHIFTS[op]} i32 {a}, {count}"))
    if op in _INTEGER_OPS:
        return Operand("i32", ir.let(f"{_INTEGER_OPS[op]} i32 {a}, {b}"))
    ir.fault_if(f"icmp eq i32 {b}, 0", FaultKind.DIVISION_BY_ZERO)
    if op in (Op.DIVI, Op.MODI):  # a / -1 is -a / 1, which cannot overflow
        negating = ir.let(f"icmp eq i32 {b}, -1")
        negated = ir.let(f"sub i32 0, {a}")
        a = ir.let(f"select i1 {negating}, i32 {negated}, i32 {a}")
        b = ir.let(f"select i1 {negating}, i32 1, i32 {b}")
    return Operand("i32", ir.let(f"{_DIVISIONS[op]} i32 {a}, {b}"))


def lower_unary(ir: IRWriter, op: Op, value: Operand) -> Operand:
    """The result of an arithmetic instruction with one operand."""
    if op is Op.NEGF:
        return Operand("float", ir.let(f"fneg float {ir.as_float(value)}"))
    if op is Op.CVIF:
        return Operand("float", ir.let(f"sitofp i32 {ir.as_word(value)} to float"))
    if op is Op.CVFI:
        real = ir.as_float(value)
        magnitude = ir.let(f"call float @llvm.fabs.f32(float {real})")
        fits = ir.let(f"fcmp olt float {magnitude}, {-_INT_MIN}.0")
        truncated = ir.let(f"fptosi float {real} to i32")
        return Operand("i32", ir.let(f"select i1 {fits}, i32 {truncated}, i32 {_INT_MIN}"))
    if op in (Op.SEX8, Op.SEX16):
        narrow = "i8" if op is Op.SEX8 else "i16"
        low_bits = ir.let(f"trunc i32 {ir.as_word(value)} to {narrow}")
        return Operand("i32", ir.let(f"sext {narrow} {low_bits} to i32"))
    minuend = 0 if op is Op.NEGI else -1  # BCOM is -1 - x
    return Operand("i32", ir.let(f"sub i32 {minuend}, {ir.as_word(value)}"))
