"""The module's functions and system calls, and what each takes."""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    INT = auto()
    FLOAT = auto()
    VECTOR = auto()  # a pointer, of which only what it points to matters
    COMMAND = auto()  # the same
    TRACE = auto()  # a pointer to where the answer goes
    TEXT = auto()  # a pointer to a message, which is no part of movement


class Function(NamedTuple):
    name: str
    target: int  # its first instruction, or a system call's negative number
    parameters: tuple[Kind, ...] = ()
    result: Kind | None = None


_I = Kind.INT
_F = Kind.FLOAT
_V = Kind.VECTOR

TRACE = Function("trace", -25, (Kind.TRACE, _V, _V, _V, _V, _I, _I))
CONTENTS = Function("contents", -26, (_V, _I), _I)
SNAP = Function("snap", -43, (_I,))
MEMSET = Function("memset", -101, (_I, _I, _I))
SIN = Function("sin", -104, (_F,), _F)
COS = Function("cos", -105, (_F,), _F)

PRINT = Function("print", 5123, (Kind.TEXT,))
EVENT_WITH = Function("event with a value", 29913, (_I, _I, _I))
EVENT = Function("event", 39238, (_I,))
TOUCH = Function("touch", 39253, (_I,))
ANIMATE_LEGS = Function("animate legs", 39525, (_I,))
STAMINA = Function("stamina", 39595, (_F,))
FRICTION = Function("friction", 39988)
ACCELERATE = Function("accelerate", 40275, (_V, _F, _F))
COMMAND_SCALE = Function("command scale", 40397, (Kind.COMMAND,), _F)
FACE_MOTION = Function("face the motion", 40679)
JUMP = Function("jump", 40966, (), _I)
START_WATER_JUMP = Function("start a water jump", 41486, (), _I)
WATER_JUMP = Function("water jump", 41768)
SWIM = Function("swim", 41848)
FLY = Function("fly", 42486)
AIR = Function("air", 42838)
WALK = Function("walk", 43626)
SLOW_THE_DEAD = Function("slow the dead", 45201)
NOCLIP = Function("noclip", 45461)
LANDING_SOUND = Function("landing sound", 45887)
LAND = Function("land", 45912, (_I,))
ESCAPE_SOLID = Function("escape solid", 46296, (Kind.TRACE,), _I)
LOSE_GROUND = Function("lose the ground", 46527)
GROUND = Function("ground", 46773)
WATER_LEVEL = Function("water level", 47217)
POSTURE = Function("posture", 47422)
FOOTSTEPS = Function("footsteps", 47884)
WATER_EVENTS = Function("water events", 48716)
ANIMATE_TORSO = Function("animate torso", 49117)
WEAPON_FIRST = Function("weapon, first part", 49652, (_I,))
WEAPON_SECOND = Function("weapon, second part", 49918)
KICK = Function("kick", 50525)
WEAPON_THIRD = Function("weapon, third part", 50746)
TIMERS = Function("timers", 53048)
VIEW_ANGLES = Function("view angles", 53186, (_I, Kind.COMMAND))
SUB_STEP = Function("sub-step", 53418, (_I,))
PMOVE = Function("Pmove", 54475, (_I,))
FIND_LADDER = Function("find a ladder", 54981, (_I,))
LADDER = Function("ladder", 55465)
FIND_LEDGE = Function("find a ledge", 56639, (), _I)
LEDGE = Function("ledge", 57312)
SLIDE = Function("slide", 57714, (_I,), _I)
STEP_AND_SLIDE = Function("step and slide", 60091, (_I,))
DIRECTION_CODE = Function("direction code", 60317, (_V,), _I)

BY_TARGET = {each.target: each for each in list(globals().values()) if isinstance(each, Function)}
