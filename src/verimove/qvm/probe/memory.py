"""A probe's memory, which knows for each byte whether it was supplied."""

import contextlib
import mmap
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from verimove.arguments import Array, flag, integer
from verimove.errors import BadInput
from verimove.qvm.machine import SPARE_BYTES
from verimove.qvm.module import Module
from verimove.qvm.probe.observer import AS_LOADED, SUPPLIED, UNKNOWN

Number: TypeAlias = int | float | np.number[Any]
Value: TypeAlias = Number | bytes | np.void | Array | Sequence["Value"]
_ARRAYS = "array", "states"


class UnsuppliedRead(BadInput):
    """Python read a byte that nobody supplied."""

    def __init__(self, address: int) -> None:
        super().__init__(f"nobody supplied the byte at {address}")
        self.address = address


def to_word(value: Number) -> int:
    """The signed word of `value`: an integer of 32 bits, or a float rounded to binary32; else `BadInput`."""
    if isinstance(value, float | np.floating):
        return int(np.float32(value).view(np.int32))
    if not isinstance(value, int | np.integer) or not -(1 << 31) <= int(value) < 1 << 32:
        raise BadInput(f"{value!r} is neither a float nor an integer of 32 bits")
    return (int(value) + (1 << 31)) % (1 << 32) - (1 << 31)


def to_float(word: int) -> np.float32:
    """The binary32 float whose bits are `word`."""
    return np.uint32(word & 0xFFFFFFFF).view(np.float32)


def to_bytes(value: Value) -> bytes:
    """The bytes of a value. A number is a word; structs and arrays of up to 32 bits keep their layout."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.void | np.ndarray) and (value.dtype.kind == "V" or value.dtype.itemsize <= 4):
        return value.tobytes()
    if isinstance(value, np.ndarray):
        return to_bytes(value.tolist())
    if isinstance(value, list | tuple | range):
        return b"".join(map(to_bytes, value))
    return struct.pack("<i", to_word(value))  # type: ignore[arg-type]


def lazy_zeros(size: int) -> Array:
    """Zeroed bytes that cost only the pages used. NumPy would ask for huge pages, and clear 2 MiB for one."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if advice := getattr(mmap, "MADV_NOHUGEPAGE", None):
        with contextlib.suppress(OSError):
            pages.madvise(advice)
    return np.frombuffer(pages, np.uint8)


class Memory:
    """The memory of a probe. A byte can be read only once it has been supplied.

    The module's `own` bytes, which are its data and literals, count as supplied. If the probe is `lenient`,
    all bytes do. Reading any other raises `BadInput`. Words are signed, and addresses are masked to `size`,
    as the module's own are. `array` holds the bytes, and `states` whether each was supplied.
    """

    def __init__(self, module: Module, lenient: bool) -> None:
        self.size = module.memory_size
        self.lenient = flag(lenient, "lenient")
        self.own = len(module.data) + len(module.literals)
        self.array = lazy_zeros(self.size + SPARE_BYTES)
        self.states = lazy_zeros(self.size + SPARE_BYTES)
        self.array[: self.own] = np.frombuffer(module.data + module.literals, np.uint8)
        self._on_write: Callable[[int, int], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Only the bytes that are not zero, since most of a real module's memory is never touched."""
        state: dict[str, Any] = vars(self) | {"_on_write": None}
        for name in _ARRAYS:
            places = np.flatnonzero(state[name])
            state[name] = places, state[name][places]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in _ARRAYS:
            places, values = state[name]
            array = lazy_zeros(self.size + SPARE_BYTES)
            array[places] = values
            setattr(self, name, array)

    def write(self, address: int, *values: Value) -> None:
        """Supply `values` in a row from `address`: integers, floats, bytes, arrays, or lists of these."""
        data = to_bytes(values)
        span = self._span(address, len(data))
        self.array[span] = np.frombuffer(data, np.uint8)
        self.states[span] = SUPPLIED
        if self._on_write:
            self._on_write(span.start, len(data))

    def forget(self, address: int, size: int) -> None:
        """Make `size` bytes at `address` unsupplied, even the module's own."""
        self.states[self._span(address, size)] = UNKNOWN

    def known(self, address: int, size: int) -> Array:
        """An array that says, for each of `size` bytes at `address`, whether it may be read."""
        span = self._span(address, size)
        states = self.states[span]
        if self.lenient or span.stop <= self.own:
            return np.not_equal(states, UNKNOWN)
        known: Array = states == SUPPLIED
        if (own := self.own - span.start) > 0:
            known[:own] |= states[:own] == AS_LOADED
        return known

    def read(self, address: int, size: int) -> bytes:
        """The `size` bytes at `address`."""
        span = self._span(address, size)
        known = self.known(address, size)
        if not known.all():
            raise UnsuppliedRead(span.start + int(known.argmin()))
        return self.array[span].tobytes()

    def values(self, address: int, dtype: DTypeLike, count: int = 1) -> Array:
        """A copy of `count` values at `address`, as an array of any `dtype`, such as a struct's."""
        size = integer(count, "count") * np.dtype(dtype).itemsize
        return np.frombuffer(self.read(address, size), dtype).copy()

    def words(self, address: int, count: int) -> tuple[int, ...]:
        """The `count` signed words at `address`."""
        count = integer(count, "count")
        return struct.unpack(f"<{count}i", self.read(address, 4 * count))

    def word(self, address: int) -> int:
        """The signed word at `address`."""
        return self.words(address, 1)[0]

    def floats(self, address: int, count: int) -> Array:
        """An array of the `count` binary32 floats at `address`."""
        return self.values(address, "<f4", count)

    def float32(self, address: int) -> np.float32:
        """The binary32 float at `address`."""
        return to_float(self.word(address))

    def _span(self, address: int, size: int) -> slice:
        start = integer(address, "an address", None) & (self.size - 1)
        size = integer(size, "size", None)
        if not 0 <= size <= len(self.array) - start:
            raise BadInput(f"{size} bytes at {start} do not fit the module's memory of {self.size}")
        return slice(start, start + size)
