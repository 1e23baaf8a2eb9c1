"""One run of a probe: the Python side of the instrumented interpreter in `observer`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.lowlevel.bounds import address_of
from verimove.qvm import library, machine
from verimove.qvm.interpreter import execution
from verimove.qvm.machine import ENTRY_FRAME, FIRST_ARGUMENT, Fault, FaultKind, Machine, fault_of
from verimove.qvm.module import Module
from verimove.qvm.opcodes import Op
from verimove.qvm.probe import observer
from verimove.qvm.probe.memory import Memory, Number, UnsuppliedRead, Value, lazy_zeros, to_float, to_word
from verimove.qvm.probe.results import Call, Run

_FIRST_CAPACITY = 1024
# The library's mathematical system calls, and how many arguments each takes.
_MATHEMATICS = dict.fromkeys([library.SIN, library.COS, library.SQRT, library.FLOOR, library.CEIL], 1)
_MATHEMATICS[library.ATAN2] = 2
_BLOCKS = (library.MEMSET, library.MEMCPY, library.STRNCPY)

Answer: TypeAlias = Callable[[Call, Memory], Number | None]
Locals: TypeAlias = Mapping[int, Value]  # by the operand of LOCAL
Callback: TypeAlias = Callable[[Call, Memory], Any]


class ProbeError(BadInput):
    """At `instruction`, the module `source` needed something that the probe did not give it: see `cause`."""

    def __init__(self, source: str, instruction: int, cause: str) -> None:
        super().__init__(f"{source}: instruction {instruction}: {cause}")
        self.source = source
        self.instruction = instruction
        self.cause = cause


@dataclass
class CallRules:
    """What to do at each call. `marks` has the observer's FOLLOW and WATCH, for each instruction."""

    marks: Array
    serves_library: bool
    answers: dict[int, Answer] = field(default_factory=dict)
    watches: dict[int, tuple[Callback | None, Callback | None]] = field(default_factory=dict)


class ProbeRunner:
    """Holds the arrays that the native loop points to, and deals with each pause of that loop."""

    def __init__(
        self, module: Module, memory: Memory, rules: CallRules, start: int, stop: int | None, steps: int
    ) -> None:
        self.module = module
        self.memory = memory
        self.rules = rules
        self.start = start
        self.stop = stop
        self.stack_floor = module.memory_size - module.stack_bytes
        self.events = np.empty(_FIRST_CAPACITY, observer.LogEntry.dtype)
        self.stack = np.empty(execution.SMALL_STACK, np.int32)
        self.executed = lazy_zeros(len(module.ops))
        self.data_read = lazy_zeros(memory.own + 1)
        # Native code takes each struct as an array of one, and Python uses the one.
        self.machine_array = np.zeros(1, Machine.dtype)
        self.thread_array = np.zeros(1, execution.Thread.dtype)
        self.observer_array = np.zeros(1, observer.Observer.dtype)
        self.machine = self.machine_array[0]
        self.thread = self.thread_array[0]
        self.observer = self.observer_array[0]
        self.watched: list[tuple[int, Any]] = []  # for each watched call that is open: its event and `before`
        self.machine["memory"] = address_of(memory.array)
        self.machine["mask"] = memory.size - 1
        self.machine["steps"] = steps
        self.observer["states"] = address_of(memory.states)
        self.observer["marks"] = address_of(rules.marks)
        self.observer["executed"] = address_of(self.executed)
        self.observer["data_read"] = address_of(self.data_read)
        self.observer["events"] = address_of(self.events)
        self.observer["capacity"] = len(self.events)
        self.observer["own"] = memory.own
        self.observer["stop"] = -1 if stop is None else stop
        self.observer["strict"] = not memory.lenient
        code = execution.code_table(module)
        observer.start.call(self.machine_array, code, self.thread_array, start, self.stack)

    def run(self, arguments: list[int], locals: Locals) -> Run:
        """Supply the arguments and locals, and run to the end."""
        frame = self._lay_out_stack(arguments, locals)
        self._log(observer.CALL, -1, self.memory.size - ENTRY_FRAME, 0, self.start)
        for word in arguments:
            self._log(observer.ARGUMENT, -1, 0, 4, word)
        is_watched = self.stop is None and self.start in self.rules.watches
        if is_watched:
            self._enter()
        if self._run_to_end() == execution.RETURNED and self.stop is not None:
            leave = int(self.events["instruction"][self.observer["count"] - 1])
            raise ProbeError(self.module.source, leave, f"the function returned without reaching {self.stop}")
        if is_watched:
            self._exit()
        events = self.events[: self.observer["count"]]
        ran = int(self.observer["ran"])
        return Run(events, self.stack_floor, frame, ran, self.executed, self.data_read)

    def _lay_out_stack(self, arguments: list[int], locals: Locals) -> int:
        """Supply the frame's contents, and return its address."""
        memory = self.memory
        enter = self.module.function_at(self.start).start
        pointer = memory.size - ENTRY_FRAME
        size = int(self.module.operands[enter])
        if size < 0 or size % 4:
            raise Fault(self.module.source, FaultKind.BAD_FRAME, enter)
        if size + ENTRY_FRAME > self.module.stack_bytes:
            raise Fault(self.module.source, FaultKind.STACK_OVERFLOW, enter)
        if memory.lenient:
            memory.write(pointer + FIRST_ARGUMENT, bytes(4 * machine.MAX_ARGUMENTS))
        else:
            memory.forget(pointer - size, size + ENTRY_FRAME)
        memory.write(pointer + FIRST_ARGUMENT, arguments)
        for offset, value in locals.items():
            memory.write(pointer - size + offset, value)
        if self.start != enter:
            self.thread["stack_pointer"] = pointer - size
        return pointer - size

    def _run_to_end(self) -> int:
        structs = self.machine_array, self.thread_array, self.observer_array
        status = execution.RUNNING
        while status not in (execution.RETURNED, observer.STOPPED):
            answered = status == observer.CALLING
            status = observer.observe.call(*structs, answered)
            if status == observer.CALLING:
                self._answer()
            elif status == observer.ENTERED:
                self._enter()
            elif status == observer.LEFT:
                self._exit()
            elif status == observer.LOG_FULL:
                self._reserve(len(self.events))
            elif status == execution.STACK_FULL:
                self.stack = np.concatenate([self.stack, np.empty_like(self.stack)])
                self.thread["stack"] = address_of(self.stack)
                self.thread["room"] = len(self.stack)
            elif status == execution.FAULTED:
                raise fault_of(self.module, self.machine_array)
            elif status == observer.UNSUPPLIED:
                raise self._unsupplied(int(self.observer["offender"]))
            elif status == observer.NOT_FINITE:
                raise self._not_finite(int(self.observer["offender"]))
        return status

    def _error(self, cause: str) -> ProbeError:
        return ProbeError(self.module.source, int(self.thread["pc"]), cause)

    def _unsupplied(self, address: int) -> ProbeError:
        offset = address - int(self.thread["stack_pointer"])
        local = f" (LOCAL {offset})" if offset >= 0 else ""
        return self._error(f"it reads the byte at {address}{local}, which nobody supplied")

    def _not_finite(self, word: int) -> ProbeError:
        bits = f"0x{word & 0xFFFFFFFF:08x}"
        return self._error(f"it computes with {to_float(word)} ({bits}), which is not finite")

    def _reserve(self, count: int) -> None:
        used = int(self.observer["count"])
        if used + count > len(self.events):
            # Calls that were handed out keep the old array, of which they see only finished events.
            old = self.events
            self.events = np.empty(2 * (used + count), observer.LogEntry.dtype)
            self.events[:used].view(np.uint8)[:] = old[:used].view(np.uint8)
            self.observer["events"] = address_of(self.events)
            self.observer["capacity"] = len(self.events)

    def _log(self, kind: int, instruction: int, address: int, size: int, value: int) -> None:
        self._reserve(1)
        self.events[self.observer["count"]] = kind, size, self.observer["level"], instruction, address, value
        self.observer["count"] += 1

    def _log_block(self, address: int, size: int) -> None:
        self._reserve(size)
        instruction = int(self.thread["pc"])
        observer.log_block.call(self.machine_array, self.observer_array, instruction, address, size)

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
        """Answer the call at which the native loop paused, and put the result on the operand stack."""
        call = self._call_from(int(self.observer["last_call"]))
        at = call.instruction
        watched = call.target in self.rules.watches
        answer = self._answer_for(call.target)
        if watched:
            self._enter()
        self.memory._on_write = self._log_block
        try:
            result = answer(call, self.memory)
        except UnsuppliedRead as error:
            raise self._unsupplied(error.address) from None
        self.memory._on_write = None
        if result is None and not self._discards_result(at):
            raise self._error(f"the result of {call.target} is used, and none was supplied")
        word = 0 if result is None else to_word(result)
        self.stack[self.thread["top"]] = word
        self._log(observer.RETURN, at, 0, 0 if result is None else 4, word)
        self.observer["level"] -= 1
        self.machine["steps"] -= machine.SYSTEM_CALL_STEPS
        if self.machine["steps"] < 0:
            raise Fault(self.module.source, FaultKind.STEP_BUDGET, at)
        if watched:
            self._exit()

    def _discards_result(self, at: int) -> bool:
        return at + 1 == self.stop or self.module.ops[at + 1 : at + 2].tolist() == [Op.POP]

    def _answer_for(self, target: int) -> Answer:
        if target in self.rules.answers:
            return self.rules.answers[target]
        if self.rules.serves_library and (~target in _MATHEMATICS or ~target in _BLOCKS):
            return self._serve
        if target < 0:
            raise self._error(f"system call {target} is not recorded, so it has no answer")
        raise self._error(f"the call of {target} is neither followed nor recorded")

    def _serve(self, call: Call, memory: Memory) -> int:
        """Carry out a system call of the library, with the checks and the log that bytecode would have."""
        number = ~call.target
        first = int(self.thread["stack_pointer"]) + FIRST_ARGUMENT
        words = memory.words(first, _MATHEMATICS.get(number, 3))  # the calls on blocks take three
        if number in _MATHEMATICS and not memory.lenient:
            for word in words:
                if not np.isfinite(to_float(word)):
                    raise self._not_finite(word)
        elif number == library.STRNCPY:
            for address in range(words[1], words[1] + words[2]):
                self._note_read(address & (memory.size - 1), 1)
                if memory.read(address, 1) == b"\0":
                    break
        result = library.host.call(self.machine_array, number, first)
        if self.machine["fault"]:
            self.machine["instruction"] = call.instruction
            raise fault_of(self.module, self.machine_array)
        if number in _BLOCKS and self.machine["steps"] >= 0:
            target = words[0] & (memory.size - 1)
            source = words[1] & (memory.size - 1)
            size = words[2]
            known: Array | bool = True
            if number == library.MEMCPY:
                known = memory.known(source, size)
                self._note_read(source, size)
            memory.states[target : target + size] = np.where(known, observer.SUPPLIED, observer.UNKNOWN)
            self._log_block(target, size)
        return result

    def _note_read(self, address: int, size: int) -> None:
        span = slice(address, min(address + size, self.memory.own))
        self.data_read[span] |= self.memory.states[span] == observer.AS_LOADED
