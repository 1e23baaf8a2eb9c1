"""The game as an oracle sees it: memory as named fields, and calls that someone else answers."""

from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from verimove.oracles.urt import functions
from verimove.oracles.urt.arithmetic import Vector, f32
from verimove.oracles.urt.records import Command, Trace

T = TypeVar("T")
Place = Literal["state", "frame", "globals"]


class Host(Protocol):
    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def call(self, function: functions.Function, arguments: tuple[Any, ...]) -> Any:
        """Do what the callee did to memory. Return its result, and its trace too if it takes one."""


class Format(NamedTuple, Generic[T]):
    size: int
    decode: Callable[[bytes], T]
    encode: Callable[[Any], bytes]


def _integer(size: int) -> Format[int]:
    return Format(
        size,
        lambda data: int.from_bytes(data, "little", signed=True),
        lambda value: (value % 256**size).to_bytes(size, "little"),
    )


def _row(count: int) -> Format[list[int]]:
    return Format(
        4 * count,
        lambda data: np.frombuffer(data, "<i4").tolist(),
        lambda values: b"".join(map(INT.encode, values)),
    )


INT = _integer(4)
BYTE = _integer(1)
FLOAT: Format[f32] = Format(4, lambda data: np.frombuffer(data, "<f4")[0], lambda x: f32(x).tobytes())
VECTOR: Format[Vector] = Format(
    12, lambda data: np.frombuffer(data, "<f4"), lambda v: np.array(v, "<f4").tobytes()
)
COMMAND = Format(24, Command.read, bytes)
TRACE = Format(56, Trace, bytes)


class Field(Generic[T]):
    def __init__(self, place: Place, offset: int, format: Format[T]) -> None:
        self.place = place
        self.offset = offset
        self.format = format

    def address(self, game: "Game") -> int:
        if self.place == "globals":
            return self.offset
        return self.offset + (game.state if self.place == "state" else game.frame)

    def __get__(self, game: "Game", owner: object = None) -> T:
        return self.format.decode(game.host.read(self.address(game), self.format.size))

    def __set__(self, game: "Game", value: T | float) -> None:
        game.host.write(self.address(game), self.format.encode(value))


class Game:
    frame = Field("globals", 35024032, INT)  # the address of the pmove_t
    state = Field("frame", 0, INT)  # the address of the player's state

    time = Field("state", 0, INT)
    type = Field("state", 4, INT)
    bob = Field("state", 8, INT)
    flags = Field("state", 12, INT)
    timer = Field("state", 16, INT)
    position = Field("state", 20, VECTOR)
    velocity = Field("state", 32, VECTOR)
    gravity = Field("state", 48, INT)
    speed = Field("state", 52, INT)
    delta_angles = Field("state", 56, _row(3))
    ground = Field("state", 68, INT)
    legs_timer = Field("state", 72, INT)
    legs = Field("state", 76, INT)
    crouch_mark = Field("state", 92, FLOAT)
    wall_x = Field("state", 96, FLOAT)  # the normal of the wall last touched
    wall_y = Field("state", 100, FLOAT)
    entity_flags = Field("state", 104, INT)
    client = Field("state", 140, INT)
    weapon = Field("state", 144, INT)
    view_angles = Field("state", 152, VECTOR)
    view_height = Field("state", 164, INT)
    stamina = Field("state", 184, INT)
    health = Field("state", 208, INT)
    fall_damage = Field("state", 216, INT)
    more_flags = Field("state", 220, INT)
    last_msec = Field("state", 284, INT)
    weapons = Field("state", 312, _row(16))
    items = Field("state", 376, _row(16))
    wall_jumps = Field("state", 440, INT)

    command = Field("frame", 4, COMMAND)
    command_time = Field("frame", 4, INT)
    command_angles = Field("frame", 8, _row(3))
    buttons = Field("frame", 20, INT)
    forward_move = Field("frame", 25, BYTE)
    right_move = Field("frame", 26, BYTE)
    up_move = Field("frame", 27, BYTE)
    mask = Field("frame", 28, INT)
    debug = Field("frame", 32, INT)
    touch_count = Field("frame", 52, INT)
    touched = Field("frame", 56, _row(32))
    mins = Field("frame", 184, VECTOR)
    maxs = Field("frame", 196, VECTOR)
    water_type = Field("frame", 208, INT)
    water_level = Field("frame", 212, INT)
    physics = Field("frame", 220, INT)
    trace_callback = Field("frame", 224, INT)
    contents_callback = Field("frame", 228, INT)
    restraint = Field("frame", 232, INT)
    skip_view = Field("frame", 240, INT)

    sub_steps = Field("globals", 21232, INT)
    wall_jump_limit = Field("globals", 34065332, INT)
    stamina_rule = Field("globals", 34065924, INT)
    forward = Field("globals", 35023892, VECTOR)
    right = Field("globals", 35023904, VECTOR)
    up = Field("globals", 35023916, VECTOR)
    frame_time = Field("globals", 35023928, FLOAT)
    msec = Field("globals", 35023932, INT)
    walking = Field("globals", 35023936, INT)
    on_plane = Field("globals", 35023940, INT)
    ground_trace = Field("globals", 35023944, TRACE)
    ground_normal = Field("globals", 35023968, VECTOR)
    ground_surface = Field("globals", 35023988, INT)
    earlier_position = Field("globals", 35024004, VECTOR)
    earlier_velocity = Field("globals", 35024016, VECTOR)
    earlier_water_level = Field("globals", 35024028, INT)

    __slots__ = ("host",)  # so that a misspelt field is an error

    def __init__(self, host: Host) -> None:
        self.host = host

    def address(self, name: str) -> int:
        return FIELDS[name].address(self)

    def call(self, function: functions.Function, *arguments: Any) -> Any:
        return self.host.call(function, arguments)

    def trace(self, start: Vector, end: Vector, mask: int | None = None, into: int | None = None) -> Trace:
        """Move the player's box. The answer goes to a local, unless `into` is an address."""
        mask = self.mask if mask is None else mask
        hit: Trace = self.call(functions.TRACE, into, start, self.mins, self.maxs, end, self.client, mask)[1]
        return hit

    def log(self) -> None:
        if self.debug:
            self.call(functions.PRINT, None)


FIELDS: dict[str, Field[Any]] = {name: each for name, each in vars(Game).items() if isinstance(each, Field)}
