"""The module's functions and system calls: where each starts, what it takes, and its name in reports."""

from typing import Any, NamedTuple

from verimove.oracles.urt.values import COMMAND, FLOAT, INT, MESSAGE, TRACE_ADDRESS, VECTOR, Codec


class ModuleFunction(NamedTuple):
    """A function of the module, or a system call."""

    name: str
    target: int  # its first instruction, or a system call's negative number
    parameters: tuple[Codec[Any], ...] = ()
    result: Codec[Any] | None = None


TRACE = ModuleFunction("trace", -25, (TRACE_ADDRESS, VECTOR, VECTOR, VECTOR, VECTOR, INT, INT))
CONTENTS = ModuleFunction("contents", -26, (VECTOR, INT), INT)
SNAP = ModuleFunction("snap", -43, (INT,))
MEMSET = ModuleFunction("memset", -101, (INT, INT, INT))
SIN = ModuleFunction("sin", -104, (FLOAT,), FLOAT)
COS = ModuleFunction("cos", -105, (FLOAT,), FLOAT)

PRINT = ModuleFunction("print", 5123, (MESSAGE,))
# as BG_AddPredictableEventToPlayerstate
EVENT_WITH = ModuleFunction("event with a value", 29913, (INT, INT, INT))
EVENT = ModuleFunction("event", 39238, (INT,))  # as PM_AddEvent
TOUCH = ModuleFunction("touch", 39253, (INT,))
ANIMATE_LEGS = ModuleFunction("animate legs", 39525, (INT,))  # as PM_ForceLegsAnim
STAMINA = ModuleFunction("stamina", 39595, (FLOAT,))
FRICTION = ModuleFunction("friction", 39988)
ACCELERATE = ModuleFunction("accelerate", 40275, (VECTOR, FLOAT, FLOAT))
COMMAND_SCALE = ModuleFunction("command scale", 40397, (COMMAND,), FLOAT)
FACE_MOTION = ModuleFunction("face the motion", 40679)  # as PM_SetMovementDir
JUMP = ModuleFunction("jump", 40966, (), INT)
START_WATER_JUMP = ModuleFunction("start a water jump", 41486, (), INT)  # as PM_CheckWaterJump
WATER_JUMP = ModuleFunction("water jump", 41768)  # as PM_WaterJumpMove
SWIM = ModuleFunction("swim", 41848)
FLY = ModuleFunction("fly", 42486)
AIR = ModuleFunction("air", 42838)
WALK = ModuleFunction("walk", 43626)
SLOW_THE_DEAD = ModuleFunction("slow the dead", 45201)  # as PM_DeadMove
NOCLIP = ModuleFunction("noclip", 45461)
LANDING_SOUND = ModuleFunction("landing sound", 45887)
LAND = ModuleFunction("land", 45912, (INT,))
ESCAPE_SOLID = ModuleFunction("escape solid", 46296, (TRACE_ADDRESS,), INT)
LOSE_GROUND = ModuleFunction("lose the ground", 46527)
GROUND = ModuleFunction("ground", 46773)
WATER_LEVEL = ModuleFunction("water level", 47217)
POSTURE = ModuleFunction("posture", 47422)
FOOTSTEPS = ModuleFunction("footsteps", 47884)  # as PM_Footsteps
WATER_EVENTS = ModuleFunction("water events", 48716)  # as PM_WaterEvents
ANIMATE_TORSO = ModuleFunction("animate torso", 49117)  # as PM_TorsoAnimation
WEAPON_FIRST = ModuleFunction("weapon, first part", 49652, (INT,))
WEAPON_SECOND = ModuleFunction("weapon, second part", 49918)
KICK = ModuleFunction("kick", 50525)
WEAPON_THIRD = ModuleFunction("weapon, third part", 50746)
TIMERS = ModuleFunction("timers", 53048)  # as PM_DropTimers
VIEW_ANGLES = ModuleFunction("view angles", 53186, (INT, COMMAND))
SUB_STEP = ModuleFunction("sub-step", 53418, (INT,))
PMOVE = ModuleFunction("Pmove", 54475, (INT,))
FIND_LADDER = ModuleFunction("find a ladder", 54981, (INT,))
LADDER = ModuleFunction("ladder", 55465)
FIND_LEDGE = ModuleFunction("find a ledge", 56639, (), INT)
LEDGE = ModuleFunction("ledge", 57312)
SLIDE = ModuleFunction("slide", 57714, (INT,), INT)  # as PM_SlideMove
STEP_AND_SLIDE = ModuleFunction("step and slide", 60091, (INT,))  # as PM_StepSlideMove
DIRECTION_CODE = ModuleFunction("direction code", 60317, (VECTOR,), INT)  # as DirToByte

BY_TARGET = {each.target: each for each in list(globals().values()) if isinstance(each, ModuleFunction)}
