"""Describing the functions under `Pmove` by traits that neither a compiler nor a linker changes.

A trait is a short text, such as "writes velocity". `signatures.toml` lists their forms. Most rest on
`playerState_t` and `usercmd_t`, whose layouts the engine fixes for every mod.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from verimove.layouts import Command, PlayerState
from verimove.qvm.disassembler import literal_at, looks_like_float
from verimove.qvm.library import MEMSET
from verimove.qvm.machine import FIRST_ARGUMENT
from verimove.qvm.naming.pmove import is_trace
from verimove.qvm.naming.printing import printing_functions
from verimove.qvm.opcodes import LOADS, STORES, Op
from verimove.qvm.statements import STACK_FRAME, ModuleCode, StackValue, Statement
from verimove.qvm.symbols import system_call_names

_STATE = 0  # the offset in a pmove_t of the pointer `ps`
_COMMAND = 4  # and of `cmd`
_CONTENTS_ARGUMENTS = 2
_MOST_TEXT = 40  # bytes of a string


def _field_names(dtype: np.dtype[np.void]) -> dict[int, str]:
    """The name of the field that holds each byte of a struct."""
    return {
        offset + byte: name
        for name, (kind, offset, *_) in (dtype.fields or {}).items()
        for byte in range(kind.itemsize)
    }


_STATE_FIELDS = _field_names(PlayerState.dtype)
_COMMAND_FIELDS = {_COMMAND + at: f"cmd.{name}" for at, name in _field_names(Command.dtype).items()}


class MovementTraits:
    """The traits of `Pmove` and of all that it calls. `kind` is the module's.

    `of` has each function's traits, and `readers` the functions that load each initialised global.
    `pm` is the address of the global that points to the pmove_t, or None.
    """

    def __init__(self, code: ModuleCode, pmove: int, kind: str | None) -> None:
        self.code = code
        self._system_calls = system_call_names(kind)
        functions = sorted(code.below([pmove]))
        self.pm = self._find_pm(functions)
        self.readers: dict[int, set[int]] = defaultdict(set)
        self.of = {function: {f"in {kind}", *self._describe(function)} for function in functions}
        self.of[pmove].add("outermost")
        for function in printing_functions(code) & self.of.keys():
            self.of[function].add("prints")
        for function in functions:
            for target, arguments in self._direct_calls(function):
                if target in self.of:
                    self.of[target].add(f"takes {len(arguments)}")

    def cleared_globals(self, function: int) -> set[int]:
        """The addresses of the globals that a function gives to `memset`."""
        calls = (arguments for target, arguments in self._direct_calls(function) if target == ~MEMSET)
        return {arguments[0].number for arguments in calls if arguments and arguments[0].op == Op.CONST}

    def _direct_calls(self, function: int) -> Iterator[tuple[int, tuple[StackValue, ...]]]:
        for each in self.code.statements(function):
            if each.op == Op.CALL and each.parts[0].op == Op.CONST:
                yield each.parts[0].number, each.parts[1:]

    def _find_pm(self, functions: list[int]) -> int | None:
        """The global through which most traces are called."""
        votes: Counter[int] = Counter()
        for function in functions:
            for call in filter(is_trace, self.code.statements(function)):
                pointer, _ = call.parts[0].parts[0].place()
                if pointer and pointer.op == Op.LOAD4 and pointer.parts[0].op == Op.CONST:
                    votes[pointer.parts[0].number] += 1
        return next((address for address, count in votes.items() if 2 * count > votes.total()), None)

    def _describe(self, function: int) -> Iterator[str]:
        module = self.code.module
        span = module.function_at(function)
        ops = module.ops[span.start : span.stop]
        if Op.CALL not in ops:
            yield "calls nothing"
        if np.any((ops[1:] == Op.LEAVE) & (ops[:-1] != Op.PUSH)):
            yield "returns"
        yield from (Op(op).name for op in np.unique(ops).tolist())
        seen: set[int] = set()  # a temporary's value is shared by the statements that use it
        for statement in self.code.statements(function):
            yield from self._of_statement(statement, function)
            waiting = list(statement.parts[1:] if statement.op == Op.CALL else statement.parts)
            while waiting:
                if id(value := waiting.pop()) not in seen:
                    seen.add(id(value))
                    yield from self._of_value(value, function)
                    is_offset = value.op == Op.ADD and value.parts[1].op == Op.CONST
                    if value.op != Op.CALL:  # whose target is no number
                        waiting += value.parts[:1] if is_offset else value.parts

    def _of_statement(self, statement: Statement, function: int) -> Iterator[str]:
        first, *rest = statement.parts
        if statement.op in STORES or statement.op == Op.BLOCK_COPY:
            if place := self._place(first, function):
                yield f"writes {place}"
                if statement.op != Op.BLOCK_COPY and rest[0].op == Op.CONST:
                    yield f"{place} = {_number(rest[0].number)}"
            if statement.op == Op.BLOCK_COPY and (place := self._place(rest[0], function)):
                yield f"reads {place}"
        elif statement.op == Op.CALL:
            yield from (f"passes {place}" for each in rest if (place := self._place(each, function)))
            if is_trace(statement):
                yield "calls trace"
            elif first.op == Op.LOAD4 and len(rest) == _CONTENTS_ARGUMENTS:
                yield "calls pointcontents"
            elif first.op == Op.CONST and first.number in self._system_calls:
                yield f"calls {self._system_calls[first.number]}"

    def _of_value(self, value: StackValue, function: int) -> Iterator[str]:
        module = self.code.module
        if value.op == Op.CONST:
            yield _number(value.number)
            if text := literal_at(module, value.number, _MOST_TEXT):
                yield f"says {text.decode('latin-1').strip()}"
        elif value.op in LOADS:
            address = value.parts[0]
            if address.op == Op.CONST and 0 < address.number < len(module.data):
                self.readers[address.number].add(function)
            if place := self._place(address, function):
                yield f"reads {place}"

    def _place(self, address: StackValue, function: int) -> str | None:
        """Name what an address points to, if it is reached through `pm` or through an argument."""
        pointer, offset = _without_index(address)
        if pointer is None:
            return "pm" if offset == self.pm else None
        if pointer is STACK_FRAME or pointer.op != Op.LOAD4:
            return None
        holder, at = pointer.parts[0].place()
        if holder is STACK_FRAME:
            index = (at - int(self.code.module.operands[function]) - FIRST_ARGUMENT) // 4
            return f"arg{index + 1}+{offset}" if index >= 0 else None
        if self._is_pm(pointer):
            return _COMMAND_FIELDS.get(offset)
        if holder and at == _STATE and self._is_pm(holder):
            return _STATE_FIELDS.get(offset)
        return None

    def _is_pm(self, value: StackValue) -> bool:
        return value.op == Op.LOAD4 and value.parts[0].op == Op.CONST and value.parts[0].number == self.pm


def _without_index(address: StackValue) -> tuple[StackValue | None, int]:
    """The `place` of an address, or of the array's start if it has the form `array + (index << n)`."""
    pointer, offset = address.place()
    if pointer and pointer.op == Op.ADD:
        for index, array in (pointer.parts, pointer.parts[::-1]):
            if index.op == Op.LSH:
                pointer, start = array.place()
                return pointer, start + offset
    return pointer, offset


def _number(word: int) -> str:
    return (
        f"{float(np.int32(word).view(np.float32)):#.6g}".rstrip("0") if looks_like_float(word) else str(word)
    )
