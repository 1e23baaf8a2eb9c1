"""The types of the module's fields, arguments and results. A `Codec` says how each lies in memory."""

import struct
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from verimove.oracles.urt.vector_math import Vector, f32, vector

T = TypeVar("T")
Triple = tuple[float, float, float]
_COMMAND = struct.Struct("<5iB3b")
_TRACE = struct.Struct("<2i8f4x3i")


class UserCmd(NamedTuple):
    """A player's command (usercmd_t)."""

    time: int = 0
    angles: tuple[int, int, int] = (0, 0, 0)
    buttons: int = 0
    weapon: int = 0
    forward: int = 0
    right: int = 0
    up: int = 0

    def __bytes__(self) -> bytes:
        return _COMMAND.pack(self.time, *self.angles, *self[2:])

    @classmethod
    def read(cls, data: bytes) -> Self:
        """Decode one from the module's bytes."""
        time, pitch, yaw, roll, *rest = _COMMAND.unpack(data)
        return cls(time, (pitch, yaw, roll), *rest)


class Trace:
    """A trace's result (trace_t). It keeps all 56 bytes, because the module copies them."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        values = _TRACE.unpack(data)
        self.all_solid: int = values[0]
        self.fraction: float = values[2]
        self.normal: Vector = vector(*values[6:9])
        self.contents: int = values[11]
        self.entity: int = values[12]

    def __bytes__(self) -> bytes:
        return self.data

    @classmethod
    def of(
        cls,
        all_solid: int = 0,
        start_solid: int = 0,
        fraction: float = 1,
        end: Triple = (0, 0, 0),
        normal: Triple = (0, 0, 0),
        distance: float = 0,
        surface: int = 0,
        contents: int = 0,
        entity: int = 1023,
    ) -> Self:
        """One with these fields. By default it has hit nothing."""
        values = all_solid, start_solid, fraction, *end, *normal, distance, surface, contents, entity
        return cls(_TRACE.pack(*values))


class Codec(NamedTuple, Generic[T]):
    """How a value lies in `size` bytes of memory."""

    size: int
    decode: Callable[[bytes], T]
    encode: Callable[[Any], bytes]


def _integer(size: int) -> Codec[int]:
    return Codec(
        size,
        lambda data: int.from_bytes(data, "little", signed=True),
        lambda value: (value % 256**size).to_bytes(size, "little"),
    )


def integers(count: int) -> Codec[list[int]]:
    """The codec of an array of `count` int32s."""
    return Codec(
        4 * count,
        lambda data: np.frombuffer(data, "<i4").tolist(),
        lambda values: b"".join(map(INT.encode, values)),
    )


INT = _integer(4)
BYTE = _integer(1)
FLOAT = Codec[f32](4, lambda data: np.frombuffer(data, "<f4")[0], lambda x: f32(x).tobytes())
VECTOR = Codec[Vector](12, lambda data: np.frombuffer(data, "<f4"), lambda v: np.array(v, "<f4").tobytes())
COMMAND = Codec(24, UserCmd.read, bytes)
TRACE = Codec(56, Trace, bytes)
TRACE_ADDRESS = _integer(4)  # an argument that says where a trace's result goes
MESSAGE = Codec[None](0, lambda _: None, lambda _: b"")  # a text to print, which is not compared
PASSED_BY_POINTER = VECTOR, COMMAND  # as arguments; only what they point to is compared
