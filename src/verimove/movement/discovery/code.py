"""A module's code as statements, in which a pointer's path can be read off."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from verimove.qvm import BRANCHES, EFFECTS, LOADS, STORES, Module, Op, reached

_DEEPEST = 24  # a value made by a longer chain is forgotten, so that nothing recurses far


class Value(NamedTuple):
    """The result of an instruction. `number` is its operand, and `parts` the values that it took."""

    op: int
    number: int = 0
    parts: tuple["Value", ...] = ()
    depth: int = 0

    def place(self) -> tuple["Value | None", int]:
        """As an address: a pointer and an offset from it. A global has no pointer, and a local has FRAME."""
        if self.op in (Op.CONST, Op.LOCAL):
            return (None if self.op == Op.CONST else FRAME), self.number
        if self.op == Op.ADD and self.parts[1].op == Op.CONST:
            base, offset = self.parts[0].place()
            return base, offset + self.parts[1].number
        return self, 0

    def within(self) -> Iterator["Value"]:
        """This and all that it is made of."""
        found = [self]
        seen = {id(self)}
        for value in found:
            yield value
            found += [part for part in value.parts if id(part) not in seen]
            seen.update(map(id, value.parts))


FRAME = Value(Op.LOCAL)
_UNKNOWN = Value(Op.UNDEF)


class Statement(NamedTuple):
    """A store or copy (address, value), a branch (left, right), or a call (target, arguments...)."""

    at: int
    op: int
    number: int
    parts: tuple[Value, ...]


class Code:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.statements = functools.cache(self._read)
        sites = module.pairs(Op.CONST, Op.CALL)
        self.callees: dict[int, list[int]] = {start: [] for start in module.functions.tolist()}
        self.callers: dict[int, list[int]] = {}
        for caller, target in zip(
            module.owners(sites).tolist(), module.operands[sites].tolist(), strict=True
        ):
            self.callees[caller].append(target)
            self.callers.setdefault(target, []).append(caller)

    def below(self, functions: Iterable[int]) -> set[int]:
        """These, and the functions that they reach by direct calls."""
        return reached(functions, lambda each: self.callees.get(each, ())) & self.callees.keys()

    def above(self, functions: Iterable[int]) -> set[int]:
        """These, and the functions that reach them."""
        return reached(functions, lambda each: self.callers.get(each, ()))

    def _read(self, function: int) -> list[Statement]:
        """The compiler's temporaries are replaced by their values, as far as the next jump or label."""
        span = self.module.function_at(function)
        ops, numbers = (
            each[span.start : span.stop].tolist() for each in (self.module.ops, self.module.operands)
        )
        labels = {number for op, number in zip(ops, numbers, strict=True) if op in BRANCHES}
        labels |= {number for op, number in zip(ops[1:], numbers, strict=False) if op == Op.JUMP}
        found: list[Statement] = []
        stack: list[Value] = []
        arguments: dict[int, Value] = {}
        temporaries: dict[int, Value] = {}
        for at, op, number in zip(span, ops, numbers, strict=True):
            if at in labels or op == Op.JUMP:
                temporaries.clear()
            takes, leaves = EFFECTS[op]
            parts = tuple(stack.pop() if stack else _UNKNOWN for _ in range(takes))[::-1]
            depth = 1 + max((part.depth for part in parts), default=0)
            value = Value(op, number, parts, depth) if depth < _DEEPEST else _UNKNOWN
            if op == Op.ARG:
                arguments[number] = parts[0]
            elif op == Op.CALL:
                found.append(Statement(at, op, 0, (*parts, *(arguments[k] for k in sorted(arguments)))))
                arguments.clear()
            elif op in STORES or op in BRANCHES or op == Op.BLOCK_COPY:
                found.append(Statement(at, op, number, parts))
                if op == Op.STORE4 and parts[0].op == Op.LOCAL:
                    temporaries[parts[0].number] = parts[1]
            elif op in LOADS and parts[0].op == Op.LOCAL and op == Op.LOAD4:
                value = temporaries.get(parts[0].number, value)
            stack += [value] * leaves
        return found
