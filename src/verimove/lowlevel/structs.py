"""Structs: one annotated class gives a NumPy dtype, a kernel's view of it, and types for mypy.

In a field, `int` is int32 and `float` is binary32; `Double` is binary64. A kernel holds a struct by pointer
and reads every integer as int64, so arithmetic wraps to the field's width only when it is stored.
"""

import ctypes
from dataclasses import dataclass
from inspect import get_annotations
from typing import Annotated, Any, Protocol, TypeVar, get_args, get_origin

import numpy as np

from verimove.arguments import Array

T = TypeVar("T")


class Vec(Protocol):
    """Four binary32 lanes in one register. A point or direction keeps 0 in `w`."""

    x: float
    y: float
    z: float
    w: float

    def __add__(self, other: "Vec | float") -> "Vec": ...
    def __sub__(self, other: "Vec | float") -> "Vec": ...
    def __mul__(self, other: "Vec | float") -> "Vec": ...
    def __truediv__(self, other: "Vec | float") -> "Vec": ...
    def __neg__(self) -> "Vec": ...
    def __abs__(self) -> "Vec": ...
    def __getitem__(self, lane: int) -> float: ...
    def __lt__(self, other: "Vec | float") -> "Mask": ...
    def __le__(self, other: "Vec | float") -> "Mask": ...
    def __gt__(self, other: "Vec | float") -> "Mask": ...
    def __ge__(self, other: "Vec | float") -> "Mask": ...
    def __eq__(self, other: "Vec | float") -> "Mask": ...  # type: ignore[override]


class Mask(Protocol):
    """Four truth values, from comparing vectors."""

    def __and__(self, other: "Mask") -> "Mask": ...
    def __or__(self, other: "Mask") -> "Mask": ...
    def __invert__(self) -> "Mask": ...


class Triple(Protocol):
    """Three doubles, as a value."""

    x: float
    y: float
    z: float

    def __add__(self, other: "Triple | float") -> "Triple": ...
    def __sub__(self, other: "Triple | float") -> "Triple": ...
    def __mul__(self, other: "Triple | float") -> "Triple": ...
    def __truediv__(self, other: "Triple | float") -> "Triple": ...
    def __neg__(self) -> "Triple": ...


class Ptr(Protocol[T]):
    """The address of a row of values. Only the debug mode checks an index; see `bounds.py`."""

    def __getitem__(self, index: int) -> T: ...
    def __setitem__(self, index: int, value: T) -> None: ...
    def __add__(self, count: int) -> "Ptr[T]": ...
    def __sub__(self, start: "Ptr[T]") -> int: ...


@dataclass(frozen=True)
class Inline:
    """`Annotated[Ptr[T], Inline(n)]` is an array of n values inside the struct.

    `Inline(1)` may run on past the struct's end, like a flexible array member in C.
    """

    length: int


@dataclass(frozen=True)
class Elsewhere:
    """`Annotated[SomeStruct, Elsewhere()]` holds the struct's address instead of the struct."""


Int8 = Annotated[int, np.dtype("i1")]
UInt8 = Annotated[int, np.dtype("u1")]
Int16 = Annotated[int, np.dtype("<i2")]
Int64 = Annotated[int, np.dtype("<i8")]
Double = Annotated[float, np.dtype("<f8")]
Vec3 = Annotated[Vec, np.dtype(("<f4", (3,)))]

_PLAIN: dict[object, np.dtype[Any]] = {
    int: np.dtype("<i4"),
    float: np.dtype("<f4"),
    bool: np.dtype("?"),
    Vec: np.dtype(("<f4", (4,))),
    Triple: np.dtype(("<f8", (3,))),
}
_ADDRESS = np.dtype(np.uintp)
CACHE_LINE = 64


def unwrap(annotation: Any) -> tuple[Any, Any]:
    """Split an annotation into its type and the note on how it is stored, if it has one."""
    if get_origin(annotation) is Annotated:
        kind, note = get_args(annotation)
        return kind, note
    return annotation, None


def dtype_of(annotation: Any) -> np.dtype[Any]:
    """How a field with this annotation is stored."""
    kind, note = unwrap(annotation)
    if isinstance(note, np.dtype):
        return note
    if isinstance(note, Inline):
        return np.dtype((dtype_of(get_args(kind)[0]), (note.length,)))
    if isinstance(note, Elsewhere) or get_origin(kind) is Ptr:
        return _ADDRESS
    return kind.dtype if isinstance(kind, StructClass) else _PLAIN[kind]


def size_of(annotation: Any) -> int:
    """The bytes that a field with this annotation takes."""
    return dtype_of(annotation).itemsize


class StructClass(type):
    """The type of every struct's class, by which Numba knows one."""

    dtype: np.dtype[np.void]


class Struct(metaclass=StructClass):
    """Fields are laid out in order with C's alignment. `size` pads the whole, to suit cache lines.

    A subclass adds its fields after its base's. A kernel that is set as a `staticmethod` can be called
    through the struct, and a subclass may replace it. That is decided at compile time, and takes no room.
    """

    def __init_subclass__(cls, size: int | None = None) -> None:
        fields = cls.__annotations__ = get_annotations(cls.__mro__[1]) | get_annotations(cls)
        layout: Any = {"names": list(fields), "formats": [dtype_of(kind) for kind in fields.values()]}
        cls.dtype = np.dtype(layout | ({"itemsize": size} if size else {}), align=True)


class Word(Struct):
    """For a kernel to view one int32 at any address."""

    value: int


def offset_of(struct: type[Struct], field: str) -> int:
    """A field's distance in bytes from the start of its struct."""
    fields: Any = struct.dtype.fields
    return int(fields[field][1])


def allocate(struct: type[Struct], count: int) -> Array:
    """A zeroed array of structs that starts on a cache line."""
    raw = np.zeros(count * struct.dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(count, struct.dtype, raw, -raw.ctypes.data % CACHE_LINE)


def as_ctype(dtype: np.dtype[Any]) -> Any:
    """A view for Python, far quicker than NumPy's for one field at a time.

    NumPy's own conversion sets `_pack_` on a struct, which Python 3.14 deprecates. Ours have C's alignment.
    """
    if dtype.names is None:
        return np.ctypeslib.as_ctypes_type(dtype)
    fields = [(name, as_ctype(dtype[name])) for name in dtype.names]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})
