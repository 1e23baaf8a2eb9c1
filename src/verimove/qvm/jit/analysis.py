"""What translation needs to know of a function: its blocks, its calls, and which locals are private."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from verimove.qvm.library import SQRT
from verimove.qvm.machine import ENTRY_FRAME, FIRST_ARGUMENT
from verimove.qvm.module import STACK_BYTES, Module
from verimove.qvm.opcodes import BRANCHES, EFFECTS, LOADS, STORES, Op

_OPS = list(Op)
_SHALLOW = 20_000  # instructions


@dataclass
class Function:
    """Lists are indexed from the function's ENTER, which is the instruction `start`."""

    start: int
    ops: list[Op]
    operands: list[int]
    depths: list[int]
    leaders: set[int] = field(default_factory=set)  # where blocks begin
    callees: set[int] = field(default_factory=set)
    spans: list[range] = field(default_factory=list)  # of the frame, that are loaded or stored on the spot
    written: list[range] = field(default_factory=list)  # those that are stored, and what ARG writes
    stores: dict[int, range] = field(default_factory=dict)  # what each instruction stores on the spot
    escapes: bool = False  # a LOCAL address goes somewhere else
    calls_by_address: bool = False
    passed: int = FIRST_ARGUMENT  # the end of the frame's bytes that ARG writes or a host may read

    @property
    def frame(self) -> int:
        return self.operands[0]

    @property
    def overhang(self) -> int:
        """How far into its caller's frame it loads or stores on the spot."""
        return max((span.stop for span in self.spans), default=0) - self.frame

    @property
    def arguments_end(self) -> int:
        """How far into its caller's frame it reaches in any way."""
        return max(self.overhang, ENTRY_FRAME if self.escapes else 0)

    def can_jump_to(self, index: int, depth: int) -> bool:
        return 0 < index < len(self.ops) and self.depths[index] == depth


class Program:
    def __init__(
        self, module: Module, steady: Mapping[int, int], tracks: bool, shortcuts: Mapping[int, str]
    ) -> None:
        self.module = module
        self.steady = dict(steady)
        self.tracks = tracks
        self.shortcuts, self.options = shortcuts, f"{self.steady} {tracks} {shortcuts}"
        self.function = functools.cache(self._study)

    def _study(self, start: int) -> Function:
        span = self.module.function_at(start)
        ops, operands, depths = (
            column[span.start : span.stop].tolist()
            for column in (self.module.ops, self.module.operands, self.module.depths)
        )
        function = Function(start, [_OPS[op] for op in ops], operands, depths)
        _find_leaders(function)
        self._follow_values(function)
        return function

    def _follow_values(self, function: Function) -> None:
        stack: list[int | None] = []  # a LOCAL's offset, or None for any other value
        for index, (op, operand) in enumerate(zip(function.ops, function.operands, strict=True)):
            takes, leaves = EFFECTS[op]
            if index in function.leaders:
                function.escapes |= any(value is not None for value in stack)
                stack = []
            taken = [stack.pop() if stack else None for _ in range(takes)][::-1]
            size = LOADS.get(op) or STORES.get(op) or (operand if op is Op.BLOCK_COPY else 0)
            for place, offset in enumerate(taken):
                if offset is None:
                    continue
                if size > 0 and (place == 0 or op is Op.BLOCK_COPY) and 0 <= offset < STACK_BYTES:
                    function.spans.append(range(offset, offset + size))
                    if place == 0 and op not in LOADS:
                        function.written.append(function.spans[-1])
                        function.stores[index] = function.spans[-1]
                elif op is not Op.POP:
                    function.escapes = True
            if op is Op.ARG:
                function.passed = max(function.passed, operand + 4)
                function.written.append(range(operand, operand + 4))
            elif op is Op.CALL:
                self._note_call(function, constant_before(function, index))
            stack += [operand if op is Op.LOCAL else None] * leaves

    def _note_call(self, function: Function, target: int | None) -> None:
        if target is None:  # whatever it calls may store to any of its arguments
            function.written.append(range(FIRST_ARGUMENT, ENTRY_FRAME))
            function.calls_by_address = True
        if target is None or target < 0:
            function.passed = max(function.passed, FIRST_ARGUMENT + 4 if target == ~SQRT else ENTRY_FRAME)
        elif self.module.is_function(target):
            function.callees.add(target)

    def private_bytes(self, function: Function) -> range:
        """The part of the frame that no pointer and no callee can reach, which may live in registers."""
        if function.escapes:
            return range(0)
        first = max([function.passed, *(self.function(callee).arguments_end for callee in function.callees)])
        if any(span.start < edge < span.stop for span in function.spans for edge in (first, function.frame)):
            return range(0)
        return range(first, function.frame)

    @functools.cached_property
    def _exposed(self) -> set[int]:
        """The functions whose caller may take the address of an argument that it passes."""
        ops = self.module.ops
        operands = self.module.operands
        starts = self.module.functions
        passed = np.maximum.reduceat(np.where(ops == Op.ARG, operands + 4, 0), starts)
        lowest = np.minimum.reduceat(np.where(ops == Op.LOCAL, operands, STACK_BYTES), starts)
        callers = list(map(self.function, starts[lowest < passed].tolist()))
        if any(caller.calls_by_address for caller in callers):
            return set(starts.tolist())
        return {callee for caller in callers for callee in caller.callees}

    def fixed_arguments(self, function: Function) -> list[int]:
        """The offsets of the arguments that it loads, and that neither it nor a callee can change."""
        first = function.frame + FIRST_ARGUMENT
        reached = any(self.function(callee).overhang > first for callee in function.callees)
        if function.escapes or reached or function.start in self._exposed:
            return []
        written = [span for span in function.written if span.stop > first]
        return [
            offset
            for offset in range(first, function.frame + ENTRY_FRAME, 4)
            if range(offset, offset + 4) in function.spans
            and not any(span.start < offset + 4 and offset < span.stop for span in written)
        ]

    def reach(self, roots: list[int], most: int, known: set[int]) -> list[int]:
        """The roots, and what they call, nearest first, until there are about `most` instructions."""
        found = dict.fromkeys(roots)
        size = 0
        queue = list(found)
        for start in queue:
            size += len(self.function(start).ops)
            for callee in sorted(self.function(start).callees - found.keys() - known):
                if size < most:
                    found[callee] = None
                    queue.append(callee)
        return queue

    def shallow(self, starts: list[int]) -> set[int]:
        """Those that never recurse, and start no chain of calls that could take much of the host's stack."""
        waiting = {start: set(self.function(start).callees) for start in starts}
        callers: dict[int, list[int]] = {}
        for start, callees in waiting.items():
            for callee in callees:
                callers.setdefault(callee, []).append(start)
        lengths: dict[int, int] = {}
        ready = [start for start, callees in waiting.items() if not callees]
        for start in ready:
            function = self.function(start)
            lengths[start] = len(function.ops) + max(
                (lengths[callee] for callee in function.callees), default=0
            )
            for caller in callers.get(start, ()):
                waiting[caller].remove(start)
                if not waiting[caller]:
                    ready.append(caller)
        return {start for start, length in lengths.items() if length < _SHALLOW}


def constant_before(function: Function, index: int) -> int | None:
    """The value on top of the operand stack, if the instruction before put a constant there."""
    if function.ops[index - 1] is Op.CONST and index not in function.leaders:
        return function.operands[index - 1]
    return None


def overwritten_stores(function: Function) -> set[int]:
    """The instructions whose stores to the frame are sure to be overwritten before the function returns.

    A pass goes backwards, with a bit for each such byte. What it has not seen yet counts as read, so any
    number of passes is right, and the second is for the jumps that go back.
    """
    found = set()
    at_leader = dict[int, int]()
    for _ in range(2):
        doomed = 0
        for index, op in reversed(list(enumerate(function.ops))):
            if op in BRANCHES:
                doomed &= at_leader.get(function.operands[index] - function.start, 0)
            elif op is Op.JUMP or op is Op.LEAVE:
                target = constant_before(function, index) if op is Op.JUMP else None
                doomed = 0 if target is None else at_leader.get(target - function.start, 0)
            elif (span := function.stores.get(index)) and span.stop <= function.frame:
                bits = (1 << span.stop) - (1 << span.start)
                if doomed & bits == bits:
                    found.add(function.start + index)
                doomed |= bits
            if index in function.leaders:
                at_leader[index] = doomed
    return found


def _find_leaders(function: Function) -> None:
    ops = function.ops
    leaders = function.leaders
    jumps = [index for index, op in enumerate(ops) if op is Op.JUMP]
    for index, op in enumerate(ops):
        if op in BRANCHES:
            leaders.update((index + 1, function.operands[index] - function.start))
    leaders.update(
        function.operands[index - 1] - function.start for index in jumps if ops[index - 1] is Op.CONST
    )
    # A computed jump may go to any instruction of its depth, which can make another jump a computed one.
    open_depths: set[int] = set()
    while (
        new := {function.depths[i] - 1 for i in jumps if constant_before(function, i) is None} - open_depths
    ):
        open_depths |= new
        leaders.update(index for index, depth in enumerate(function.depths) if depth in new)
