"""Which of the reference's branches and instructions some frames reach."""

import copy

import msgspec
import numpy as np

from verimove.arguments import Array
from verimove.verify.port.bytecode.debug_info import DebugInfo
from verimove.verify.port.bytecode.instrumentation import FELL_THROUGH, JUMPED, TIED
from verimove.verify.port.bytecode.instrumented_reference import InstrumentedReference


class Share(msgspec.Struct):
    """How many branches or instructions were `reached`, of a `total`."""

    reached: int
    total: int

    def __str__(self) -> str:
        return f"{self.reached:,} of {self.total:,} ({self.reached / max(self.total, 1):.1%})"


class Function(msgspec.Struct):
    """The instructions that were reached in one function of a module."""

    name: str
    reached: int
    total: int
    aside: str  # "weapons" or "printing", if it is known to serve only that
    missed: list[tuple[int, int]]  # the first and last instruction of each stretch that did not run

    __copy__ = copy.deepcopy


class Coverage(msgspec.Struct):
    """What the compared frames reached of the reference. A *branch* is one way that a condition can go.

    `branches` counts them, and `reached` and `missed` name them. `ties` counts the conditions that were met
    with equal operands. `settings` names all of the reference's. Only a module has the three counts of
    `instructions`, and `functions`.
    """

    branches: Share
    ties: int
    reached: list[str]
    missed: list[str]
    settings: list[str]
    instructions: Share | None = None
    instructions_weapons_aside: Share | None = None
    instructions_weapons_and_printing_aside: Share | None = None
    functions: list[Function] = []

    __copy__ = copy.deepcopy


def measure_coverage(instrumented: InstrumentedReference, cases: Array, of_module: bool) -> Coverage:
    """Play the frames, and say what they reach. `of_module` adds the instructions and functions."""
    seen = instrumented.play(cases)
    info = instrumented.info
    outcomes = np.bitwise_or.reduce(seen.outcomes, 0, initial=0).tolist()
    reached = list[str]()
    missed = list[str]()
    for condition, outcome in zip(info.conditions, outcomes, strict=True):
        for way in (JUMPED, FELL_THROUGH):
            (reached if outcome & way else missed).append(condition.branch_name(way))
    ties = len([each for each in outcomes if each & TIED])
    branches = Share(len(reached), len(reached) + len(missed))
    coverage = Coverage(branches, ties, reached, missed, list(info.model.default_settings))
    if of_module:
        coverage.functions = _functions(info, seen.first_frames >= 0)
        coverage.instructions = _total(coverage.functions)
    if info.asides:
        coverage.instructions_weapons_aside = _total(coverage.functions, "weapons")
        coverage.instructions_weapons_and_printing_aside = _total(coverage.functions, "weapons", "printing")
    return coverage


def _functions(info: DebugInfo, ran: Array) -> list[Function]:
    functions = []
    for name, own in info.grouped("function").items():
        edges = np.flatnonzero(np.diff(~ran[own], prepend=False, append=False)).reshape(-1, 2) + own[0]
        missed = [(first, end - 1) for first, end in edges.tolist()]
        functions.append(Function(name, int(ran[own].sum()), len(own), info.asides.get(own[0], ""), missed))
    return functions


def _total(functions: list[Function], *left_out: str) -> Share:
    counted = [each for each in functions if each.aside not in left_out]
    return Share(sum(each.reached for each in counted), sum(each.total for each in counted))
