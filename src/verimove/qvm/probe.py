"""Run a function or a slice on supplied memory, and guess nothing. docs/probes.md is the manual."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verimove.errors import BadInput
from verimove.qvm.interpreter import observer as obs
from verimove.qvm.machine import MAX_ARGUMENTS
from verimove.qvm.module import Module
from verimove.qvm.probe_memory import Memory, Number, Value, to_float, to_word, untouched
from verimove.qvm.probe_results import Call, Run, Store
from verimove.qvm.probe_runner import Answer, Callback, ProbeError, Rules, Runner

__all__ = ["Argument", "Call", "Memory", "Probe", "ProbeError", "Run", "Store", "to_float", "to_word"]

PROBE_STEPS = 10_000_000  # the log grows with the steps, so the engines' budget would fill the memory


class Argument(NamedTuple):
    """The address that a recorded call has as an argument, counted from 0, plus an offset."""

    number: int
    offset: int = 0


Writes: TypeAlias = Mapping[int | Argument, Value] | Mapping[int, Value] | Mapping[Argument, Value]


class Probe:
    """Memory, and what to do at each call. Both last from run to run.

    A lenient probe is for whole real runs: all memory starts as when the module is loaded, floats may be
    anything, calls of functions are followed unless recorded, and the library is served.
    """

    def __init__(self, module: Module, *, lenient: bool = False) -> None:
        self.module, self.memory = module, Memory(module, lenient)
        self._rules, self._running = Rules(untouched(len(module.ops)), serves_library=lenient), False
        if lenient:
            self.follow_all()

    def write(self, address: int, *values: Value) -> None:
        self.memory.write(address, *values)

    def follow(self, *functions: int) -> None:
        for function in functions:
            self._rules.marks[self._function(function)] |= obs.FOLLOW
            self._rules.answers.pop(function, None)

    def follow_all(self) -> None:
        """Follow every function that is not recorded."""
        self._rules.marks[np.setdiff1d(self.module.functions, list(self._rules.answers))] |= obs.FOLLOW

    def serve_library(self) -> None:
        """Carry out the system calls of mathematics and memory that are not recorded."""
        self._rules.serves_library = True

    def record(
        self,
        target: int,
        result: Number | Iterable[Number | None] | Answer | None = None,
        writes: Writes | Iterable[Writes] | None = None,
    ) -> None:
        """Answer the calls of a function, or of a system call's negative target, in its place.

        A list or an iterator has an entry for each call in turn. A Python function gets the call and the
        memory, after `writes`, and returns the result. With no result, using one is an error.
        """
        if target >= 0:
            self._rules.marks[self._function(target)] &= obs.WATCH
        results, changes = _in_turn(result), _in_turn(writes)

        def answer(call: Call, memory: Memory) -> Number | None:
            try:
                given, written = next(results), next(changes)
            except StopIteration:
                raise self._error(call.instruction, f"the answers for {target} have run out") from None
            for place, value in (written or {}).items():
                memory.write(self._address(place, call), value)
            return given(call, memory) if callable(given) else given  # type: ignore[no-any-return]

        self._rules.answers[target] = answer

    def watch(self, target: int, enter: Callback | None = None, exit: Callback | None = None) -> None:
        """Call back around every call of a target. A function that is not recorded is followed."""
        if target >= 0:
            self._rules.marks[self._function(target)] |= obs.WATCH | (
                0 if target in self._rules.answers else obs.FOLLOW
            )
        self._rules.watches[target] = enter, exit

    def call(self, entry: int, *arguments: Number, steps: int = PROBE_STEPS) -> Run:
        return self._run(self._function(entry), None, arguments, {}, steps)

    def slice(
        self,
        start: int,
        stop: int | None = None,
        *,
        locals: Mapping[int, Value] | None = None,
        arguments: Sequence[Number] = (),
        steps: int = PROBE_STEPS,
    ) -> Run:
        """Run from `start` until `stop` is next, or else until the function returns.

        `locals` are keyed by the operand of LOCAL, and `arguments` are those of the function.
        """
        module = self.module
        if not 0 <= start < len(module.ops) or (stop is not None and stop not in module.function_at(start)):
            raise BadInput(f"{module.source}: the slice from {start} to {stop} is not inside one function")
        if module.depths[start]:
            raise self._error(start, "a slice cannot start inside an expression")
        if locals and module.is_function(start):
            raise self._error(start, "a slice with locals must start after ENTER")
        return self._run(start, stop, arguments, locals or {}, steps)

    def _run(
        self,
        start: int,
        stop: int | None,
        arguments: Sequence[Number],
        locals: Mapping[int, Value],
        steps: int,
    ) -> Run:
        if self._running:
            raise RuntimeError("a probe cannot be run from one of its own callbacks: make another")
        if len(arguments) > MAX_ARGUMENTS or not 0 <= steps < 1 << 62:
            raise BadInput(f"a probe takes up to {MAX_ARGUMENTS} arguments, and from 0 to 2**62 steps")
        self._running = True
        try:
            runner = Runner(self.module, self.memory, self._rules, start, stop, steps)
            return runner.run([to_word(each) for each in arguments], locals)
        finally:
            self._running, self.memory.on_write = False, None

    def _function(self, instruction: int) -> int:
        if not self.module.is_function(instruction):
            raise BadInput(f"{self.module.source}: instruction {instruction} is not the start of a function")
        return instruction

    def _address(self, place: int | Argument, call: Call) -> int:
        if not isinstance(place, Argument):
            return place
        if not 0 <= place.number < len(call.arguments):
            raise self._error(call.instruction, f"the call of {call.target} has no argument {place.number}")
        return call.arguments[place.number] + place.offset

    def _error(self, instruction: int, cause: str) -> ProbeError:
        return ProbeError(self.module.source, instruction, cause)


def _in_turn(given: Any) -> Iterator[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, Mapping)
    return iter(given) if several else itertools.repeat(given)
