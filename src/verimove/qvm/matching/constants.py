"""Telling the constants that a mod changed from the addresses and offsets that merely moved."""

from collections.abc import Iterable, Iterator

import numpy as np

from verimove.qvm.matching.alignment import Aligned, counterparts
from verimove.qvm.matching.functions import Program, Site
from verimove.qvm.matching.memory import is_float
from verimove.qvm.matching.report import Change, Constant, Kind
from verimove.qvm.matching.statements import CONST, GLOBAL, Node
from verimove.qvm.module import MAX_MEMORY
from verimove.qvm.opcodes import Op

_ON_FLOATS = {*range(Op.EQF, Op.GEF + 1), *range(Op.NEGF, Op.MULF + 1), Op.CVFI}
_ON_NUMBERS = {*range(Op.LTI, Op.GEI + 1), *range(Op.BAND, Op.RSHU + 1), Op.MODI, Op.MODU, Op.CVIF}
_ON_SIZES = {Op.ADD, Op.SUB, Op.MULI, Op.MULU, Op.DIVI, Op.DIVU}
_LEAST_LONE_SIZE = 128  # a smaller argument that changes just as some offset does is a coincidence


class Reader:
    """The constants of one module."""

    def __init__(self, program: Program, names: dict[int, str]) -> None:
        self.program = program
        self._memory = program.memory
        self._names = names

    def words(self, site: Site) -> list[tuple[int | None, int | None]]:
        """Each value that the site stands for, where that is known, and its address, where it has one."""
        leaf = site.leaf
        if leaf.op != GLOBAL:
            return [(leaf.word, None)] if leaf.op == CONST else []
        addresses = range(leaf.word, leaf.word + leaf.width, 4)
        return [(self._memory.initial(address, min(leaf.width, 4)), address) for address in addresses]

    def constant(self, site: Site, word: int | None, address: int | None, kind: Kind) -> Constant:
        if address is None:
            return Constant(kind, self._value(word, kind), site.leaf.at)
        if cvar := self._memory.cvars.get(address):
            return Constant("cvar", cvar.default, site.leaf.at, address, cvar.name)
        name = self._names.get(address)
        written = address in self.program.written
        kind = "variable" if word is None else kind
        return Constant(kind, self._value(word, kind), site.leaf.at, address, name, written)

    def kind(self, site: Site, word: int | None) -> Kind:
        if word is None:
            return "variable"
        if site.parent in _ON_NUMBERS or site.parent in _ON_SIZES:
            return "integer"
        if site.parent in _ON_FLOATS or is_float(word):
            return "float"
        return "integer" if self._memory.string(word) is None else "string"

    def is_layout(self, site: Site, word: int) -> bool:
        """Whether an integer looks like an address, an offset or a size."""
        if site.leaf.op == CONST and (site.layout or site.base in self.program.pointers):
            return True
        return site.parent not in _ON_NUMBERS and self._memory.is_address(word)

    def all_of(self, sites: Iterable[Site]) -> Iterator[Constant]:
        for site in sites:
            for word, address in self.words(site):
                kind = self.kind(site, word)
                if not (kind == "integer" and self.is_layout(site, word or 0)):
                    yield self.constant(site, word, address, kind)

    def _value(self, word: int | None, kind: Kind) -> float | int | str | None:
        if word is None or kind == "integer":
            return word
        if kind == "string":
            return self._memory.string(word)
        value = np.int32(word).view(np.float32)
        # Its shortest decimal, so that 0.1 stays 0.1. JSON has no number for the others.
        return float(str(value)) if np.isfinite(value) else str(value)


class Comparison:
    """It learns from all pairs how things moved, and then judges one pair at a time."""

    def __init__(self, a: Reader, b: Reader, partners: dict[int, int], aligned: Iterable[Aligned]) -> None:
        self._a = a
        self._b = b
        self._moves = set(partners.items())
        self._shifts: set[tuple[int, int]] = set()
        for sites in aligned:
            self._moves.update(counterparts(sites))
            self._shifts.update((x.leaf.word, y.leaf.word) for x, y in sites if x.layout and y.layout)
        self._distances = {new - old for old, new in self._moves}

    def changes(self, aligned: Aligned) -> tuple[list[Change], int]:
        """The changes, and how many different offsets shifted."""
        found: dict[tuple[object, ...], list[tuple[Constant, Constant]]] = {}
        shifted = set()
        for x, y in aligned:
            for (old, here), (new, there) in zip(self._a.words(x), self._b.words(y), strict=False):
                kinds = self._kinds(x, y, old, new)
                a = self._a.constant(x, old, here, kinds[0])
                b = self._b.constant(y, new, there, kinds[1])
                if not _differ(a, b):
                    continue
                if "integer" in kinds and self._moved(x, y, old, new):
                    if old is not None and not self._a.program.memory.is_address(old):
                        shifted.add((old, new))
                else:
                    found.setdefault((*_identity(a), *_identity(b)), []).append((a, b))
        counts = (len({a.instruction for a, _ in places}) for places in found.values())
        changes = [Change(*places[0], count) for places, count in zip(found.values(), counts, strict=True)]
        return changes, len(shifted)

    def leftovers(
        self, a: list[Site], b: list[Site], aligned: Aligned, changes: list[Change]
    ) -> tuple[list[Constant], list[Constant]]:
        """The constants of each function that have no counterpart."""
        return (
            _lacking(self._a, a, {x.leaf for x, _ in aligned}, [c.a for c in changes], self._b.all_of(b)),
            _lacking(self._b, b, {y.leaf for _, y in aligned}, [c.b for c in changes], self._a.all_of(a)),
        )

    def _kinds(self, x: Site, y: Site, old: int | None, new: int | None) -> tuple[Kind, Kind]:
        """Each side's look is evidence for the other's: a number may happen to be where a string starts."""
        a = self._a.kind(x, old)
        b = self._b.kind(y, new)
        if a == b or "variable" in (a, b):
            return a, b
        if "float" in (a, b) and all(not word or word & 0x7FFFFFFF >= MAX_MEMORY for word in (old, new)):
            return "float", "float"
        if "string" in (a, b) and 0 not in (old, new):
            return "integer" if a == "string" else a, "integer" if b == "string" else b
        return a, b

    def _moved(self, x: Site, y: Site, old: int | None, new: int | None) -> bool:
        sides = [(self._a, x, old), (self._b, y, new)]
        if all(word is None or reader.is_layout(site, word) for reader, site, word in sides):
            return True
        if x.parent in _ON_NUMBERS or old is None or new is None:
            return False
        sizes = x.parent in _ON_SIZES or old >= _LEAST_LONE_SIZE
        if (old, new) in self._moves or (sizes and (old, new) in self._shifts):
            return True
        a = self._a.program.memory
        b = self._b.program.memory
        if not (a.holds(old) and b.holds(new)) or (new - old) % 4:
            return False
        # One address in 25 is a round number, and one inside an array of bytes need not be aligned.
        return new - old in self._distances if old % 4 else a.is_address(old) or b.is_address(new)


def _lacking(
    reader: Reader, sites: list[Site], placed: set[Node], changed: list[Constant], theirs: Iterable[Constant]
) -> list[Constant]:
    """The values that the other function has nowhere, once each. Any edit brings zeros and ones."""
    if not (ours := list(reader.all_of(site for site in sites if site.leaf not in placed))):
        return []
    known = {_worth(each) for each in (*theirs, *changed)} | {None, 0, 1}
    found = {_identity(each): each for each in reversed(ours) if _worth(each) not in known}
    return sorted(found.values(), key=lambda each: each.instruction)


def _differ(a: Constant, b: Constant) -> bool:
    if {a.kind, b.kind} <= {"variable", "cvar"} and a.kind != b.kind:
        return False
    # A mod that sets pm_friction from a cvar leaves its initial value as it was.
    now_set = a.value is not None and a.address is not None and b.written and not a.written
    return now_set or _worth(a) != _worth(b)


def _worth(constant: Constant) -> object:
    if constant.kind == "cvar":
        return (constant.name or "").lower(), constant.value
    return constant.value


def _identity(constant: Constant) -> tuple[object, ...]:
    return constant.kind, constant.value, constant.address
