"""The instructions that only compute. Each case that LLVM leaves undefined is given its result here."""

from verimove.qvm.jit.writer import Operand, Writer
from verimove.qvm.machine import Kind
from verimove.qvm.opcodes import Op

_ON_WORDS = {
    Op.ADD: "add",
    Op.SUB: "sub",
    Op.MULI: "mul",
    Op.MULU: "mul",
    Op.BAND: "and",
    Op.BOR: "or",
    Op.BXOR: "xor",
}
_SHIFTS = {Op.LSH: "shl", Op.RSHI: "ashr", Op.RSHU: "lshr"}
_DIVISIONS = {Op.DIVI: "sdiv", Op.DIVU: "udiv", Op.MODI: "srem", Op.MODU: "urem"}
_ON_FLOATS = {Op.ADDF: "fadd", Op.SUBF: "fsub", Op.MULF: "fmul", Op.DIVF: "fdiv"}
_WORD_TESTS = dict(zip(range(Op.EQ, Op.EQF), "eq ne slt sle sgt sge ult ule ugt uge".split(), strict=True))  # noqa: SIM905
_FLOAT_TESTS = dict(zip(range(Op.EQF, Op.GEF + 1), ["oeq", "une", "olt", "ole", "ogt", "oge"], strict=True))


def compare(w: Writer, op: Op, a: Operand, b: Operand) -> str:
    if op in _FLOAT_TESTS:
        return w.let(f"fcmp {_FLOAT_TESTS[op]} float {w.real(a)}, {w.real(b)}")
    return w.let(f"icmp {_WORD_TESTS[op]} i32 {w.word(a)}, {w.word(b)}")


def binary(w: Writer, op: Op, left: Operand, right: Operand) -> Operand:
    if op in _ON_FLOATS:
        return Operand("float", w.let(f"{_ON_FLOATS[op]} float {w.real(left)}, {w.real(right)}"))
    if op is Op.ADD and left.kind in ("const", "local") and right.kind == "const":  # a field's known address
        return Operand(left.kind, (int(left.value) + int(right.value) + (1 << 31)) % (1 << 32) - (1 << 31))
    a = w.word(left)
    b = w.word(right)
    if op in _SHIFTS:
        return Operand("i32", w.let(f"{_SHIFTS[op]} i32 {a}, {w.let(f'and i32 {b}, 31')}"))
    if op in _ON_WORDS:
        return Operand("i32", w.let(f"{_ON_WORDS[op]} i32 {a}, {b}"))
    w.fault_if(w.let(f"icmp eq i32 {b}, 0"), Kind.DIVISION_BY_ZERO)
    if op in (Op.DIVI, Op.MODI):  # a / -1 is -a / 1, which cannot overflow
        negating = w.let(f"icmp eq i32 {b}, -1")
        a = w.let(f"select i1 {negating}, i32 {w.let(f'sub i32 0, {a}')}, i32 {a}")
        b = w.let(f"select i1 {negating}, i32 1, i32 {b}")
    return Operand("i32", w.let(f"{_DIVISIONS[op]} i32 {a}, {b}"))


def unary(w: Writer, op: Op, value: Operand) -> Operand:
    if op is Op.NEGF:
        return Operand("float", w.let(f"fneg float {w.real(value)}"))
    if op is Op.CVIF:
        return Operand("float", w.let(f"sitofp i32 {w.word(value)} to float"))
    if op is Op.CVFI:
        real = w.real(value)
        fits = w.let(f"fcmp olt float {w.let(f'call float @llvm.fabs.f32(float {real})')}, 2147483648.0")
        return Operand(
            "i32", w.let(f"select i1 {fits}, i32 {w.let(f'fptosi float {real} to i32')}, i32 -2147483648")
        )
    if op in (Op.SEX8, Op.SEX16):
        narrow = "i8" if op is Op.SEX8 else "i16"
        return Operand(
            "i32", w.let(f"sext {narrow} {w.let(f'trunc i32 {w.word(value)} to {narrow}')} to i32")
        )
    return Operand("i32", w.let(f"sub i32 {0 if op is Op.NEGI else -1}, {w.word(value)}"))  # BCOM is -1 - x
