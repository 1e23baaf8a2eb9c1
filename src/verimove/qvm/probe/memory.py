"""A probe's memory: bytes, each of which was supplied or was not."""

import contextlib
import mmap
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from verimove.arguments import Array, flag, integer
from verimove.errors import BadInput
from verimove.qvm.interpreter.observer import AS_LOADED, SUPPLIED, UNKNOWN
from verimove.qvm.machine import SPARE_BYTES
from verimove.qvm.module import Module

Number: TypeAlias = int | float | np.number[Any]
Value: TypeAlias = Number | bytes | np.void | Array | Sequence["Value"]
_ARRAYS = "array", "states"


class Unsupplied(BadInput):
    """Python read a byte that nobody supplied."""

    def __init__(self, address: int) -> None:
        super().__init__(f"nobody supplied the byte at {address}")
        self.address = address

    def __reduce__(self) -> tuple[object, ...]:
        return Unsupplied, (self.address,), vars(self)


def to_word(value: Number) -> int:
    """The signed word of an integer, or of a float rounded to binary32."""
    if isinstance(value, float | np.floating):
        return int(np.float32(value).view(np.int32))
    if not isinstance(value, int | np.integer) or not -(1 << 31) <= int(value) < 1 << 32:
        raise BadInput(f"{value!r} is neither a float nor an integer of 32 bits")
    return (int(value) + (1 << 31)) % (1 << 32) - (1 << 31)


def to_float(word: int) -> np.float32:
    return np.uint32(word & 0xFFFFFFFF).view(np.float32)


def to_bytes(value: Value) -> bytes:
    """A number is a word. NumPy's structs, and its arrays of up to 32 bits a value, keep their layout."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.void | np.ndarray) and (value.dtype.kind == "V" or value.dtype.itemsize <= 4):
        return value.tobytes()
    if isinstance(value, np.ndarray):
        return to_bytes(value.tolist())
    if isinstance(value, list | tuple | range):
        return b"".join(map(to_bytes, value))
    return struct.pack("<i", to_word(value))  # type: ignore[arg-type]


def untouched(size: int) -> Array:
    """Zeros that cost only the pages used. NumPy would ask for huge pages, and clear 2 MiB for one byte."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if advice := getattr(mmap, "MADV_NOHUGEPAGE", None):
        with contextlib.suppress(OSError):
            pages.madvise(advice)
    return np.frombuffer(pages, np.uint8)


class Memory:
    """Words are signed. Addresses are masked, as the module's own are."""

    def __init__(self, module: Module, lenient: bool) -> None:
        self.size = module.memory_size
        self.lenient = flag(lenient, "lenient")
        self.own = len(module.data) + len(module.literals)
        self.array, self.states = untouched(self.size + SPARE_BYTES), untouched(self.size + SPARE_BYTES)
        self.array[: len(module.data)] = np.frombuffer(module.data, np.uint8)
        self.array[len(module.data) : self.own] = np.frombuffer(module.literals, np.uint8)
        self.on_write: Callable[[int, int], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Only the bytes that are not zero, since most of a real module's memory is never touched."""
        places = {name: np.flatnonzero(getattr(self, name)) for name in _ARRAYS}
        return (
            vars(self)
            | {name: (at, getattr(self, name)[at]) for name, at in places.items()}
            | {"on_write": None}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in _ARRAYS:
            places, values = state[name]
            vars(self)[name] = array = untouched(self.size + SPARE_BYTES)
            array[places] = values

    def write(self, address: int, *values: Value) -> None:
        """Supply values, one after another: integers, floats, bytes, NumPy arrays, or lists of these."""
        data = to_bytes(values)
        span = self._span(address, len(data))
        self.array[span] = np.frombuffer(data, np.uint8)
        self.states[span] = SUPPLIED
        if self.on_write:
            self.on_write(span.start, len(data))

    def forget(self, address: int, size: int) -> None:
        """Make bytes unsupplied, even the module's own."""
        self.states[self._span(address, size)] = UNKNOWN

    def known(self, address: int, size: int) -> Array:
        """For each byte, whether it may be read."""
        span = self._span(address, size)
        states = self.states[span]
        if self.lenient or span.stop <= self.own:
            return np.not_equal(states, UNKNOWN)
        known: Array = states == SUPPLIED
        if (own := self.own - span.start) > 0:
            known[:own] |= states[:own] == AS_LOADED
        return known

    def read(self, address: int, size: int) -> bytes:
        span = self._span(address, size)
        known = self.known(address, size)
        if not known.all():
            raise Unsupplied(span.start + int(known.argmin()))
        return self.array[span].tobytes()

    def values(self, address: int, dtype: DTypeLike, count: int = 1) -> Array:
        """A copy, as an array of any type, such as a struct's."""
        size = integer(count, "count") * np.dtype(dtype).itemsize
        return np.frombuffer(self.read(address, size), dtype).copy()

    def words(self, address: int, count: int) -> tuple[int, ...]:
        count = integer(count, "count")
        return struct.unpack(f"<{count}i", self.read(address, 4 * count))

    def word(self, address: int) -> int:
        return self.words(address, 1)[0]

    def floats(self, address: int, count: int) -> Array:
        return self.values(address, "<f4", count)

    def float32(self, address: int) -> np.float32:
        return to_float(self.word(address))

    def _span(self, address: int, size: int) -> slice:
        start = integer(address, "an address", None) & (self.size - 1)
        size = integer(size, "size", None)
        if not 0 <= size <= len(self.array) - start:
            raise BadInput(f"{size} bytes at {start} do not fit the module's memory of {self.size}")
        return slice(start, start + size)
