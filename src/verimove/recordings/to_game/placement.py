"""The frames with which a script puts the player at a run's start, by cheats that every mod has.

`setviewpos` throws the player along x at 400 units a second, and starts a knockback timer. In noclip, one
frame of the back key under a very high `g_speed` cancels that throw before it moves the player. The player
then waits for the timer, and another such frame gives it the velocity that it is to start with.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.layouts import ANGLES
from verimove.movement import KEY, are_urban_terror
from verimove.movement.quake3 import JUMP_KEY, MAX_PITCH, codes

_THROW_SPEED = 400
_THROW_MSEC = 160  # of the knockback timer
_TELEPORT_LIFT = 1
_NOCLIP_FRICTION = 9  # the share of its speed that a player loses in a second
_NOCLIP_ACCELERATE = 10
_SETTLING_MSEC = 1000  # for the server to take its cvars, and for the user to close the console
_MOST_SPEED = 10_000  # in units a second. Past it, a command's angles are too coarse to aim a whole velocity
_MOST_COORDINATE = 1 << 20
_ULPS_TRIED = 2  # either side of a coordinate
_DECIMALS_TRIED = 400
_DECIMAL_PLACES = 10
_SPAWN_WEAPONS = 1 << codes.WP_GAUNTLET | 1 << codes.WP_MACHINEGUN


@dataclass
class Frame:
    """One frame of the client, which makes one command. `pitch` and `yaw` are in a command's steps.

    `keys` is forwardmove, rightmove and upmove. `commands` reach the server just before the command does.
    `cvars` are set a little earlier, so that the server has taken them in by then.
    """

    msec: int
    pitch: int = 0
    yaw: int = 0
    keys: tuple[int, int, int] = (0, 0, 0)
    buttons: int = 0
    weapon: int | None = None
    commands: tuple[str, ...] = ()
    cvars: tuple[str, ...] = ()


class Placement(NamedTuple):
    """The `frames` to play before a run, and what the run's first frame must add to its commands and cvars.

    `inexact` says how the player then differs from the start.
    """

    frames: list[Frame]
    commands: tuple[str, ...]
    cvars: tuple[str, ...]
    inexact: list[str]


def place(start: Array, commands: Array, speed: int, msec: int, is_fixed: bool) -> Placement:
    """Bring the player to the `start` of a run of `commands`, which has a g_speed of `speed`.

    Its frames last `msec`, but one may be shorter unless that length `is_fixed`.
    """
    inexact = _differences(start, commands[0])
    origin = np.nan_to_num(start["origin"].astype(float)).clip(-_MOST_COORDINATE, _MOST_COORDINATE)
    velocity = np.nan_to_num(start["velocity"].astype(float)).clip(-_MOST_SPEED, _MOST_SPEED)
    launches = []
    if velocity.any():
        launch, reached = _launch(velocity, msec)
        launches.append(launch)
        origin -= reached * msec / 1000
        velocity = np.rint(reached)
    if (velocity != start["velocity"]).any() or not (abs(start["origin"]) < _MOST_COORDINATE).all():
        inexact.append("its start has a place or a velocity that the console cannot give exactly")

    timer_msec = int(start["pm_time"]) if start["pm_flags"] & codes.PMF_TIME_KNOCKBACK else 0
    wait_msec = _THROW_MSEC - max(timer_msec, 0) - msec * (1 + len(launches))
    if wait_msec < 0:
        inexact.append("its start has a longer knockback than the console can give")
    whole, rest = divmod(max(wait_msec, 0), msec)
    waits = [Frame(msec) for _ in range(whole + (timer_msec <= 0))]
    if rest and not is_fixed:
        waits.append(Frame(rest))

    settling = [Frame(msec) for _ in range(_SETTLING_MSEC // msec)]
    settling[1].commands = ("noclip",)
    if (
        start["stats"][codes.STAT_WEAPONS] & ~_SPAWN_WEAPONS
        and (commands["buttons"] & codes.BUTTON_ATTACK).any()
    ):
        settling[1].commands += "give weapons", "give ammo"
    stop = Frame(msec, keys=(-KEY, 0, 0))
    stop.cvars = (f"g_speed {round(_THROW_SPEED * (1000 / msec - _NOCLIP_FRICTION) / _NOCLIP_ACCELERATE)}",)
    coordinates = map(_as_text, (origin - (0, 0, _TELEPORT_LIFT)).astype(np.float32))
    stop.commands = (f"setviewpos {' '.join(coordinates)} 0",)
    toggle = () if start["pm_type"] == codes.PM_NOCLIP else ("noclip",)
    return Placement([*settling, stop, *waits, *launches], toggle, (f"g_speed {speed}",), inexact)


def _as_text(value: np.float32) -> str:
    """A decimal that a module's own `atof` reads as this value. Where it can be, C's reads it so too."""
    shortest = np.format_float_positional(value, trim="-")
    near = float(value) + float(np.spacing(value)) * np.linspace(-_ULPS_TRIED, _ULPS_TRIED, _DECIMALS_TRIED)
    candidates = [shortest, *(f"{each:.{_DECIMAL_PLACES}f}" for each in near)]
    return min(candidates, key=lambda text: (_module_atof(text) != value, abs(np.float32(text) - value)))


def _module_atof(text: str) -> np.float32:
    """The `atof` of `bg_lib.c`, which rounds as it adds each digit."""
    whole, _, digits = text.removeprefix("-").partition(".")
    value = np.float32(whole)
    unit = tenth = np.float32(0.1)
    for digit in digits:
        value += np.float32(digit) * unit
        unit *= tenth
    return -value if text.startswith("-") else value


def _launch(velocity: Array, msec: int) -> tuple[Frame, Array]:
    """The frame that takes a player in noclip from rest nearest to a velocity, and what it gets unrounded."""
    gain = _NOCLIP_ACCELERATE * msec / 1000  # for each unit of g_speed
    x, y, z = velocity.tolist()
    speed = round(math.hypot(x, y, z) / gain)
    frame = Frame(msec, cvars=(f"g_speed {speed}",))
    if x == y == 0:
        frame.keys = 0, 0, KEY if z > 0 else -KEY
        return frame, np.array([0, 0, math.copysign(speed * gain, z)])
    steps = ANGLES / math.tau  # in a radian
    frame.keys = KEY, 0, 0
    frame.yaw = round(math.atan2(y, x) * steps)
    frame.pitch = min(max(round(math.atan2(-z, math.hypot(x, y)) * steps), -MAX_PITCH), MAX_PITCH)
    yaw = frame.yaw / steps
    pitch = frame.pitch / steps
    forward = [math.cos(pitch) * math.cos(yaw), math.cos(pitch) * math.sin(yaw), -math.sin(pitch)]
    return frame, np.array(forward) * speed * gain


def _differences(start: Array, first_command: Array) -> list[str]:
    """What matters of a start, and cannot be given to a player."""
    if are_urban_terror(np.ravel(start))[0]:
        return ["Urban Terror ignores g_speed, so the script cannot put the player at its start"]
    flags = start["pm_flags"]
    reasons = {
        "is neither walking nor in noclip": start["pm_type"] not in (codes.PM_NORMAL, codes.PM_NOCLIP),
        "has jumped, and still holds the key": flags & codes.PMF_JUMP_HELD
        and first_command["upmove"] >= JUMP_KEY,
        "is landing, or leaping out of water": flags & codes.PMF_ALL_TIMES & ~codes.PMF_TIME_KNOCKBACK,
        "has a powerup": start["powerups"].any(),
    }
    return [f"at its start the player {reason}" for reason, applies in reasons.items() if applies]
