"""`for` loops over a struct that knows its next value. Numba's generators would allocate."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from numba.core import imputils, types
from numba.extending import lower_builtin, models, register_model

from verimove.lowlevel.primitives import ADDRESS, I64, Builder, Value, numba_type, rule

S = TypeVar("S")
FINISHED = -1 << 40


class _Numbers(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, state: Any, step: Any) -> None:
        super().__init__(f"Numbers[{step.__module__}.{step.__name__}]", types.int64)
        self.state = state
        self.step = step


def _next(context: Any, builder: Builder, signature: Any, values: list[Value], result: Any) -> None:
    numbers = signature.args[0]
    step = context.typing_context.resolve_value_type(numbers.step)
    typed = step.get_call_type(context.typing_context, (numbers.state,), {})
    number = context.get_function(step, typed)(builder, values)
    result.set_valid(builder.icmp_signed("!=", number, I64(FINISHED)))
    result.yield_(number)


def numbers_from(struct: type[S], step: Callable[[S], int]) -> Callable[[S], Iterator[int]]:
    """A function for kernels that iterates over what the kernel `step` returns, until that is FINISHED."""
    state = numba_type(struct)
    numbers = _Numbers(state, step)

    def iterate(_: S) -> Iterator[int]:
        raise TypeError("only a kernel can call this")

    rule(iterate, lambda _: numbers(state))
    lower_builtin(iterate, state)(lambda context, builder, signature, values: values[0])
    return iterate


register_model(_Numbers)(lambda manager, numbers: models.PrimitiveModel(manager, numbers, ADDRESS))
lower_builtin("iternext", _Numbers)(imputils.iternext_impl(imputils.RefType.UNTRACKED)(_next))
