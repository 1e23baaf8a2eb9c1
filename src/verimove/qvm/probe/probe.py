"""`Probe`, which runs a function or a slice on supplied memory and guesses nothing."""

import copy
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from verimove.arguments import flag, integer
from verimove.errors import BadInput
from verimove.qvm.machine import MAX_ARGUMENTS, MAX_STEPS
from verimove.qvm.module import Module
from verimove.qvm.probe.memory import Memory, Number, Value, lazy_zeros, to_word
from verimove.qvm.probe.observer import FOLLOW, WATCH
from verimove.qvm.probe.results import Call, Run
from verimove.qvm.probe.runner import Answer, Callback, CallRules, Locals, ProbeError, ProbeRunner

PROBE_STEPS = 10_000_000  # the log grows with the steps, so the engines' budget would fill the memory


class Argument(NamedTuple):
    """The address that a recorded call has as its argument `number`, counted from 0, plus `offset` bytes."""

    number: int
    offset: int = 0


Writes: TypeAlias = Mapping[int | Argument, Value] | Mapping[int, Value] | Mapping[Argument, Value]


class Probe:
    """Runs parts of `module` on `memory` that you supply. Memory and the rules for calls last between runs.

    A `lenient` probe is for whole real runs. All memory starts as when the module is loaded, floats may be
    anything, calls of functions are followed unless recorded, and the library is served.
    """

    def __init__(self, module: Module, *, lenient: bool = False) -> None:
        lenient = flag(lenient, "lenient")
        self.module = module
        self.memory = Memory(module, lenient)
        self._rules = CallRules(lazy_zeros(len(module.ops)), serves_library=lenient)
        self._running = False
        if lenient:
            self.follow_all()

    __copy__ = copy.deepcopy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Callbacks are shared, and each list of answers goes on from where it is."""
        memo[id(self.module)] = self.module
        other = object.__new__(type(self))
        memo[id(self)] = other
        vars(other).update(copy.deepcopy(vars(self), memo), _running=False)
        return other

    def __getstate__(self) -> dict[str, Any]:
        try:
            pickle.dumps((self._rules.answers, self._rules.watches))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise TypeError(f"a probe cannot be pickled with these answers or callbacks: {error}") from None
        return vars(self) | {"_running": False}

    def write(self, address: int, *values: Value) -> None:
        """Supply `values` one after another from `address`, as `Memory.write` does."""
        self.memory.write(address, *values)

    def follow(self, *functions: int) -> None:
        """Let calls of `functions` run their code. Raises `BadInput` if one is not a function's start."""
        for function in map(self.module._checked_function, functions):
            self._rules.marks[function] |= FOLLOW
            self._rules.answers.pop(function, None)

    def follow_all(self) -> None:
        """Follow every function that is not recorded."""
        self._rules.marks[np.setdiff1d(self.module.functions, list(self._rules.answers))] |= FOLLOW

    def serve_library(self) -> None:
        """Carry out the system calls of mathematics and memory that are not recorded."""
        self._rules.serves_library = True

    def record(
        self,
        target: int,
        result: Number | Iterable[Number | None] | Answer | None = None,
        writes: Writes | Iterable[Writes] | None = None,
    ) -> None:
        """Answer the calls of `target` without running it. It is a function, or negative for a system call.

        `result` is a number, or a Python function that gets the call and the memory and returns one. With no
        result, it is an error for the code to use one. `writes` maps addresses or `Argument`s to values,
        which are supplied first. Either may be a list or an iterator, with an entry for each call in turn.
        """
        target = integer(target, "target", None)
        if target >= 0:
            self._rules.marks[self.module._checked_function(target)] &= WATCH  # it is no longer followed
        self._rules.answers[target] = _RecordedAnswer(self.module.source, result, writes)

    def watch(self, target: int, enter: Callback | None = None, exit: Callback | None = None) -> None:
        """Call `enter` before and `exit` after every call of `target`, each with the call and the memory.

        What `enter` returns is `call.before` in `exit`. A function that is not recorded is followed.
        """
        target = integer(target, "target", None)
        if target >= 0:
            marks = WATCH if target in self._rules.answers else WATCH | FOLLOW
            self._rules.marks[self.module._checked_function(target)] |= marks
        self._rules.watches[target] = enter, exit

    def call(self, entry: int, *arguments: Number, steps: int = PROBE_STEPS) -> Run:
        """Run the function at the instruction `entry` with up to 13 `arguments`, for at most `steps` steps.

        Raises `ProbeError` if the code needs something that was not supplied, and `Fault` if it breaks a
        rule.
        """
        return self._run(self.module._checked_function(entry), None, arguments, {}, steps)

    def slice(
        self,
        start: int,
        stop: int | None = None,
        *,
        locals: Locals | None = None,
        arguments: Sequence[Number] = (),
        steps: int = PROBE_STEPS,
    ) -> Run:
        """Run from the instruction `start` until `stop` is next, or else until the function returns.

        `locals` are keyed by the operand of LOCAL, and `arguments` are those of the function. `steps` and the
        errors are as for `call`. A slice that is not inside one function raises `BadInput`.
        """
        module = self.module
        start = integer(start, "start", None)
        stop = None if stop is None else integer(stop, "stop", None)
        if not 0 <= start < len(module.ops) or (stop is not None and stop not in module.function_at(start)):
            raise BadInput(f"{module.source}: the slice from {start} to {stop} is not inside one function")
        if module.depths[start]:
            raise ProbeError(module.source, start, "a slice cannot start inside an expression")
        if locals and module.is_function(start):
            raise ProbeError(module.source, start, "a slice with locals must start after ENTER")
        return self._run(start, stop, arguments, locals or {}, steps)

    def _run(
        self, start: int, stop: int | None, arguments: Sequence[Number], locals: Locals, steps: int
    ) -> Run:
        if self._running:
            raise RuntimeError("a probe cannot be run from one of its own callbacks: make another")
        if len(arguments) > MAX_ARGUMENTS:
            raise BadInput(f"a probe takes up to {MAX_ARGUMENTS} arguments")
        steps = integer(steps, "steps", 0, MAX_STEPS)
        self._running = True
        try:
            runner = ProbeRunner(self.module, self.memory, self._rules, start, stop, steps)
            return runner.run([to_word(each) for each in arguments], locals)
        finally:
            self._running = False
            self.memory._on_write = None


def _varies(given: object) -> bool:
    """Whether it has an entry for each call in turn. Anything else is the same at every call."""
    return isinstance(given, Iterable) and not isinstance(given, Mapping)


class _RecordedAnswer:
    """The answer to each call of one target. Unlike a closure, it can be copied."""

    def __init__(self, source: str, result: Any, writes: Any) -> None:
        self._source = source
        self._result_varies = _varies(result)
        self._writes_vary = _varies(writes)
        self._result = iter(result) if self._result_varies else result
        self._writes = iter(writes) if self._writes_vary else writes

    def __call__(self, call: Call, memory: Memory) -> Number | None:
        try:
            result = next(self._result) if self._result_varies else self._result
            writes = next(self._writes) if self._writes_vary else self._writes
        except StopIteration:
            raise self._error(call, f"the answers for {call.target} have run out") from None
        for place, value in (writes or {}).items():
            memory.write(self._address(place, call), value)
        return result(call, memory) if callable(result) else result  # type: ignore[no-any-return]

    def _address(self, place: int | Argument, call: Call) -> int:
        if not isinstance(place, Argument):
            return place
        number = integer(place.number, "an argument's number", None)
        if not 0 <= number < len(call.arguments):
            raise self._error(call, f"the call of {call.target} has no argument {number}")
        return call.arguments[number] + place.offset

    def _error(self, call: Call, cause: str) -> ProbeError:
        return ProbeError(self._source, call.instruction, cause)
