"""A module's bytecode as statements and expression trees, in which a pointer's origin can be read off."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from verimove.qvm.module import Module, reachable
from verimove.qvm.opcodes import BRANCHES, EFFECTS, STORES, Op

_MAX_DEPTH = 24  # a value made by a longer chain is forgotten, so that nothing recurses far


class StackValue(NamedTuple):
    """The result of an instruction. `number` is its operand, and `parts` are the values that it took."""

    op: int
    number: int = 0
    parts: tuple["StackValue", ...] = ()
    depth: int = 0

    def place(self) -> tuple["StackValue | None", int]:
        """Read it as an address: a base pointer and an offset.

        The base is None for a global, and STACK_FRAME for a local.
        """
        if self.op in (Op.CONST, Op.LOCAL):
            return (None if self.op == Op.CONST else STACK_FRAME), self.number
        if self.op == Op.ADD and self.parts[1].op == Op.CONST:
            base, offset = self.parts[0].place()
            return base, offset + self.parts[1].number
        return self, 0

    def within(self) -> Iterator["StackValue"]:
        """Yield this expression and all its subexpressions."""
        found = [self]
        seen = {id(self)}
        for value in found:
            yield value
            found += [part for part in value.parts if id(part) not in seen]
            seen.update(map(id, value.parts))


STACK_FRAME = StackValue(Op.LOCAL)
_UNKNOWN = StackValue(Op.UNDEF)


class Statement(NamedTuple):
    """A store or copy (address, value), a branch (left, right), or a call (target, arguments...)."""

    at: int  # the instruction
    op: int
    number: int  # its operand
    parts: tuple[StackValue, ...]


class ModuleCode:
    """A module's call graph, and `statements(function)`. A function is named by its first instruction."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.statements = functools.cache(self._read)
        sites = module.pairs(Op.CONST, Op.CALL)
        self.callees: dict[int, list[int]] = {start: [] for start in module.functions.tolist()}
        self.callers: dict[int, list[int]] = {}
        owners = module.owners(sites).tolist()
        for caller, target in zip(owners, module.operands[sites].tolist(), strict=True):
            self.callees[caller].append(target)
            self.callers.setdefault(target, []).append(caller)

    def below(self, functions: Iterable[int]) -> set[int]:
        """These functions, and all that they call directly or indirectly, other than through pointers."""
        return reachable(functions, lambda each: self.callees.get(each, ())) & self.callees.keys()

    def above(self, functions: Iterable[int]) -> set[int]:
        """These functions, and all that call them directly or indirectly."""
        return reachable(functions, lambda each: self.callers.get(each, ()))

    def _read(self, function: int) -> list[Statement]:
        """Decode a function. Its temporaries are replaced by their values, up to the next jump or label."""
        span = self.module.function_at(function)
        ops = self.module.ops[span.start : span.stop].tolist()
        numbers = self.module.operands[span.start : span.stop].tolist()
        labels = {number for op, number in zip(ops, numbers, strict=True) if op in BRANCHES}
        labels |= {number for op, number in zip(ops[1:], numbers, strict=False) if op == Op.JUMP}
        found: list[Statement] = []
        stack: list[StackValue] = []
        arguments: dict[int, StackValue] = {}
        temporaries: dict[int, StackValue] = {}
        for at, op, number in zip(span, ops, numbers, strict=True):
            if at in labels or op == Op.JUMP:
                temporaries.clear()
            takes, leaves = EFFECTS[op]
            parts = tuple(stack.pop() if stack else _UNKNOWN for _ in range(takes))[::-1]
            depth = 1 + max((part.depth for part in parts), default=0)
            value = StackValue(op, number, parts, depth) if depth < _MAX_DEPTH else _UNKNOWN
            if op == Op.ARG:
                arguments[number] = parts[0]
            elif op == Op.CALL:
                found.append(Statement(at, op, 0, (*parts, *(arguments[k] for k in sorted(arguments)))))
                arguments.clear()
            elif op in STORES or op in BRANCHES or op == Op.BLOCK_COPY:
                found.append(Statement(at, op, number, parts))
                if op == Op.STORE4 and parts[0].op == Op.LOCAL:
                    temporaries[parts[0].number] = parts[1]
            elif op == Op.LOAD4 and parts[0].op == Op.LOCAL:
                value = temporaries.get(parts[0].number, value)
            stack += [value] * leaves
        return found
