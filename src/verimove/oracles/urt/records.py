"""The two structures that functions pass to each other."""

import struct
from typing import NamedTuple, Self

from verimove.oracles.urt.arithmetic import Vector, vector

Triple = tuple[float, float, float]
_COMMAND = struct.Struct("<5iB3b")
_TRACE = struct.Struct("<2i8f4x3i")


class Command(NamedTuple):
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
        time, pitch, yaw, roll, *rest = _COMMAND.unpack(data)
        return cls(time, (pitch, yaw, roll), *rest)


class Trace:
    """What a moving box met. It keeps all 56 bytes, because the game copies them."""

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
        *,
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
        values = all_solid, start_solid, fraction, *end, *normal, distance, surface, contents, entity
        return cls(_TRACE.pack(*values))
