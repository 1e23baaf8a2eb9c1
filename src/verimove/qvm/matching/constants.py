"""Telling the constants that a mod changed from the addresses and offsets that merely moved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from verimove.qvm.disassembler import looks_like_float
from verimove.qvm.matching.alignment import Aligned, counterparts
from verimove.qvm.matching.lifting import CONST, GLOBAL, ConstantUse, LiftedModule
from verimove.qvm.module import MAX_MEMORY
from verimove.qvm.opcodes import Op

_ON_FLOATS = {*range(Op.EQF, Op.GEF + 1), *range(Op.NEGF, Op.MULF + 1), Op.CVFI}
_ON_NUMBERS = {*range(Op.LTI, Op.GEI + 1), *range(Op.BAND, Op.RSHU + 1), Op.MODI, Op.MODU, Op.CVIF}
_ON_SIZES = {Op.ADD, Op.SUB, Op.MULI, Op.MULU, Op.DIVI, Op.DIVU}
_LEAST_LONE_SIZE = 128  # a smaller argument that changes just as some offset does is a coincidence

Kind = Literal["float", "integer", "string", "cvar", "variable"]


class Constant(Struct, frozen=True):
    """A value in the code, or, with an `address`, the initial value of a global that the code reads.

    A cvar's value is its default. A variable starts as zeroed memory, and has none. `written` says that some
    instruction stores to the global, so that it may hold something else by the time it is read.
    """

    kind: Kind
    value: float | int | str | None
    instruction: int
    address: int | None = None
    name: str | None = None
    written: bool = False


class ConstantChange(Struct, frozen=True):
    """The constant `a` became `b`. These are the first of `count` places in the function with this change."""

    a: Constant
    b: Constant
    count: int


class ConstantReader:
    """Reads the values and kinds of one module's constants. `names` has its globals' names."""

    def __init__(self, lifted: LiftedModule, names: dict[int, str]) -> None:
        self.lifted = lifted
        self._memory = lifted.memory
        self._names = names

    def words(self, use: ConstantUse) -> list[tuple[int | None, int | None]]:
        """Each value that a use stands for, if that is known, and its address, if it has one."""
        leaf = use.leaf
        if leaf.op != GLOBAL:
            return [(leaf.word, None)] if leaf.op == CONST else []
        addresses = range(leaf.word, leaf.word + leaf.width, 4)
        return [(self._memory.initial(address, min(leaf.width, 4)), address) for address in addresses]

    def constant(self, use: ConstantUse, word: int | None, address: int | None, kind: Kind) -> Constant:
        """Describe one of a use's `words`."""
        if address is None:
            return Constant(kind, self._value(word, kind), use.leaf.at)
        if address in self._memory.cvars:
            cvar, default = self._memory.cvars[address]
            return Constant("cvar", default, use.leaf.at, address, cvar)
        name = self._names.get(address)
        written = address in self.lifted.written
        kind = "variable" if word is None else kind
        return Constant(kind, self._value(word, kind), use.leaf.at, address, name, written)

    def kind(self, use: ConstantUse, word: int | None) -> Kind:
        """Guess a word's type from the instruction that takes it, or else from its bits."""
        if word is None:
            return "variable"
        if use.parent in _ON_NUMBERS or use.parent in _ON_SIZES:
            return "integer"
        if use.parent in _ON_FLOATS or looks_like_float(word):
            return "float"
        return "integer" if self._memory.string(word) is None else "string"

    def is_layout(self, use: ConstantUse, word: int) -> bool:
        """Whether an integer looks like an address, an offset or a size."""
        if use.leaf.op == CONST and (use.layout or use.base in self.lifted.pointers):
            return True
        return use.parent not in _ON_NUMBERS and self._memory.is_address(word)

    def all_of(self, uses: Iterable[ConstantUse]) -> Iterator[Constant]:
        """The constants of `uses`, less addresses, offsets and sizes."""
        for use in uses:
            for word, address in self.words(use):
                kind = self.kind(use, word)
                if not (kind == "integer" and self.is_layout(use, word or 0)):
                    yield self.constant(use, word, address, kind)

    def unmatched(
        self, uses: list[ConstantUse], placed: Iterable[ConstantUse], elsewhere: Iterable[Constant]
    ) -> list[Constant]:
        """The constants of the `uses` that were not `placed`, once each, if their values are not `elsewhere`.

        0 and 1 are left out, since any edit has them.
        """
        leaves = {use.leaf for use in placed}
        if not (ours := list(self.all_of(use for use in uses if use.leaf not in leaves))):
            return []
        known = {None, 0, 1, *map(_compared_value, elsewhere)}
        found = {_identity(each): each for each in reversed(ours) if _compared_value(each) not in known}
        return sorted(found.values(), key=lambda each: each.instruction)

    def _value(self, word: int | None, kind: Kind) -> float | int | str | None:
        if word is None or kind == "integer":
            return word
        if kind == "string":
            return self._memory.string(word)
        value = np.int32(word).view(np.float32)
        # Its shortest decimal, so that 0.1 stays 0.1. JSON has no number for the others.
        return float(str(value)) if np.isfinite(value) else str(value)


class ConstantDiff:
    """Learns from all pairs how addresses and offsets moved, and then compares one pair at a time."""

    def __init__(
        self, a: ConstantReader, b: ConstantReader, partners: dict[int, int], aligned: Iterable[Aligned]
    ) -> None:
        self._a = a
        self._b = b
        self._moves = set(partners.items())  # the old and new addresses of functions and globals
        self._shifts: set[tuple[int, int]] = set()  # the old and new values of offsets and sizes
        for uses in aligned:
            self._moves.update(counterparts(uses))
            self._shifts.update((x.leaf.word, y.leaf.word) for x, y in uses if x.layout and y.layout)
        self._distances = {new - old for old, new in self._moves}

    def changes(self, aligned: Aligned) -> tuple[list[ConstantChange], int]:
        """The changes, and how many different offsets shifted."""
        found = defaultdict(list)  # the pairs of constants at each place where one change is made
        shifted = set()
        for x, y in aligned:
            for (old, here), (new, there) in zip(self._a.words(x), self._b.words(y), strict=False):
                kinds = self._kinds(x, y, old, new)
                a = self._a.constant(x, old, here, kinds[0])
                b = self._b.constant(y, new, there, kinds[1])
                if not _differ(a, b):
                    continue
                if "integer" in kinds and self._moved(x, y, old, new):
                    if old is not None and not self._a.lifted.memory.is_address(old):
                        shifted.add((old, new))
                else:
                    found[_identity(a), _identity(b)].append((a, b))
        changes = [ConstantChange(*each[0], len({a.instruction for a, _ in each})) for each in found.values()]
        return changes, len(shifted)

    def _kinds(self, x: ConstantUse, y: ConstantUse, old: int | None, new: int | None) -> tuple[Kind, Kind]:
        """Guess both types together. Alone, a number may happen to be where a string starts."""
        a = self._a.kind(x, old)
        b = self._b.kind(y, new)
        if a == b or "variable" in (a, b):
            return a, b
        if "float" in (a, b) and all(not word or word & 0x7FFFFFFF >= MAX_MEMORY for word in (old, new)):
            return "float", "float"
        if "string" in (a, b) and 0 not in (old, new):
            return "integer" if a == "string" else a, "integer" if b == "string" else b
        return a, b

    def _moved(self, x: ConstantUse, y: ConstantUse, old: int | None, new: int | None) -> bool:
        """Whether a changed integer is only an address, an offset or a size that moved."""
        sides = [(self._a, x, old), (self._b, y, new)]
        if all(word is None or reader.is_layout(use, word) for reader, use, word in sides):
            return True
        if x.parent in _ON_NUMBERS or old is None or new is None:
            return False
        sizes = x.parent in _ON_SIZES or old >= _LEAST_LONE_SIZE
        if (old, new) in self._moves or (sizes and (old, new) in self._shifts):
            return True
        a = self._a.lifted.memory
        b = self._b.lifted.memory
        if not (a.holds(old) and b.holds(new)) or (new - old) % 4:
            return False
        # One address in 25 is a round number, and one inside an array of bytes need not be aligned.
        return new - old in self._distances if old % 4 else a.is_address(old) or b.is_address(new)


def _differ(a: Constant, b: Constant) -> bool:
    if {a.kind, b.kind} <= {"variable", "cvar"} and a.kind != b.kind:
        return False
    # A mod that sets pm_friction from a cvar leaves its initial value as it was.
    now_set = a.value is not None and a.address is not None and b.written and not a.written
    return now_set or _compared_value(a) != _compared_value(b)


def _compared_value(constant: Constant) -> object:
    if constant.kind == "cvar":
        return (constant.name or "").lower(), constant.value
    return constant.value


def _identity(constant: Constant) -> tuple[object, ...]:
    return constant.kind, constant.value, constant.address
