"""Values as the instructions that compute them, and a program of such instructions."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, get_args

import numpy as np

from verimove.lowlevel.structs import Elsewhere, Inline, StructClass, Vec, dtype_of, unwrap
from verimove.qvm import Op


class Note(NamedTuple):
    """Where an instruction comes from."""

    function: str = ""  # of the movement
    unit: str = ""  # the same, or a helper that it calls
    line: str = ""
    constant: str = ""  # the name of the one that it pushes
    condition: str = ""  # that it tests
    negated: bool = False  # it jumps when the condition is false


class Label:
    at = -1
    used = False


class Instruction(NamedTuple):
    op: Op
    operand: int | Label = 0
    note: Note = Note()


class Word(NamedTuple):
    """An integer or a binary32, which `code` pushes. `value` is known if it is a constant."""

    is_float: bool
    code: tuple[Instruction, ...]
    value: Any = None


class Vector(NamedTuple):
    x: Word
    y: Word
    z: Word


class Place(NamedTuple):
    """What lies at an address, with its annotation from `lowlevel.structs`."""

    kind: Any
    address: Word


class Emitter:
    """Every variable has an address of its own, since nothing recurses."""

    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self.note = Note()
        self.size = 4  # of the memory in use
        self._single: dict[object, Place] = {}

    def emit(self, op: Op, operand: int | Label = 0, *operands: Word, **noted: Any) -> None:
        self.code += [each for word in operands for each in word.code]
        self.code.append(Instruction(op, operand, self.note._replace(**noted)))
        if isinstance(operand, Label):
            operand.used = True

    def mark(self, label: Label) -> None:
        label.at = len(self.code)

    def jump(self, label: Label) -> None:
        self.emit(Op.CONST, label)
        self.emit(Op.JUMP)

    def constant(self, value: Any, name: str = "") -> Word:
        is_float = isinstance(value, float | np.floating)
        operand = int(np.float32(value).view(np.int32)) if is_float else int(value)
        return Word(is_float, (Instruction(Op.CONST, operand, self.note._replace(constant=name)),), value)

    def apply(self, op: Op, is_float: bool, *operands: Word) -> Word:
        return Word(
            is_float, (*(each for word in operands for each in word.code), Instruction(op, 0, self.note))
        )

    def reserve(self, kind: Any, count: int = 1) -> Place:
        place = Place(kind, self.constant(self.size))
        self.size += -(-count * dtype_of(kind).itemsize // 4) * 4
        return place

    def single(self, struct: Any) -> Place:
        """The one struct of its kind that others point to."""
        return self._single.get(struct) or self._single.setdefault(struct, self.reserve(struct))

    def beyond(self, place: Place, kind: Any, offset: int) -> Place:
        if place.address.value is not None:
            return Place(kind, self.constant(place.address.value + offset))
        return Place(kind, self.apply(Op.ADD, False, place.address, self.constant(offset)))

    def field(self, struct: Place, name: str) -> Place:
        kind, note = unwrap(annotation := struct.kind.__annotations__[name])
        if isinstance(note, Elsewhere):
            return self.single(kind)
        return self.beyond(struct, annotation, struct.kind.dtype.fields[name][1])

    def element(self, row: Place, index: Word, kind: Any = None) -> Place:
        kind = kind or get_args(unwrap(row.kind)[0])[0]
        if index.value is not None:
            return self.beyond(row, kind, index.value * dtype_of(kind).itemsize)
        offset = self.apply(Op.MULI, False, index, self.constant(dtype_of(kind).itemsize))
        return Place(kind, self.apply(Op.ADD, False, row.address, offset))

    def _lanes(self, place: Place) -> Iterator[Place]:
        return (self.beyond(place, float, 4 * lane) for lane in range(3))

    def load(self, place: Any) -> Any:
        """A struct or an array stays a place. A tuple of places gives a tuple."""
        if type(place) is tuple:
            return tuple(map(self.load, place))
        kind, note = unwrap(place.kind)
        if isinstance(kind, StructClass) or isinstance(note, Inline):
            return place
        if kind is Vec:
            return Vector(*map(self.load, self._lanes(place)))
        stored = dtype_of(place.kind)
        word = self.apply(Op.LOAD4 if stored.itemsize == 4 else Op.LOAD1, kind is float, place.address)
        return self.apply(Op.SEX8, False, word) if stored == np.int8 else word

    def store(self, place: Any, value: Any) -> None:
        if type(place) is tuple or isinstance(value, Vector):
            parts: Iterable[Any] = place if type(place) is tuple else self._lanes(place)
            for part, each in zip(parts, value, strict=True):
                self.store(part, each)
        else:
            self.emit(Op.STORE4 if dtype_of(place.kind).itemsize == 4 else Op.STORE1, 0, place.address, value)

    def room_for(self, value: Any) -> Any:
        return tuple(map(self.room_for, value)) if type(value) is tuple else self.reserve(kind_of(value))

    def kept(self, value: Any) -> Any:
        """The value as it is now, computed once however often it is used."""
        if type(value) is tuple:
            return tuple(map(self.kept, value))
        if isinstance(value, Vector) or (isinstance(value, Word) and value.value is None):
            self.store(place := self.room_for(value), value)
            return self.load(place)
        return value


def kind_of(value: Word | Vector) -> Any:
    return Vec if isinstance(value, Vector) else float if value.is_float else int
