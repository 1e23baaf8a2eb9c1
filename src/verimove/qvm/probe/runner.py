"""One run of a probe: the Python side of the interpreter's observer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.qvm import library
from verimove.qvm.instance import fault_of
from verimove.qvm.interpreter import observer as obs
from verimove.qvm.interpreter import step
from verimove.qvm.interpreter.program import program_of
from verimove.qvm.machine import (
    ENTRY_FRAME,
    FIRST_ARGUMENT,
    MAX_ARGUMENTS,
    SYSTEM_CALL_STEPS,
    Fault,
    Kind,
    Machine,
)
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op
from verimove.qvm.probe.memory import Memory, Number, Unsupplied, Value, to_float, to_word, untouched
from verimove.qvm.probe.results import Call, Run

_FIRST_CAPACITY = 1024
_MATHEMATICS = {  # and how many arguments each takes
    **dict.fromkeys([library.SIN, library.COS, library.SQRT, library.FLOOR, library.CEIL], 1),
    library.ATAN2: 2,
}
_BLOCKS = (library.MEMSET, library.MEMCPY, library.STRNCPY)

Answer: TypeAlias = Callable[[Call, Memory], Number | None]
Callback: TypeAlias = Callable[[Call, Memory], Any]


class ProbeError(BadInput):
    """The code needed something that the probe did not give it."""

    def __init__(self, source: str, instruction: int, cause: str) -> None:
        super().__init__(f"{source}: instruction {instruction}: {cause}")
        self.source = source
        self.instruction = instruction
        self.cause = cause

    def __reduce__(self) -> tuple[object, ...]:
        return ProbeError, (self.source, self.instruction, self.cause), vars(self)


@dataclass
class Rules:
    """What to do at each call. `marks` has the observer's FOLLOW and WATCH, for each instruction."""

    marks: Array
    serves_library: bool
    answers: dict[int, Answer] = field(default_factory=dict)
    watches: dict[int, tuple[Callback | None, Callback | None]] = field(default_factory=dict)


class Runner:
    """It holds what the native loop points to, and serves that loop's pauses."""

    def __init__(
        self, module: Module, memory: Memory, rules: Rules, start: int, stop: int | None, steps: int
    ) -> None:
        self.module = module
        self.memory = memory
        self.rules = rules
        self.start = start
        self.stop = stop
        self.stack_floor = module.memory_size - module.stack_bytes
        self.events = np.empty(_FIRST_CAPACITY, obs.Event.dtype)
        self.stack = np.empty(step.SMALL_STACK, np.int32)
        self.executed, self.data_read = untouched(len(self.module.ops)), untouched(self.memory.own + 1)
        self.arrays = [np.zeros(1, kind.dtype) for kind in (Machine, step.Thread, obs.Observer)]
        self.machine, self.thread, self.observer = (array[0] for array in self.arrays)
        self.watched: list[tuple[int, Any]] = []  # for each watched call that is open: its event and `before`
        machine = self.machine
        observer = self.observer
        machine["memory"] = self.memory.array.ctypes.data
        machine["mask"] = self.memory.size - 1
        machine["steps"] = steps
        rows = {
            "states": self.memory.states,
            "marks": self.rules.marks,
            "executed": self.executed,
            "data_read": self.data_read,
            "events": self.events,
        }
        for name, row in rows.items():
            observer[name] = row.ctypes.data
        observer["capacity"] = len(self.events)
        observer["own"] = self.memory.own
        observer["stop"] = -1 if stop is None else stop
        observer["strict"] = not self.memory.lenient
        obs.start.call(self.arrays[0], program_of(self.module), self.arrays[1], start, self.stack)

    def run(self, arguments: list[int], locals: Mapping[int, Value]) -> Run:
        frame = self._lay_out_stack(arguments, locals)
        self._log(obs.CALL, -1, self.memory.size - ENTRY_FRAME, 0, self.start)
        for word in arguments:
            self._log(obs.ARGUMENT, -1, 0, 4, word)
        whole = self.stop is None and self.start in self.rules.watches
        if whole:
            self._enter()
        if self._go_on() == step.RETURNED and self.stop is not None:
            leave = int(self.events["instruction"][self.observer["count"] - 1])
            raise ProbeError(self.module.source, leave, f"the function returned without reaching {self.stop}")
        if whole:
            self._exit()
        events = self.events[: self.observer["count"]]
        ran = int(self.observer["ran"])
        return Run(events, self.stack_floor, frame, ran, self.executed, self.data_read)

    def _lay_out_stack(self, arguments: list[int], locals: Mapping[int, Value]) -> int:
        memory = self.memory
        enter = self.module.function_at(self.start).start
        pointer = memory.size - ENTRY_FRAME
        size = int(self.module.operands[enter])
        if size < 0 or size % 4:
            raise Fault(self.module.source, Kind.BAD_FRAME, enter)
        if size + ENTRY_FRAME > self.module.stack_bytes:
            raise Fault(self.module.source, Kind.STACK_OVERFLOW, enter)
        if memory.lenient:
            memory.write(pointer + FIRST_ARGUMENT, bytes(4 * MAX_ARGUMENTS))
        else:
            memory.forget(pointer - size, size + ENTRY_FRAME)
        memory.write(pointer + FIRST_ARGUMENT, arguments)
        for offset, value in locals.items():
            memory.write(pointer - size + offset, value)
        if self.start != enter:
            self.thread["pointer"] = pointer - size
        return pointer - size

    def _go_on(self) -> int:
        status = step.RUNNING
        while status not in (step.RETURNED, obs.STOPPED):
            status = obs.observe.call(*self.arrays, status == obs.CALLING)
            if status == obs.CALLING:
                self._answer()
            elif status == obs.ENTERED:
                self._enter()
            elif status == obs.LEFT:
                self._exit()
            elif status == obs.LOG_FULL:
                self._reserve(len(self.events))
            elif status == step.FULL:
                self.stack = np.concatenate([self.stack, np.empty_like(self.stack)])
                self.thread["stack"], self.thread["room"] = self.stack.ctypes.data, len(self.stack)
            elif status == step.FAULTED:
                raise fault_of(self.module, self.arrays[0])
            elif status == obs.UNSUPPLIED:
                raise self._unsupplied(int(self.observer["culprit"]))
            elif status == obs.NOT_FINITE:
                raise self._not_finite(int(self.observer["culprit"]))
        return status

    def _error(self, cause: str) -> ProbeError:
        return ProbeError(self.module.source, int(self.thread["at"]), cause)

    def _unsupplied(self, address: int) -> ProbeError:
        offset = address - int(self.thread["pointer"])
        local = f" (LOCAL {offset})" if offset >= 0 else ""
        return self._error(f"it reads the byte at {address}{local}, which nobody supplied")

    def _not_finite(self, word: int) -> ProbeError:
        return self._error(
            f"it computes with {to_float(word)} (0x{word & 0xFFFFFFFF:08x}), which is not finite"
        )

    def _reserve(self, count: int) -> None:
        used = int(self.observer["count"])
        if used + count > len(self.events):
            # Calls that were handed out keep the old array, of which they see only finished events.
            old = self.events
            self.events = np.empty(2 * (used + count), obs.Event.dtype)
            self.events[:used].view(np.uint8)[:] = old[:used].view(np.uint8)
            self.observer["events"], self.observer["capacity"] = self.events.ctypes.data, len(self.events)

    def _log(self, kind: int, instruction: int, address: int, size: int, value: int) -> None:
        self._reserve(1)
        self.events[self.observer["count"]] = kind, size, self.observer["level"], instruction, address, value
        self.observer["count"] += 1

    def _log_block(self, address: int, size: int) -> None:
        self._reserve(size)
        obs.log_block.call(self.arrays[0], self.arrays[2], int(self.thread["at"]), address, size)

    def _call_from(self, index: int, before: Any = None) -> Call:
        return Call(self.events[index : self.observer["count"]], self.stack_floor, before)

    def _enter(self) -> None:
        index = int(self.observer["last_call"])
        call = self._call_from(index)
        enter, _ = self.rules.watches[call.target]
        self.watched.append((index, enter(call, self.memory) if enter else None))

    def _exit(self) -> None:
        call = self._call_from(*self.watched.pop())
        _, exit = self.rules.watches[call.target]
        if exit:
            exit(call, self.memory)

    def _answer(self) -> None:
        call = self._call_from(int(self.observer["last_call"]))
        at = call.instruction
        watched = call.target in self.rules.watches
        answer = self._answer_for(call.target)
        if watched:
            self._enter()
        self.memory.on_write = self._log_block
        try:
            result = answer(call, self.memory)
        except Unsupplied as error:
            raise self._unsupplied(error.address) from None
        self.memory.on_write = None
        if result is None and self.module.ops[at + 1 : at + 2].tolist() != [Op.POP] and at + 1 != self.stop:
            raise self._error(f"the result of {call.target} is used, and none was supplied")
        self.stack[self.thread["top"]] = word = 0 if result is None else to_word(result)
        self._log(obs.RETURN, at, 0, 0 if result is None else 4, word)
        self.observer["level"] -= 1
        self.machine["steps"] -= SYSTEM_CALL_STEPS
        if self.machine["steps"] < 0:
            raise Fault(self.module.source, Kind.STEP_BUDGET, at)
        if watched:
            self._exit()

    def _answer_for(self, target: int) -> Answer:
        if target in self.rules.answers:
            return self.rules.answers[target]
        if self.rules.serves_library and (~target in _MATHEMATICS or ~target in _BLOCKS):
            return self._serve
        if target < 0:
            raise self._error(f"system call {target} is not recorded, so it has no answer")
        raise self._error(f"the call of {target} is neither followed nor recorded")

    def _serve(self, call: Call, memory: Memory) -> int:
        number = ~call.target
        first = int(self.thread["pointer"]) + FIRST_ARGUMENT
        words = memory.words(first, _MATHEMATICS.get(number, 3))
        if number in _MATHEMATICS and not memory.lenient:
            for word in words:
                if not np.isfinite(to_float(word)):
                    raise self._not_finite(word)
        elif number == library.STRNCPY:
            for address in range(words[1], words[1] + words[2]):
                self._note_read(address & (memory.size - 1), 1)
                if memory.read(address, 1) == b"\0":
                    break
        result = library.host.call(self.arrays[0], number, first)
        if self.machine["fault"]:
            self.machine["instruction"] = call.instruction
            raise fault_of(self.module, self.arrays[0])
        if number in _BLOCKS and self.machine["steps"] >= 0:
            target = words[0] & (memory.size - 1)
            source = words[1] & (memory.size - 1)
            size = words[2]
            known = memory.known(source, size) if number == library.MEMCPY else True
            if number == library.MEMCPY:
                self._note_read(source, size)
            memory.states[target : target + size] = np.where(known, obs.SUPPLIED, obs.UNKNOWN)
            self._log_block(target, size)
        return result

    def _note_read(self, address: int, size: int) -> None:
        span = slice(address, min(address + size, self.memory.own))
        self.data_read[span] |= self.memory.states[span] == obs.AS_LOADED
