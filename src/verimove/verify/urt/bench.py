"""Running one probe: supplied memory in, every call recorded and answered, and the oracle's verdict out."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from verimove.errors import BadInput
from verimove.oracles.urt import Function, Kind, Trace, functions
from verimove.qvm import STACK_BYTES, Module
from verimove.qvm.probe import Call, Memory, Probe, Run
from verimove.verify.urt.catching import FORMATS, POINTERS, Catcher, Caught, present
from verimove.verify.urt.judging import judge
from verimove.verify.urt.probes.cases import Behaviour, Case, Piece
from verimove.verify.urt.scene import FRAME, INDEX, SPARE, STATE

CARRIED_OUT = functions.SIN, functions.COS, functions.MEMSET  # and the square root, which is not even listed
# so that thousands of probes of an endless loop still end soon
_STEPS = 20_000
_MOST_CALLS = 64
POINTER_FIELDS = {
    "frame": FRAME,
    "state": STATE,
    "trace_callback": functions.TRACE.target,
    "contents_callback": functions.CONTENTS.target,
}


@dataclass
class Outcome:
    supplied: dict[str, Any]
    runs: list[Run] = field(default_factory=list)
    caught: list[Caught] = field(default_factory=list)  # one for each run
    disagreement: str | None = None


class Bench:
    def __init__(self, module: Module) -> None:
        self._probe = Probe(module)
        self._probe.serve_library()
        for function in present(module):
            if function not in CARRIED_OUT:
                self._probe.record(function.target, partial(self._answer, function))
        self._catcher = Catcher(self._probe, self._keep)
        self._scene = self._catcher.scene
        self._answers: dict[Function, Iterator[Any]] = {}

    def run(self, behaviour: Behaviour, case: Case) -> Outcome:
        fields = {
            name: value for name, value in case.items() if isinstance(name, str) and name != "arguments"
        }
        outcome = Outcome(POINTER_FIELDS | fields)
        self._answers = {
            callee: iter(given) if isinstance(given, list) else itertools.repeat(given)
            for callee, given in case.items()
            if isinstance(callee, Function)
        }
        self._catcher.open.clear()
        self._scene.forget()
        self._scene.set(outcome.supplied)
        try:
            for piece in behaviour.pieces:
                outcome.runs.append(self._run(piece, case.get("arguments", ())))
                outcome.caught.append(self._last)
                outcome.disagreement = judge(piece.oracle, self._last) or self._stray(outcome.runs[-1])
                if outcome.disagreement:
                    return outcome
            outcome.disagreement = behaviour.also(self._scene.game) if behaviour.also else None
        except BadInput as error:
            outcome.disagreement = without_source(error, self._probe.module)
        return outcome

    def _run(self, piece: Piece, arguments: tuple[Any, ...]) -> Run:
        function = piece.function
        if piece.stop is None:
            words = [
                self._pass(kind, value) for kind, value in zip(function.parameters, arguments, strict=True)
            ]
            return self._probe.call(function.target, *words, steps=_STEPS)
        self._catcher.begin(function, [])
        run = self._probe.slice(function.target, piece.stop, steps=_STEPS)
        self._catcher.end()
        return run

    def _pass(self, kind: Kind, value: Any) -> int:
        data = FORMATS[kind].encode(value)
        if kind not in POINTERS:
            return int.from_bytes(data, "little")
        self._scene.write(SPARE, data)
        return SPARE

    def _keep(self, caught: Caught) -> None:
        self._last = caught

    def _answer(self, function: Function, call: Call, memory: Memory) -> int | None:
        if len(self._catcher.open[0].calls) > _MOST_CALLS:
            raise BadInput(f"instruction {call.instruction}: it makes more than {_MOST_CALLS} calls")
        given = next(self._answers.get(function, iter(())), ())
        result = None
        for part in given if isinstance(given, tuple) else [given]:
            if isinstance(part, Trace):
                memory.write(call.arguments[0], bytes(part))
            elif isinstance(part, dict):
                self._scene.set(part)
            else:
                result = self._pass(function.result or Kind.INT, part)
        return result

    def _stray(self, run: Run) -> str | None:
        for instruction, address, _, _ in run.lasting_stores:
            if address not in INDEX and address < self._probe.memory.size - STACK_BYTES:
                return (
                    f"instruction {instruction}: it stores to byte {address}, which is no part of the player"
                )
        return None


def without_source(error: BadInput, module: Module) -> str:
    """A report depends on the module's bytes, and not on where they lie."""
    return str(error).removeprefix(f"{module.source}: ")
