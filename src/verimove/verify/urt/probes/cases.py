"""What a probe is, and ways to make many.

A case maps a field's name to the value supplied, "arguments" to the function's, and a callee to its answer.
An answer is a result, a `Trace`, a dict of the fields that the callee writes, or a tuple of these. A list has
an answer for each call in turn.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from verimove.oracles.urt import ORACLES, Function, Game, Oracle, Triple, signed

Case = dict[Any, Any]
BITS = [signed(1 << bit) for bit in range(32)]
TINY = 2.0**-149  # one step from zero
_FLAG_WORDS = "flags", "more_flags", "entity_flags", "buttons", "ground_surface"


class Piece(NamedTuple):
    """A whole function, or the slice from a function's `target` to `stop`."""

    function: Function
    oracle: Oracle
    stop: int | None = None

    def __str__(self) -> str:
        return f"{self.function.target}-{self.stop}" if self.stop else str(self.function.target)


class Behaviour(NamedTuple):
    """The pieces run one after another on the same memory. `also` may find fault with what they leave."""

    name: str
    pieces: list[Piece]
    cases: list[Case]
    also: Callable[[Game], str | None] | None = None


def whole(function: Function, cases: list[Case]) -> Behaviour:
    return Behaviour(function.name, [Piece(function, ORACLES[function])], cases)


def sliced(name: str, start: int, stop: int, oracle: Oracle, cases: list[Case]) -> Behaviour:
    return Behaviour(name, [Piece(Function(name, start), oracle, stop)], cases)


def near(*thresholds: int) -> list[int]:
    return [threshold + step for threshold in thresholds for step in (-1, 0, 1)]


def beside(threshold: float, steps: int = 1) -> list[float]:
    """The nearest binary32 number, and some on each side."""
    found = [np.float32(threshold)]
    for _ in range(steps):
        found = [np.nextafter(found[0], -np.inf), *found, np.nextafter(found[-1], np.inf)]
    return [float(each) for each in found]


def on_axis(axis: int, values: Iterable[float], rest: float = 0) -> list[tuple[float, ...]]:
    return [tuple(value if each == axis else rest for each in range(3)) for value in values]


def grid(base: Case, axes: dict[Any, Iterable[Any]] | None = None, **fields: Iterable[Any]) -> list[Case]:
    """Every combination. `axes` is for callees, which cannot be keywords."""
    axes = {**(axes or {}), **fields}
    return [base | dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def every_bit(base: Case, *names: str) -> list[Case]:
    return [base | {name: base[name] ^ bit} for name in names for bit in BITS]


def with_bit_0_flipped(cases: list[Case]) -> list[Case]:
    """Each case twice. A mask that is off by one takes in or drops bit 0, whichever path it is on."""
    flipped = [case | {name: case[name] ^ 1 for name in _FLAG_WORDS if name in case} for case in cases]
    return cases + flipped


class Dice:
    """Numbers with all their bits in use, so that the order of rounding shows."""

    def __init__(self) -> None:
        self._draw = random.Random(0).random  # the one method whose sequence Python promises to keep

    def number(self, size: float) -> float:
        return (2 * self._draw() - 1) * size

    def vector(self, size: float) -> Triple:
        return self.number(size), self.number(size), self.number(size)

    def direction(self) -> Triple:
        x, y, z = self.vector(1)
        size = math.sqrt(x * x + y * y + z * z)
        return x / size, y / size, z / size

    def scatter(self, base: Case, count: int) -> list[Case]:
        """New values for those of these fields that the base has."""
        cases = []
        for _ in range(count):
            drawn = {
                **{name: self.vector(400) for name in ("position", "velocity")},
                **{name: self.direction() for name in ("forward", "right", "ground_normal")},
                **{name: int(self.number(128)) for name in ("forward_move", "right_move", "up_move")},
                "frame_time": 0.034 + self.number(0.033),
            }
            cases.append(base | {name: value for name, value in drawn.items() if name in base})
        return cases
