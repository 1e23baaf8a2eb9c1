"""The module as an oracle sees it: its memory as named fields, and calls that someone else answers."""

from typing import Any, Generic, Literal, Protocol, TypeVar

from verimove.oracles.urt import functions
from verimove.oracles.urt.values import BYTE, COMMAND, FLOAT, INT, TRACE, VECTOR, Codec, Trace, integers
from verimove.oracles.urt.vector_math import Vector

T = TypeVar("T")
Base = Literal["state", "frame", "globals"]


class OracleHost(Protocol):
    """Whoever holds the memory that an oracle works on, and answers its calls."""

    def read(self, address: int, size: int) -> bytes:
        """The bytes at an address of the module's."""

    def write(self, address: int, data: bytes) -> None:
        """Store bytes at an address of the module's."""

    def call(self, function: functions.ModuleFunction, arguments: tuple[Any, ...]) -> Any:
        """Do what the callee did to memory. Return its result, and its trace too if it takes one."""


class Field(Generic[T]):
    """An attribute of `PmoveMemory` that lies in the module's memory, at an offset from its `base`."""

    def __init__(self, base: Base, offset: int, codec: Codec[T]) -> None:
        self.base = base
        self.offset = offset
        self.codec = codec

    def address(self, pm: "PmoveMemory") -> int:
        """Where it now is, which depends on the pointers to the pmove_t and to the state."""
        if self.base == "globals":
            return self.offset
        return self.offset + (pm.state if self.base == "state" else pm.frame)

    def __get__(self, pm: "PmoveMemory", owner: object = None) -> T:
        return self.codec.decode(pm.host.read(self.address(pm), self.codec.size))

    def __set__(self, pm: "PmoveMemory", value: T | float) -> None:
        pm.host.write(self.address(pm), self.codec.encode(value))


class PmoveMemory:
    """All that movement reads and writes: the playerState_t, the pmove_t, and globals such as `pml`.

    The names of the fields appear in the report of `verify urt`. In them, "frame" is the pmove_t.
    """

    frame = Field("globals", 35024032, INT)  # the address of the pmove_t
    state = Field("frame", 0, INT)  # the address of the player's state

    time = Field("state", 0, INT)  # commandTime
    type = Field("state", 4, INT)
    bob = Field("state", 8, INT)  # bobCycle
    flags = Field("state", 12, INT)
    timer = Field("state", 16, INT)  # pm_time
    position = Field("state", 20, VECTOR)  # origin
    velocity = Field("state", 32, VECTOR)
    gravity = Field("state", 48, INT)
    speed = Field("state", 52, INT)
    delta_angles = Field("state", 56, integers(3))
    ground = Field("state", 68, INT)  # groundEntityNum
    legs_timer = Field("state", 72, INT)
    legs = Field("state", 76, INT)  # legsAnim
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
    weapons = Field("state", 312, integers(16))
    items = Field("state", 376, integers(16))
    wall_jumps = Field("state", 440, INT)

    command = Field("frame", 4, COMMAND)
    command_time = Field("frame", 4, INT)
    command_angles = Field("frame", 8, integers(3))
    buttons = Field("frame", 20, INT)
    forward_move = Field("frame", 25, BYTE)
    right_move = Field("frame", 26, BYTE)
    up_move = Field("frame", 27, BYTE)
    mask = Field("frame", 28, INT)  # tracemask
    debug = Field("frame", 32, INT)
    touch_count = Field("frame", 52, INT)
    touched = Field("frame", 56, integers(32))
    mins = Field("frame", 184, VECTOR)
    maxs = Field("frame", 196, VECTOR)
    water_type = Field("frame", 208, INT)
    water_level = Field("frame", 212, INT)
    physics = Field("frame", 220, INT)  # sub-steps of 8 ms if set, and of 66 if not
    trace_callback = Field("frame", 224, INT)
    contents_callback = Field("frame", 228, INT)
    restraint = Field("frame", 232, INT)  # limits the movement; see RESTRAINT_FALL_ONLY
    skip_view = Field("frame", 240, INT)  # the view angles stay, and the player flies

    sub_steps = Field("globals", 21232, INT)  # c_pmove
    wall_jump_limit = Field("globals", 34065332, INT)  # g_walljumps
    stamina_rule = Field("globals", 34065924, INT)  # g_stamina
    forward = Field("globals", 35023892, VECTOR)
    right = Field("globals", 35023904, VECTOR)
    up = Field("globals", 35023916, VECTOR)
    frame_time = Field("globals", 35023928, FLOAT)
    msec = Field("globals", 35023932, INT)
    walking = Field("globals", 35023936, INT)
    on_plane = Field("globals", 35023940, INT)  # pml.groundPlane
    ground_trace = Field("globals", 35023944, TRACE)
    ground_normal = Field("globals", 35023968, VECTOR)
    ground_surface = Field("globals", 35023988, INT)
    earlier_position = Field("globals", 35024004, VECTOR)  # pml.previous_origin
    earlier_velocity = Field("globals", 35024016, VECTOR)
    earlier_water_level = Field("globals", 35024028, INT)

    __slots__ = ("host",)  # so that a misspelt field is an error

    def __init__(self, host: OracleHost) -> None:
        self.host = host

    def address(self, name: str) -> int:
        """The address of the field with this name."""
        return FIELDS[name].address(self)

    def call(self, function: functions.ModuleFunction, *arguments: Any) -> Any:
        """Call another function of the module, or make a system call."""
        return self.host.call(function, arguments)

    def trace(self, start: Vector, end: Vector, mask: int | None = None, into: int | None = None) -> Trace:
        """Trace the player's box. The result goes to a local of the caller's, unless `into` is an address."""
        mask = self.mask if mask is None else mask
        hit: Trace = self.call(functions.TRACE, into, start, self.mins, self.maxs, end, self.client, mask)[1]
        return hit

    def log(self) -> None:
        """Print a message, as the module does when `debug` is set."""
        if self.debug:
            self.call(functions.PRINT, None)


FIELDS = {name: each for name, each in vars(PmoveMemory).items() if isinstance(each, Field)}
