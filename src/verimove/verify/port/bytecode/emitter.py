"""The translator's back end: values as the instructions that compute them, memory, and the program so far.

QVM is a stack machine. A `Scalar` holds the instructions that push one word, and nothing is added to the
program until an instruction uses that word. `Emitter.saved` forces a value into memory before then.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np

from verimove.lowlevel.structs import Elsewhere, Inline, StructClass, Vec, dtype_of, unwrap
from verimove.qvm import Op

_WORD_BYTES = 4
_TRUTH = Annotated[bool, np.dtype("<i4")]  # how a variable holds True or False


class Unsupported(Exception):
    """What cannot be translated, as a noun phrase. The translator adds the file and the line."""


class SourceNote(NamedTuple):
    """Where an instruction comes from."""

    function: str = ""  # the movement function, by id's name: PM_Friction
    unit: str = ""  # the smallest piece of source that holds it, such as a helper; it is never shown
    library: str = ""  # id's name for the unit, if that is a function of vectors: VectorNormalize
    line: str = ""  # moves.py:55
    constant: str = ""  # the name of the constant that the instruction pushes
    condition: str = ""  # the text of the condition that it tests
    negated: bool = False  # it jumps when that condition is false
    callers: tuple[tuple[str, str], ...] = ()  # the function and line of each call that it was inlined by


class JumpLabel:
    """The target of a jump."""

    at = -1  # the number of its instruction, once it is marked
    used = False


class EmittedInstruction(NamedTuple):
    """One instruction of the program."""

    op: Op
    operand: int | JumpLabel = 0
    note: SourceNote = SourceNote()


class Scalar(NamedTuple):
    """One word, which `code` pushes."""

    kind: type  # int, float (a binary32) or bool
    code: tuple[EmittedInstruction, ...]
    value: Any = None  # if it is a constant


class VecSlots(NamedTuple):
    """A `Vec`, without its spare fourth lane."""

    x: Scalar
    y: Scalar
    z: Scalar


class Location(NamedTuple):
    """What lies at an address, with its annotation from `lowlevel.structs`."""

    kind: Any
    address: Scalar


class Emitter:
    """A program that is being written. Every variable has a fixed address, since nothing recurses."""

    def __init__(self) -> None:
        self.code: list[EmittedInstruction] = []
        self.note = SourceNote()  # for the next instructions
        self.size = _WORD_BYTES  # of the memory in use; address 0 stays free
        self.written: list[int | None] = []  # the address of each store so far, where that is a constant
        self._singletons: dict[object, Location] = {}

    def emit(self, op: Op, operand: int | JumpLabel = 0, *inputs: Scalar, **noted: Any) -> None:
        """Add the code of the inputs, and then an instruction that leaves nothing on the stack."""
        self.code += _joined(inputs)
        self.code.append(EmittedInstruction(op, operand, self.note._replace(**noted)))
        if isinstance(operand, JumpLabel):
            operand.used = True

    def mark(self, label: JumpLabel) -> None:
        """Put a label at the next instruction."""
        label.at = len(self.code)

    def jump(self, label: JumpLabel) -> None:
        """Add a jump that is always taken."""
        self.emit(Op.CONST, label)
        self.emit(Op.JUMP)

    def constant(self, value: Any, name: str = "") -> Scalar:
        """Make a number. Diagnosis tries other values for those that have a `name`."""
        kind: type = bool if isinstance(value, bool) else int
        if isinstance(value, float | np.floating):
            kind = float
        operand = int(np.float32(value).view(np.int32)) if kind is float else int(value)
        push = EmittedInstruction(Op.CONST, operand, self.note._replace(constant=name))
        return Scalar(kind, (push,), value)

    def apply(self, op: Op, kind: type, *inputs: Scalar) -> Scalar:
        """Make the value that an instruction computes from the inputs."""
        return Scalar(kind, (*_joined(inputs), EmittedInstruction(op, 0, self.note)))

    def reserve(self, kind: Any, count: int = 1) -> Location:
        """Take new memory for `count` values."""
        location = Location(kind, self.constant(self.size))
        size = count * dtype_of(kind).itemsize
        self.size += size + -size % _WORD_BYTES
        return location

    def reserve_for(self, value: Any) -> Any:
        """Take new memory that can hold a value, or a tuple of values."""
        if type(value) is tuple:
            return tuple(map(self.reserve_for, value))
        return self.reserve(storage_of(value))

    def singleton(self, struct: Any) -> Location:
        """The one struct of its type, to which every `Elsewhere` field of that type points."""
        if struct not in self._singletons:
            self._singletons[struct] = self.reserve(struct)
        return self._singletons[struct]

    def field(self, struct: Location, name: str) -> Location:
        """Locate a field of a struct."""
        annotation = struct.kind.__annotations__[name]
        kind, storage = unwrap(annotation)
        if isinstance(storage, Elsewhere):
            return self.singleton(kind)
        return self._offset(struct, annotation, struct.kind.dtype.fields[name][1])

    def element(self, array: Location, index: Scalar, kind: Any = None) -> Location:
        """Locate an element of an array. `kind` is its type, if the array's annotation does not say."""
        kind = kind or get_args(unwrap(array.kind)[0])[0]
        size = dtype_of(kind).itemsize
        if index.value is not None:
            return self._offset(array, kind, index.value * size)
        offset = self.apply(Op.MULI, int, index, self.constant(size))
        return Location(kind, self.apply(Op.ADD, int, array.address, offset))

    def _offset(self, start: Location, kind: Any, offset: int) -> Location:
        if start.address.value is not None:
            return Location(kind, self.constant(start.address.value + offset))
        return Location(kind, self.apply(Op.ADD, int, start.address, self.constant(offset)))

    def _lanes(self, vector: Location) -> Iterator[Location]:
        return (self._offset(vector, float, _WORD_BYTES * lane) for lane in range(3))

    def load(self, location: Any) -> Any:
        """The value at a location, or at each of a tuple of them. A struct or an array stays a location."""
        if type(location) is tuple:
            return tuple(map(self.load, location))
        kind, storage = unwrap(location.kind)
        if isinstance(kind, StructClass) or isinstance(storage, Inline):
            return location
        if kind is Vec:
            return VecSlots(*map(self.load, self._lanes(location)))
        word = self.apply(Op.LOAD4 if _is_word(location) else Op.LOAD1, kind, location.address)
        return self.apply(Op.SEX8, int, word) if dtype_of(location.kind) == np.int8 else word

    def store(self, location: Any, value: Any) -> None:
        """Write a value at a location, or a tuple of values at a tuple of locations."""
        if type(location) is tuple:
            for part, each in zip(location, value, strict=True):
                self.store(part, each)
            return
        kind = unwrap(location.kind)[0]
        given = unwrap(storage_of(value))[0]
        if given is not kind and (given, kind) != (bool, int):
            raise Unsupported(f"a value of type {given.__name__} in a place that holds {kind.__name__}")
        if isinstance(value, VecSlots):
            self._store_vector(tuple(self._lanes(location)), value)
        else:
            self.emit(Op.STORE4 if _is_word(location) else Op.STORE1, 0, location.address, value)
            self.written.append(location.address.value)

    def _store_vector(self, lanes: tuple[Location, ...], vector: VecSlots) -> None:
        """The lanes are written in turn, so one that reads an earlier lane must be saved first."""
        addresses = [lane.address.value for lane in lanes]
        if any(reads_any(vector[lane], addresses[:lane]) for lane in (1, 2)):
            vector = self.saved(vector)
        self.store(lanes, vector)

    def saved(self, value: Any) -> Any:
        """The value as it is now, computed once however often it is used."""
        if type(value) is tuple:
            return tuple(map(self.saved, value))
        if isinstance(value, Location):
            return value._replace(address=self.saved(value.address))
        if isinstance(value, VecSlots) or (isinstance(value, Scalar) and value.value is None):
            location = self.reserve_for(value)
            self.store(location, value)
            return self.load(location)
        return value


def storage_of(value: object) -> Any:
    """The annotation of a variable that can hold the value."""
    if isinstance(value, Scalar):
        return _TRUTH if value.kind is bool else value.kind
    if isinstance(value, VecSlots):
        return Vec
    raise Unsupported("copying anything but a number or a vector, or choosing between such things")


def reads_any(value: object, addresses: list[int | None]) -> bool:
    """Whether the code of a value, or of any part of it, loads from one of these fixed addresses."""
    if not isinstance(value, Scalar):
        return isinstance(value, tuple) and any(reads_any(part, addresses) for part in value)
    return any(
        push.op == Op.CONST and load.op in (Op.LOAD1, Op.LOAD4) and push.operand in addresses
        for push, load in zip(value.code, value.code[1:], strict=False)
    )


def _is_word(location: Location) -> bool:
    """Whether a number takes a whole word. The only other size is a byte."""
    size = dtype_of(location.kind).itemsize
    if size not in (1, _WORD_BYTES):
        raise Unsupported(f"a field of {size} bytes")
    return size == _WORD_BYTES


def _joined(values: Iterable[Scalar]) -> list[EmittedInstruction]:
    return [instruction for value in values for instruction in value.code]
