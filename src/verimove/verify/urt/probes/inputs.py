"""What a probe is given, and ways to make many such inputs.

`Inputs` maps a field's name to the value supplied, "arguments" to the function's, and a callee to its
answer. An answer is a result, a `Trace`, a dict of the fields that the callee writes, or a tuple of these. A
list has an answer for each call in turn.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from verimove.oracles.urt import ORACLES, FunctionOracle, ModuleFunction, Triple, codes, signed
from verimove.verify.urt.player_memory import PlayerMemory

Inputs = dict[Any, Any]
BITS = [signed(1 << bit) for bit in range(32)]
ON_LADDER = 4  # this and the next are the two bits of PMF_ON_LADDER
HEAD_ON_LADDER = 8
TINY = 2.0**-149  # one step from zero
TRACE_FILTER: Inputs = {"client": 3, "mask": codes.CONTENTS_SOLID | codes.CONTENTS_PLAYERCLIP}
_FLAG_WORDS = "flags", "more_flags", "entity_flags", "buttons", "ground_surface"


class ProbedCode(NamedTuple):
    """A whole function, or the slice from a function's `target` to `stop`, with its oracle."""

    function: ModuleFunction
    oracle: FunctionOracle
    stop: int | None = None

    def __str__(self) -> str:
        return f"{self.function.target}-{self.stop}" if self.stop else str(self.function.target)


class ProbeGroup(NamedTuple):
    """The probes of one behaviour. For each case, the pieces run one after another on the same memory.

    `extra_check` may then return a complaint about what they leave.
    """

    name: str
    pieces: list[ProbedCode]
    cases: list[Inputs]
    extra_check: Callable[[PlayerMemory], str | None] | None = None

    @classmethod
    def of(cls, function: ModuleFunction, cases: list[Inputs]) -> Self:
        """The probes of a whole function, under its name."""
        return cls(function.name, [ProbedCode(function, ORACLES[function])], cases)

    @classmethod
    def of_slice(cls, name: str, start: int, stop: int, oracle: FunctionOracle, cases: list[Inputs]) -> Self:
        """The probes of the instructions from `start` to `stop`."""
        return cls(name, [ProbedCode(ModuleFunction(name, start), oracle, stop)], cases)


def near(*thresholds: int) -> list[int]:
    """Each threshold, and the integer on each side."""
    return [threshold + step for threshold in thresholds for step in (-1, 0, 1)]


def near_float(threshold: float, steps: int = 1) -> list[float]:
    """The binary32 number nearest to a threshold, and `steps` more on each side."""
    found = [np.float32(threshold)]
    for _ in range(steps):
        found = [np.nextafter(found[0], -np.inf), *found, np.nextafter(found[-1], np.inf)]
    return [float(each) for each in found]


def on_axis(axis: int, values: Iterable[float], rest: float = 0) -> list[tuple[float, ...]]:
    """Vectors with each value on one axis, and `rest` on the others."""
    return [tuple(value if each == axis else rest for each in range(3)) for value in values]


def around_slide_speed(axis: int) -> list[tuple[float, ...]]:
    """Velocities at a power slide's threshold along an axis, and one on each side of it along a diagonal."""
    return [*on_axis(axis, near_float(300)), (200, 200, 500), (250, 250, 0)]


def grid(base: Inputs, axes: dict[Any, Iterable[Any]] | None = None, **fields: Iterable[Any]) -> list[Inputs]:
    """The base with every combination of these values. `axes` is for callees, which cannot be keywords."""
    axes = {**(axes or {}), **fields}
    return [base | dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def every_bit(base: Inputs, *names: str) -> list[Inputs]:
    """The base with each bit of each of these fields flipped in turn."""
    return [base | {name: base[name] ^ bit} for name in names for bit in BITS]


def with_bit_0_flipped(cases: list[Inputs]) -> list[Inputs]:
    """Each case twice. A mask that is off by one takes in or drops bit 0, whichever path it is on."""
    flipped = [case | {name: case[name] ^ 1 for name in _FLAG_WORDS if name in case} for case in cases]
    return cases + flipped


class RandomInputs:
    """Repeatable random numbers, with all their bits in use so that the order of rounding shows."""

    def __init__(self) -> None:
        self._draw = random.Random(0).random  # the one method whose sequence Python promises to keep

    def number(self, size: float) -> float:
        """One between `-size` and `size`."""
        return (2 * self._draw() - 1) * size

    def vector(self, size: float) -> Triple:
        """Three such numbers."""
        return self.number(size), self.number(size), self.number(size)

    def direction(self) -> Triple:
        """A unit vector."""
        x, y, z = self.vector(1)
        size = math.sqrt(x * x + y * y + z * z)
        return x / size, y / size, z / size

    def variations(self, base: Inputs, count: int) -> list[Inputs]:
        """Copies of the base, with random values for the vectors, moves and time that it has."""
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
