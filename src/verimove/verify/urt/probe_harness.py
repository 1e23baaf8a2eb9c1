"""Running one probe: supply its memory, stub out its callees, and compare the run with its oracle."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from verimove.errors import BadInput, cause_of
from verimove.oracles.urt import Codec, ModuleFunction, Trace, functions, values
from verimove.qvm import STACK_BYTES, Module
from verimove.qvm.probe import Call, Memory, Probe, Run
from verimove.verify.urt.player_memory import PMOVE_ADDRESS, SCRATCH_ADDRESS, STATE_ADDRESS, WATCHED_INDEX
from verimove.verify.urt.probes.inputs import Inputs, ProbedCode, ProbeGroup
from verimove.verify.urt.record_replay import CallRecorder, RecordedCall, find_disagreement, functions_in

LIBRARY_CALLS = functions.SIN, functions.COS, functions.MEMSET  # these really run, as does the square root
_STEPS = 20_000  # so that thousands of probes of an endless loop still end soon
_MOST_CALLS = 64
POINTER_FIELDS = {
    "frame": PMOVE_ADDRESS,
    "state": STATE_ADDRESS,
    "trace_callback": functions.TRACE.target,
    "contents_callback": functions.CONTENTS.target,
}


@dataclass
class ProbeResult:
    """The fields that a probe was given, the run of each piece, and the first disagreement."""

    supplied: dict[str, Any]
    runs: list[Run] = field(default_factory=list)
    recorded: list[RecordedCall] = field(default_factory=list)  # one for each run
    disagreement: str | None = None


class ProbeHarness:
    """Runs probes on one module."""

    def __init__(self, module: Module) -> None:
        self._probe = Probe(module)
        self._probe.serve_library()
        for function in functions_in(module):
            if function not in LIBRARY_CALLS:
                self._probe.record(function.target, partial(self._answer, function))
        self._recorder = CallRecorder(self._probe, self._keep)
        self._player = self._recorder.player
        self._answers: dict[ModuleFunction, Iterator[Any]] = {}

    def run(self, group: ProbeGroup, case: Inputs) -> ProbeResult:
        """Run one case of a group. A fault of the module is a disagreement."""
        fields = {key: value for key, value in case.items() if isinstance(key, str) and key != "arguments"}
        result = ProbeResult(POINTER_FIELDS | fields)
        self._answers = {
            callee: iter(given) if isinstance(given, list) else itertools.repeat(given)
            for callee, given in case.items()
            if isinstance(callee, ModuleFunction)
        }
        self._recorder.open.clear()
        self._player.forget()
        self._player.set(result.supplied)
        try:
            for piece in group.pieces:
                run = self._run(piece, case.get("arguments", ()))
                result.runs.append(run)
                result.recorded.append(self._last)
                result.disagreement = find_disagreement(piece.oracle, self._last) or self._stray_store(run)
                if result.disagreement:
                    return result
            result.disagreement = group.extra_check(self._player) if group.extra_check else None
        except BadInput as error:
            result.disagreement = cause_of(error, self._probe.module.source)  # no report may depend on a path
        return result

    def _run(self, piece: ProbedCode, arguments: tuple[Any, ...]) -> Run:
        function = piece.function
        if piece.stop is None:
            given = zip(function.parameters, arguments, strict=True)
            words = [self._argument_word(codec, value) for codec, value in given]
            return self._probe.call(function.target, *words, steps=_STEPS)
        self._recorder.begin(function, [])
        run = self._probe.slice(function.target, piece.stop, steps=_STEPS)
        self._recorder.end()
        return run

    def _argument_word(self, codec: Codec[Any], value: Any) -> int:
        data = codec.encode(value)
        if codec not in values.PASSED_BY_POINTER:
            return int.from_bytes(data, "little")
        self._player.write(SCRATCH_ADDRESS, data)
        return SCRATCH_ADDRESS

    def _keep(self, recorded: RecordedCall) -> None:
        self._last = recorded

    def _answer(self, function: ModuleFunction, call: Call, memory: Memory) -> int | None:
        """Stand in for a callee, with the next of the answers that the case has for it."""
        if len(self._recorder.open[0].calls) > _MOST_CALLS:
            raise BadInput(f"instruction {call.instruction}: it makes more than {_MOST_CALLS} calls")
        given = next(self._answers.get(function, iter(())), ())
        result = None
        for part in given if isinstance(given, tuple) else [given]:
            if isinstance(part, Trace):
                memory.write(call.arguments[0], bytes(part))
            elif isinstance(part, dict):
                self._player.set(part)
            else:
                result = self._argument_word(function.result or values.INT, part)
        return result

    def _stray_store(self, run: Run) -> str | None:
        for place, address, _, _ in run.lasting_stores:
            if address not in WATCHED_INDEX and address < self._probe.memory.size - STACK_BYTES:
                return f"instruction {place}: it stores to byte {address}, which is no part of the player"
        return None
