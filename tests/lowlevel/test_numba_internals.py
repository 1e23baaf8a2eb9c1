"""One test for each use of Numba's internals, so that a new release of Numba shows which one it broke."""

import ast
import ctypes
import inspect
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine
from numba import types
from numba.extending import lower_builtin, lower_cast, lower_getattr_generic, models, register_model

from tests.support import ROOT
from verimove.compiled import apart, entry, inline, kernel
from verimove.lowlevel import numba_internals
from verimove.lowlevel.backend import tuned
from verimove.lowlevel.numba_internals import MachineCode
from verimove.lowlevel.pointers import FINISHED, numbers_from
from verimove.lowlevel.primitives import I64, Register, primitive
from verimove.lowlevel.structs import Ptr, Struct


def of_one_integer(function, store=None, **local_types):
    return MachineCode(function, (types.int64,), local_types, store)


def optimised(code):
    return code._dispatcher.inspect_llvm(code._dispatcher.signatures[0])


def test_no_other_file_imports_numbas_internals():
    imported = {
        (file.name, node.module if isinstance(node, ast.ImportFrom) else alias.name)
        for file in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    internal = {file for file, name in imported if name.startswith("numba.") and name != "numba.extending"}
    assert internal == {"numba_internals.py"}


def test_declare_call_types_a_literal_as_a_plain_integer():
    def double(number):
        raise TypeError("only a kernel can call this")

    seen = set()
    numba_internals.declare_call(double, lambda given: seen.add(given) or types.int64(types.int64))
    lower_builtin(double, types.int64)(lambda context, b, signature, values: b.add(*values * 2))
    assert of_one_integer(lambda number: number + double(4)).call(1) == 9
    assert seen == {types.int64}


def test_function_type_lets_a_subclass_replace_a_static_method_that_a_shared_kernel_calls():
    class Doubler(Struct):
        scale = staticmethod(inline(lambda number: 2 * number))
        number: int

    class Tripler(Doubler):
        scale = staticmethod(inline(lambda number: 3 * number))
        more: int

    @kernel
    def scaled(either):
        return either.scale(either.number)

    @entry("a test of static methods")
    def both(base: Doubler, extended: Tripler) -> int:
        return 100 * scaled(base) + scaled(extended) + extended.more

    assert Tripler.dtype.names == ("number", "more")
    assert both.call(np.array([(4,)], Doubler.dtype), np.array([(5, 1)], Tripler.dtype)) == 816


WIDE, OTHER = numba_internals.Variant("wide"), numba_internals.Variant("other")


def test_a_variant_is_true_only_in_its_own_entry_and_may_change_a_type_in_a_subroutine():
    @kernel
    def third(number):
        return (np.float64(number) if WIDE else np.float32(number)) / np.float32(3)

    @entry("a test of variants")
    def digits(number: int) -> int:
        return int(third(number) * 1e9) + (1 if OTHER else 0)

    found = [digits.compiled_for(variant).call(1) for variant in (None, WIDE, OTHER, None)]
    assert found == [333333343, 333333333, 333333344, 333333343]


class Boxed(Register):
    """An integer of another type, to which a plain one converts."""

    def can_convert_from(self, context, other):
        return numba_internals.SAFE_CONVERSION if other == types.int64 else None


def test_declare_attributes_and_a_safe_conversion_give_a_variable_a_new_type():
    boxed = Boxed("Boxed", I64)
    register_model(Boxed)(lambda manager, kind: models.PrimitiveModel(manager, kind, I64))
    lower_cast(types.int64, boxed)(lambda context, b, given, wanted, value: b.neg(value))
    numba_internals.declare_attributes(boxed, lambda kind, name: types.int64 if name == "inside" else None)
    lower_getattr_generic(boxed)(lambda context, b, kind, value, name: value)
    assert of_one_integer(lambda number: number.inside, number=boxed).call(5) == -5


class Countdown(Struct):
    left: int


def test_lower_iteration_steps_until_the_last_value():
    @kernel
    def step(state):
        state.left -= 1
        return state.left if state.left else FINISHED

    numbers = numbers_from(Countdown, step)

    @entry("a test of loops")
    def digits(state: Countdown) -> int:
        total = 0
        for number in numbers(state):
            total = 10 * total + number
        return total

    assert digits.call(np.array([4], np.int32)) == 321


def test_array_data_is_the_first_byte_of_any_array_and_refuses_a_list():
    @entry("a test of arguments")
    def first(row: Ptr[int]) -> int:
        return row[0]

    assert first.call(np.arange(24, dtype=np.int32).reshape(2, 3, 4)[1, ::-1]) == 20
    with pytest.raises(TypeError, match="NumPy array"):
        first.call([1])


def test_call_reaches_an_intrinsic_twice_and_the_line_being_lowered_is_the_callers():
    lines = []

    @primitive(int, to=int)
    def set_bits(b, value):
        lines.append(numba_internals.line_being_lowered())
        return numba_internals.call(b, "llvm.ctpop.i64", I64, value)

    line = inspect.currentframe().f_lineno + 1
    assert of_one_integer(lambda number: set_bits(set_bits(number))).call(0b1011) == 2
    assert set(lines) == {f"{__file__}:{line}"}


@pytest.mark.parametrize(("decorator", "stays"), [(inline, False), (apart, True)])
def test_declare_subroutine_inlines_as_it_is_told(decorator, stays):
    @decorator
    def cube_of(number):
        return number * number * number

    code = of_one_integer(lambda number: cube_of(number) + 1)
    assert code.call(3) == 28
    definitions = [line for line in optimised(code).splitlines() if line.startswith("define")]
    assert any("cube_of" in line and " internal " in line for line in definitions) == stays


def test_machine_code_is_tuned_for_the_processor_and_is_a_c_function_too():
    code = of_one_integer(lambda number: number + 1)
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(code.address())(41) == 42
    assert '"target-features"' in optimised(code)
    assert tuned("") in optimised(code)


def test_machine_code_comes_from_its_store_without_a_compile():
    stored = {}
    store = SimpleNamespace(read=stored.get, write=stored.__setitem__)
    assert of_one_integer(lambda number: len(np.arange(number)), store).call(3) == 3
    again = of_one_integer(lambda number: -1, store)  # so the answer shows which code ran
    assert again.call(4) == 4
    assert again.address()


def test_signals_between_passes_keeps_a_ctrl_c_that_comes_while_llvm_assembles(monkeypatch):
    @entry("a test of Ctrl-C")
    def nothing(number: int) -> None:
        pass

    def inside_llvms_callback(*arguments):
        signal.raise_signal(signal.SIGINT)
        return usual(*arguments)

    usual = ExecutionEngine._find_module_ptr
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", inside_llvms_callback)
    with pytest.raises(KeyboardInterrupt):
        nothing.call(0)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
