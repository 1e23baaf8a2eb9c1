"""Inputs as people type them: `forward 0.5s; jump; turn 90`. docs/commands.md gives the whole form."""

import re
from dataclasses import dataclass, field

import numpy as np

from verimove.arguments import Array, require_type
from verimove.errors import BadInput, reading
from verimove.layouts import ANGLES
from verimove.movement.arguments import frame_length
from verimove.movement.commands import KEY, WALKING_KEY, idle, view_in_steps
from verimove.movement.model import Model
from verimove.movement.quake3 import MAX_PITCH, codes
from verimove.movement.urban_terror.codes import BUTTON_SPRINT

MAX_FRAMES = 500_000
_MOVES = {
    "forward": ("forwardmove", 1),
    "back": ("forwardmove", -1),
    "right": ("rightmove", 1),
    "left": ("rightmove", -1),
    "jump": ("upmove", 1),
    "crouch": ("upmove", -1),
}
_BUTTONS = {
    "attack": codes.BUTTON_ATTACK,
    "use": codes.BUTTON_USE_HOLDABLE,
    "gesture": codes.BUTTON_GESTURE,
    "talk": codes.BUTTON_TALK,
    "walk": codes.BUTTON_WALKING,
    "sprint": BUTTON_SPRINT,
    "wait": 0,
}
_KEYS = [*_MOVES, *_BUTTONS]
_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)"
_DEGREES = r"(?:\s*(?:°|deg|degrees))?"
_PHRASE = re.compile(
    rf"""[\s+]*(?:
        turn\s*(?P<side>left|right)?\s*(?P<yaw>[-+]?{_NUMBER}){_DEGREES}(?P<side_after>\s(?:left|right))?
      | look\s*(?P<way>up|down)?\s*(?P<pitch>[-+]?{_NUMBER}){_DEGREES}
      | weapon\s*(?P<weapon>\d{{1,2}})
      | (?P<time>{_NUMBER})\s*(?P<unit>ms|s|secs?|seconds?|f|frames?)
      | (?P<key>{"|".join(_KEYS)})
    )(?=[\s+]|$)""",
    re.VERBOSE | re.ASCII,
)
_SEPARATOR = re.compile(r";|(?<!\d),|,(?!\d)")  # a comma inside a number is left to be refused
_HELP = f"Use {', '.join(_KEYS)}, turn 90, look up 30 or weapon 2, and a time such as 0.5s, 250ms or 10f"


@dataclass
class _InputStep:
    """The text between two separators: keys to hold, and degrees to turn, for some frames."""

    keys: set[str] = field(default_factory=set)
    yaw: float = 0
    pitch: float = 0
    weapon: int | None = None
    frames: float | None = None


def _read_step(text: str, msec: int) -> _InputStep:
    step = _InputStep()
    at = 0
    while at < len(text):
        phrase = _PHRASE.match(text, at)
        if not phrase:
            raise BadInput(f"cannot read {text[at:].strip()[:40]!r}. {_HELP}")
        at = phrase.end()
        if phrase["key"]:
            step.keys.add(phrase["key"])
        elif phrase["side_after"]:
            side = phrase["side_after"].strip()
            cure = f"'turn {side} 90' turns, and '{side} turn 90' also strafes"
            raise BadInput(f"{text[:40]!r} is ambiguous: {cure}")
        elif phrase["yaw"]:
            step.yaw += float(phrase["yaw"]) * (-1 if phrase["side"] == "right" else 1)
        elif phrase["pitch"]:
            step.pitch += float(phrase["pitch"]) * (1 if phrase["way"] == "down" else -1)
        elif phrase["weapon"]:
            step.weapon = int(phrase["weapon"])
        elif step.frames is None:
            frames_per_unit = {"m": 1 / msec, "s": 1000 / msec, "f": 1}  # by the unit's first letter
            step.frames = float(phrase["time"]) * frames_per_unit[phrase["unit"][0]]
        else:
            raise BadInput(f"{text[:40]!r} has two times. Put ; between steps")
    return step


def _read_steps(text: str, msec: int) -> list[tuple[_InputStep, int]]:
    """Each step and its frames. The clock is rounded, not each step, so that errors do not add up."""
    steps = []
    clock = 0.0
    frames = 0
    for number, line in enumerate(text.lower().splitlines(), 1):
        for part in _SEPARATOR.split(line.partition("#")[0]):
            if part := " ".join(part.split()):
                with reading(f"line {number}"):
                    step = _read_step(part, msec)
                clock += 1 if step.frames is None else max(step.frames, 1)
                if clock > MAX_FRAMES:
                    raise BadInput(f"line {number}: the inputs are past the limit of {MAX_FRAMES:,} frames")
                steps.append((step, int(clock + 0.5) - frames))
                frames = int(clock + 0.5)
    if not steps:
        raise BadInput(f"there are no inputs. {_HELP}")
    return steps


def pressed(commands: Array) -> dict[str, Array]:
    """For each word that names a key or a button, the commands in which it is down."""
    moves = {word: np.sign(commands[name]) == sign for word, (name, sign) in _MOVES.items()}
    return moves | {word: commands["buttons"] & bit != 0 for word, bit in _BUTTONS.items() if bit}


def script(text: str, states: Array, msec: int = 8, *, model: Model | None = None) -> Array:
    """Return commands (N, F) in which every player does what `text` says, such as "forward 0.5s; jump".

    `states`, `msec` and `model` are as for `idle`. Raises `BadInput`, with the line, for text that cannot be
    read or that lasts more than 500,000 frames.
    """
    require_type(text, "text", str)
    steps = _read_steps(text, frame_length(msec))
    commands = idle(states, sum(frames for _, frames in steps), msec, model=model)
    start_pitch = view_in_steps(states)[:, :1].astype(np.int16)
    first = 0
    yaw = 0.0
    pitch = start_pitch.astype(float)
    weapon = commands["weapon"][:, :1].copy()
    for step, frames in steps:
        part = commands[:, first : first + frames]
        first += frames
        for key in step.keys:
            if key in _MOVES:
                name, sign = _MOVES[key]
                part[name] += sign * (WALKING_KEY if "walk" in step.keys else KEY)
            else:
                part["buttons"] |= _BUTTONS[key]
        if step.weapon is not None:
            weapon = np.array(step.weapon)
        part["weapon"] = weapon
        progress = np.arange(1, frames + 1) / frames * ANGLES / 360  # in a command's units for each degree
        yaws = yaw + step.yaw * progress
        pitches = np.clip(pitch + step.pitch * progress, -MAX_PITCH, MAX_PITCH)
        part["angles"][..., 0] += np.rint(pitches - start_pitch).astype(np.int32)
        part["angles"][..., 1] += np.rint(yaws % ANGLES).astype(np.int32)
        yaw = yaws[-1]
        pitch = pitches[:, -1:]
    commands["angles"] &= ANGLES - 1
    return commands
