"""Catching calls as the bytecode runs: what went in, what was called on the way, and what came out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from verimove.errors import BadInput
from verimove.oracles.urt import COMMAND, FLOAT, INT, TRACE, VECTOR, Format, Function, Kind, functions
from verimove.qvm import STACK_BYTES, Module
from verimove.qvm.probe import Call, Memory, Probe
from verimove.verify.urt.scene import Scene, Snapshot

FORMATS: dict[Kind, Format[Any]] = {
    Kind.INT: INT,
    Kind.FLOAT: FLOAT,
    Kind.VECTOR: VECTOR,
    Kind.COMMAND: COMMAND,
    Kind.TRACE: INT,
    Kind.TEXT: Format(0, lambda _: None, lambda _: b""),
}
POINTERS = Kind.VECTOR, Kind.COMMAND


@dataclass
class Caught:
    """One call. An argument that points to a vector or a command is the bytes there."""

    function: Function
    arguments: list[bytes]
    before: Snapshot
    after: Snapshot
    result: bytes = b""
    trace: bytes = b""  # what it left behind a TRACE argument
    answers_in_a_local: bool = False
    calls: list["Caught"] = field(default_factory=list)


def present(module: Module) -> list[Function]:
    """Another module may have no function at some of these places."""
    return [
        each for each in functions.BY_TARGET.values() if each.target < 0 or module.is_function(each.target)
    ]


class Catcher:
    """Watches every named function, and hands each call to `finished` when it returns."""

    def __init__(self, probe: Probe, finished: Callable[[Caught], None]) -> None:
        self.scene = Scene(probe.memory)
        self._finished = finished
        self.open: list[Caught] = []
        for function in present(probe.module):
            probe.watch(function.target, partial(self._enter, function), self._exit)

    def begin(self, function: Function, arguments: list[bytes]) -> Caught:
        now = self.scene.snapshot()
        caught = Caught(function, arguments, now, now)
        if self.open:
            self.open[-1].calls.append(caught)
        self.open.append(caught)
        return caught

    def end(self) -> None:
        caught = self.open.pop()
        caught.after = self.scene.snapshot()
        self._finished(caught)

    def _enter(self, function: Function, call: Call, memory: Memory) -> None:
        if len(call.arguments) < len(function.parameters):
            raise BadInput(f"instruction {call.instruction}: {function.name} is given too few arguments")
        arguments = [
            memory.read(word, FORMATS[kind].size)
            if kind in POINTERS
            else INT.encode(word)[: FORMATS[kind].size]
            for kind, word in zip(function.parameters, call.arguments, strict=False)
        ]
        caught = self.begin(function, arguments)
        caught.answers_in_a_local = (
            _takes_a_trace(function) and call.arguments[0] >= memory.size - STACK_BYTES
        )

    def _exit(self, call: Call, memory: Memory) -> None:
        caught = self.open[-1]
        if caught.function.result and call.result is not None:
            caught.result = INT.encode(call.result)
        if _takes_a_trace(caught.function):
            caught.trace = memory.read(call.arguments[0], TRACE.size)
        self.end()


def _takes_a_trace(function: Function) -> bool:
    return Kind.TRACE in function.parameters
