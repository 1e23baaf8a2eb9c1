"""The machine operations of the sieve, on four shadows at once. Some lanes hold integers, as bits."""

from llvmlite import ir

from verimove.lowlevel.primitives import F32X4, F64, I32, I64, Builder, Value, call, primitive
from verimove.lowlevel.structs import Double, Ptr, Vec
from verimove.space.engine.records import Shadow

TAGS = 256
MISS = 0x7F80_0000  # bits from infinity's up: NaNs and negative numbers too
_I32X4, _F64X4 = ir.VectorType(I32, 4), ir.VectorType(F64, 4)


def _shuffle(b: Builder, u: Value, v: Value, *lanes: int) -> Value:
    return b.shuffle_vector(u, v, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _splat(b: Builder, value: Value) -> Value:
    one = b.insert_element(ir.Constant(ir.VectorType(value.type, 4), None), value, I32(0))
    return _shuffle(b, one, one, 0, 0, 0, 0)


def _words(b: Builder, v: Value) -> Value:
    return b.bitcast(v, _I32X4)


def _each_word(b: Builder, number: Value) -> Value:
    return _splat(b, b.trunc(number, I32))


@primitive(Ptr[Shadow], int, to=Vec)
def half(b: Builder, shadow: Value, which: Value) -> Value:
    return b.load(b.gep(b.bitcast(shadow, F32X4.as_pointer()), [which]), align=16)


@primitive(Ptr[int], to=Vec)
def four_slots(b: Builder, slots: Value) -> Value:
    return b.load(b.bitcast(slots, F32X4.as_pointer()), align=4)


@primitive(Ptr[float], Vec)
def store(b: Builder, row: Value, v: Value) -> None:
    b.store(v, b.bitcast(row, F32X4.as_pointer()), align=4)


@primitive(Vec, Vec, to=Vec)
def fronts(b: Builder, u: Value, v: Value) -> Value:
    return _shuffle(b, u, v, 0, 1, 4, 5)


@primitive(Vec, Vec, to=Vec)
def backs(b: Builder, u: Value, v: Value) -> Value:
    return _shuffle(b, u, v, 2, 3, 6, 7)


@primitive(Vec, Vec, to=Vec)
def evens(b: Builder, u: Value, v: Value) -> Value:
    return _shuffle(b, u, v, 0, 2, 4, 6)


@primitive(Vec, Vec, to=Vec)
def odds(b: Builder, u: Value, v: Value) -> Value:
    return _shuffle(b, u, v, 1, 3, 5, 7)


@primitive(Double, Vec, Vec, Double, to=Vec)
def elapsed(b: Builder, now: Value, first_two: Value, last_two: Value, scale: Value) -> Value:
    """(now - time) * scale for four doubles."""
    times = b.bitcast(_shuffle(b, first_two, last_two, *range(8)), _F64X4)
    return b.fptrunc(b.fmul(b.fsub(_splat(b, now), times), _splat(b, scale)), F32X4)


@primitive(Vec, int, to=Vec)
def offsets(b: Builder, words: Value, origin: Value) -> Value:
    """The differences from `origin`, the short way round."""
    return b.sitofp(b.sub(_words(b, words), _each_word(b, origin)), F32X4)


@primitive(Vec, to=Vec)
def low_bytes(b: Builder, words: Value) -> Value:
    return b.sitofp(b.and_(_words(b, words), _each_word(b, I64(255))), F32X4)


@primitive(Vec, Vec, Vec, to=Vec)
def plus_product(b: Builder, start: Value, u: Value, v: Value) -> Value:
    """Fused or not, as suits the machine: the sieve's margin covers both."""
    return call(b, "llvm.fmuladd.v4f32", F32X4, u, v, start)


@primitive(Vec, to=Vec)
def roots(b: Builder, v: Value) -> Value:
    return call(b, "llvm.sqrt.v4f32", F32X4, v)


@primitive(Vec, Vec, int, int, to=Vec)
def strike(b: Builder, times: Value, slots: Value, one: Value, other: Value) -> Value:
    """Make misses of the lanes of two slots."""
    same = [b.icmp_unsigned("==", _words(b, slots), _each_word(b, slot)) for slot in (one, other)]
    return b.bitcast(b.or_(_words(b, times), b.sext(b.or_(*same), _I32X4)), F32X4)


@primitive(Vec, int, to=Vec)
def tagged(b: Builder, times: Value, first: Value) -> Value:
    """Each lane with its number, counted from `first`, in place of its low byte."""
    numbers = b.or_(_each_word(b, first), ir.Constant(_I32X4, [0, 1, 2, 3]))
    return b.bitcast(b.or_(b.and_(_words(b, times), _each_word(b, I64(-TAGS))), numbers), F32X4)


@primitive(to=Vec)
def misses(b: Builder) -> Value:
    return b.bitcast(ir.Constant(_I32X4, [-1] * 4), F32X4)


@primitive(Vec, Vec, to=Vec)
def sooner(b: Builder, u: Value, v: Value) -> Value:
    """As unsigned bits, times are in order and misses come after them all."""
    return b.bitcast(call(b, "llvm.umin.v4i32", _I32X4, _words(b, u), _words(b, v)), F32X4)


@primitive(Vec, Vec, to=Vec)
def later(b: Builder, u: Value, v: Value) -> Value:
    return b.bitcast(call(b, "llvm.umax.v4i32", _I32X4, _words(b, u), _words(b, v)), F32X4)


@primitive(Vec, to=int)
def soonest_bits(b: Builder, v: Value) -> Value:
    return b.zext(call(b, "llvm.vector.reduce.umin.v4i32", I32, _words(b, v)), I64)
