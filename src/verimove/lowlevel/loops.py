"""`for` loops over a struct that knows its next value. Numba's generators would allocate."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from numba import types
from numba.extending import lower_builtin, models, register_model

from verimove.lowlevel.bounds import POINTER
from verimove.lowlevel.numba_internals import declare_call, lower_iteration
from verimove.lowlevel.primitives import numba_type

S = TypeVar("S")
FINISHED = -1 << 40


class _Numbers(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, state: Any, step: Any) -> None:
        super().__init__(f"Numbers[{step.__module__}.{step.__name__}]", types.int64)
        self.state = state
        self.step = step


def numbers_from(struct: type[S], step: Callable[[S], int]) -> Callable[[S], Iterator[int]]:
    """A function for kernels that iterates over what the kernel `step` returns, until that is FINISHED."""
    state = numba_type(struct)
    numbers = _Numbers(state, step)

    def iterate(_: S) -> Iterator[int]:
        raise TypeError("only a kernel can call this")

    declare_call(iterate, lambda _: numbers(state))
    lower_builtin(iterate, state)(lambda context, builder, signature, values: values[0])
    return iterate


register_model(_Numbers)(lambda manager, numbers: models.PrimitiveModel(manager, numbers, POINTER))
lower_iteration(_Numbers, FINISHED)
