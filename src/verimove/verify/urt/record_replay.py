"""Recording the module's calls as its bytecode runs, and replaying each through its oracle.

The oracle starts from the same memory and arguments. It must make the same calls in the same order, with the
same arguments and the same memory at each, and is given what each callee did. It must end with the same
memory and result. Probes and whole frames are checked alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from verimove.errors import BadInput
from verimove.oracles.urt import FunctionOracle, ModuleFunction, PmoveMemory, functions, values
from verimove.qvm import STACK_BYTES, Module
from verimove.qvm.probe import Call, Memory, Probe
from verimove.verify.urt import player_memory
from verimove.verify.urt.player_memory import WATCHED_INDEX, MemorySnapshot, PlayerMemory, hex_words, name_of


@dataclass
class RecordedCall:
    """One call, with those that it made. For a pointer to a vector or a command, it keeps the bytes there."""

    function: ModuleFunction
    arguments: list[bytes]
    before: MemorySnapshot
    after: MemorySnapshot
    result: bytes = b""
    trace: bytes = b""  # what it left behind a TRACE_ADDRESS argument
    trace_is_on_stack: bool = False
    calls: list["RecordedCall"] = field(default_factory=list)


def functions_in(module: Module) -> list[ModuleFunction]:
    """Those of the known functions that a module has. Another version may have none at some of the places."""
    known = functions.BY_TARGET.values()
    return [each for each in known if each.target < 0 or module.is_function(each.target)]


class CallRecorder:
    """Watches every known function, and hands each call to `finished` when it returns."""

    def __init__(self, probe: Probe, finished: Callable[[RecordedCall], None]) -> None:
        self.player = PlayerMemory(probe.memory)
        self._finished = finished
        self.open: list[RecordedCall] = []  # the calls that are under way, the innermost last
        for function in functions_in(probe.module):
            probe.watch(function.target, partial(self._enter, function), self._exit)

    def begin(self, function: ModuleFunction, arguments: list[bytes]) -> RecordedCall:
        """Start to record a call, or a slice of a function."""
        now = self.player.snapshot()
        recorded = RecordedCall(function, arguments, now, now)
        if self.open:
            self.open[-1].calls.append(recorded)
        self.open.append(recorded)
        return recorded

    def end(self) -> None:
        """Finish the innermost call."""
        recorded = self.open.pop()
        recorded.after = self.player.snapshot()
        self._finished(recorded)

    def _enter(self, function: ModuleFunction, call: Call, memory: Memory) -> None:
        if len(call.arguments) < len(function.parameters):
            raise BadInput(f"instruction {call.instruction}: {function.name} is given too few arguments")
        arguments = []
        for codec, word in zip(function.parameters, call.arguments, strict=False):
            by_pointer = codec in values.PASSED_BY_POINTER
            data = memory.read(word, codec.size) if by_pointer else values.INT.encode(word)
            arguments.append(data[: codec.size])
        recorded = self.begin(function, arguments)
        if values.TRACE_ADDRESS in function.parameters:
            recorded.trace_is_on_stack = call.arguments[0] >= memory.size - STACK_BYTES

    def _exit(self, call: Call, memory: Memory) -> None:
        recorded = self.open[-1]
        if recorded.function.result and call.result is not None:
            recorded.result = values.INT.encode(call.result)
        if values.TRACE_ADDRESS in recorded.function.parameters:
            recorded.trace = memory.read(call.arguments[0], values.TRACE.size)
        self.end()


class _Disagreement(Exception):
    """It ends a replay at the first difference, which its message describes."""


def find_disagreement(oracle: FunctionOracle, recorded: RecordedCall) -> str | None:
    """Replay a call through an oracle, and describe the first thing in which they differ, if any."""
    function = recorded.function
    replay = _Replay(recorded)
    given = zip(function.parameters, recorded.arguments, strict=True)
    arguments = [codec.decode(data) for codec, data in given]
    try:
        with np.errstate(all="ignore"):
            result = oracle(PmoveMemory(replay), *arguments)
        if extra := next(replay.calls, None):
            raise _Disagreement(f"the module calls {extra.function.name}, and the oracle makes no more calls")
        replay.compare(recorded.after, "at the end")
        if function.result:
            _compare("the result", recorded.result, function.result.encode(result))
    except _Disagreement as disagreement:
        return str(disagreement)
    except IndexError:  # only a changed module puts a weapon or a touch outside its table
        return "the oracle is led outside a table"
    return None


def _compare(what: str, got: bytes, expected: bytes) -> None:
    if got != expected:
        raise _Disagreement(f"{what} is {hex_words(got)}, and the oracle has {hex_words(expected)}")


class _Replay:
    """The `OracleHost` of a replay. It answers each call from the recording, after checking it."""

    def __init__(self, recorded: RecordedCall) -> None:
        self.calls = iter(recorded.calls)
        self._adopt(recorded.before)

    def read(self, address: int, size: int) -> bytes:
        span = self._span(address, size)
        if 0 in self.known[span]:
            raise _Disagreement(f"the oracle reads {name_of(address)}, which nobody supplied")
        return bytes(self.data[span])

    def write(self, address: int, data: bytes) -> None:
        span = self._span(address, len(data))
        self.data[span] = data
        self.known[span] = b"\1" * len(data)

    def call(self, function: ModuleFunction, arguments: tuple[Any, ...]) -> Any:
        made = next(self.calls, None)
        if made is None or made.function is not function:
            instead = f"calls {made.function.name}" if made else "makes no more calls"
            raise _Disagreement(f"the module {instead}, and the oracle calls {function.name}")
        for number, (codec, value) in enumerate(zip(function.parameters, arguments, strict=True)):
            if codec is not values.TRACE_ADDRESS or value is not None:
                _compare(f"argument {number} of {function.name}", made.arguments[number], codec.encode(value))
            elif not made.trace_is_on_stack:
                raise _Disagreement(f"{function.name} is told to answer outside the stack")
        self.compare(made.before, f"at the call of {function.name}")
        self._adopt(made.after)
        if function.result and not made.result:
            raise _Disagreement(f"the oracle needs the result of {function.name}, which nobody supplied")
        result = function.result.decode(made.result) if function.result else None
        return (result, values.TRACE.decode(made.trace)) if made.trace else result

    def compare(self, real: MemorySnapshot, when: str) -> None:
        own = MemorySnapshot(bytes(self.data), bytes(self.known))
        if own != real:
            at = own.differences(real)[0]
            name = name_of(player_memory.WATCHED_ADDRESSES[at])
            raise _Disagreement(f"{when}, {name} is {real.word(at)}, and the oracle has {own.word(at)}")

    def _adopt(self, snapshot: MemorySnapshot) -> None:
        self.data = bytearray(snapshot.data)
        self.known = bytearray(snapshot.known)

    def _span(self, address: int, size: int) -> slice:
        start = WATCHED_INDEX.get(address)
        if start is None or WATCHED_INDEX.get(address + size - 1) != start + size - 1:
            raise _Disagreement(f"the oracle is led to byte {address}, which is no part of the player")
        return slice(start, start + size)
