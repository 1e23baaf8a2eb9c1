"""A player's inputs as a console script, with which the real client makes the same commands.

`fixedtime` gives each frame its length. The keys that turn the view stay down, and `cl_yawspeed` and
`cl_pitchspeed` say how far they turn it in that frame. Every line is made of our own words and of numbers:
no text of a recording, and no file's name, is ever put into one.
"""

import copy
import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verimove import maps
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import PMOVE_MSEC_RANGE, as_value, atoi
from verimove.io import StrPath, replacing
from verimove.layouts import ANGLES
from verimove.movement import KEY, WALKING_KEY
from verimove.movement.quake3 import codes
from verimove.recordings.to_game.placement import Frame, place

_KEY_FIELDS = ("forwardmove", "rightmove", "upmove")
_KEY_NAMES = (("forward", "back"), ("moveright", "moveleft"), ("moveup", "movedown"))
_BUTTON_COUNT = 15
_LONGEST_FRAME_MSEC = 200  # of a client that runs its own server
_MOST_PITCH_TURN = np.float32(90)  # in degrees, in one frame
_ROLL = 2
_AIM_TOLERANCE = 0.2  # of a step, from its middle
_PLAIN_MSEC = 8
# The most text in one file. A console holds 128 KiB of commands in ioquake3, and 64 KiB in Quake3e.
_PART_CHARS = {"ioquake3": 120_000, "quake3e": 60_000}
_PART_HASH_CHARS = 8
# The server's cvars that a script sets, each with the value for a recording that does not give it.
_SERVER_CVARS = {
    "g_gravity": 800,
    "g_knockback": 1000,
    "g_synchronousClients": 0,
    "pmove_fixed": 0,
    "pmove_msec": 8,
    "pmove_float": 0,
}
_PLACING_FPS = 1000  # the server then runs in each of the client's frames, and takes a new g_speed at once
_PLAIN_FPS = 125
_OPENING = (
    "// Written by verimove. Run it just after devmap, with the console closed, and leave the mouse alone.",
    "timescale 1.0001",  # any value but 1 stops the client from nudging its clock towards the server's
    "cl_run 1;cl_anglespeedkey 1;cl_yawspeed 0;cl_pitchspeed 0",
    f"set sv_fps {_PLACING_FPS}",
)
_ENDING = "fixedtime 0;timescale 1;reset cl_yawspeed;reset cl_pitchspeed;echo The script has ended."


class Inputs(NamedTuple):
    """One player's `start` and `commands`, the server's `cvars`, and what is `inexact` about them already."""

    source: StrPath
    start: Array
    commands: Array
    cvars: Mapping[str, object]
    collision: maps.Collision
    inexact: list[str]


@dataclass(frozen=True)
class ConsoleScript:
    """A console script, as `to_script` makes it.

    `text` is the script. If it is too long for a console, it ends by running the first of the `parts`, which
    has the text of each further file by its name. `frames` counts the commands that it gives the player after
    placing it. `inexact` says in what the real player will differ from the recorded one, and is empty if in
    nothing that the script can know of.
    """

    text: str
    parts: dict[str, str]
    frames: int
    inexact: list[str]

    __copy__ = copy.deepcopy

    def save(self, path: StrPath) -> list[Path]:
        """Write the script to `path`, and any parts beside it. Returns the files, with `path` first."""
        files = {Path(path): self.text} | {
            Path(path).with_name(name): text for name, text in self.parts.items()
        }
        for file, text in reversed(files.items()):  # so that a script never lacks its parts
            with replacing(file) as stream:
                stream.write(text.encode())
        return list(files)


def presses_a_key(commands: Array) -> Array:
    """For each command, whether any key or button is down."""
    held = commands["forwardmove"] | commands["rightmove"] | commands["upmove"] | commands["buttons"]
    return np.asarray(held, bool)


def console_script(inputs: Inputs) -> ConsoleScript:
    """The script for a player's inputs. Raises BadInput if none of its commands takes any time."""
    numbers = {name.lower(): atoi(as_value(value)) for name, value in inputs.cvars.items()}
    cvars = {name: numbers.get(name.lower(), default) for name, default in _SERVER_CVARS.items()}
    is_fixed = cvars["pmove_fixed"] != 0
    msec = int(np.clip(cvars["pmove_msec"], *PMOVE_MSEC_RANGE)) if is_fixed else _PLAIN_MSEC
    run, lost = _frames_of(inputs, msec if is_fixed else 1)
    placement = place(inputs.start, inputs.commands, numbers["g_speed"], msec, is_fixed)
    run[0].commands = placement.commands
    run[0].cvars = placement.cvars
    run[:2][-1].cvars += (f"set sv_fps {numbers.get('sv_fps', _PLAIN_FPS)}",)
    for frame in placement.frames:
        frame.weapon = None if run[0].weapon is None else int(inputs.start["weapon"])

    pitch = _ViewAxis("cl_pitchspeed", _MOST_PITCH_TURN)
    yaw = _ViewAxis("cl_yawspeed", np.float32(math.inf))
    lines = list(_lines([*placement.frames, *run], pitch, yaw))
    if pitch.misses:
        lost.append(f"it looks up or down by more than 90 degrees at once ({pitch.misses:,} commands)")
    inexact = [*inputs.inexact, *placement.inexact, *lost]
    head = [*_OPENING, *(f"// Not exact: {each}." for each in inexact)]
    if "df_promode" in numbers:
        head.insert(1, f"// Set df_promode to {numbers['df_promode']} before devmap.")
    head += [f"set {name} {value}" for name, value in cvars.items()]
    text, parts = _split([*head, *lines, _ENDING], _PART_CHARS[inputs.collision])
    return ConsoleScript(text, parts, len(run), inexact)


def _frames_of(inputs: Inputs, msec_step: int) -> tuple[list[Frame], list[str]]:
    """The frames that come nearest to the commands, and what they lose. A frame lasts whole `msec_step`s."""
    times = np.append(inputs.start["commandTime"], inputs.commands["server_time"]).astype(np.int64)
    lengths = np.diff(np.maximum.accumulate(times))
    numbers = np.flatnonzero(lengths)  # a server ignores a command that takes no time
    if not len(numbers):
        raise BadInput(f"{inputs.source}: none of its commands takes any time")
    commands = inputs.commands[numbers]
    lengths = lengths[numbers]
    keys = np.column_stack([commands[name] for name in _KEY_FIELDS]).astype(int)
    largest = abs(keys).max(1)
    walks = (
        np.where(largest, largest < (KEY + WALKING_KEY) / 2, commands["buttons"] & codes.BUTTON_WALKING) != 0
    )
    full = np.where(walks, WALKING_KEY, KEY)[:, None]
    whole_keys = np.sign(keys) * (2 * abs(keys) >= full) * full
    buttons = np.where(
        walks, commands["buttons"] | codes.BUTTON_WALKING, commands["buttons"] & ~codes.BUTTON_WALKING
    )
    view = (commands["angles"] + inputs.start["delta_angles"]).astype(np.int16)
    turns = np.diff(view[:, 0], prepend=np.int16(0))  # which wrap, and so take the shorter way
    weapons = commands["weapon"].tolist()
    if not (buttons & codes.BUTTON_ATTACK).any():
        weapons = [None] * len(commands)  # so that the list of weapons does not cover the screen

    lost = {
        "keys that are only partly down": (whole_keys != keys).any(1),
        "a view that rolls": view[:, _ROLL] != 0,
        f"a frame of over {_LONGEST_FRAME_MSEC} ms": lengths > _LONGEST_FRAME_MSEC,
        "a frame that is no multiple of pmove_msec, under pmove_fixed": lengths % msec_step != 0,
    }
    columns = (
        np.minimum(lengths, _LONGEST_FRAME_MSEC).tolist(),
        np.cumsum(turns, dtype=int).tolist(),
        view[:, 1].tolist(),
        map(tuple, whole_keys.tolist()),
        buttons.tolist(),
        weapons,
    )
    reasons = [
        f"a script cannot give {what} ({rows.sum():,} commands, the first in frame {numbers[rows][0]:,})"
        for what, rows in lost.items()
        if rows.any()
    ]
    return [Frame(*row) for row in zip(*columns, strict=True)], reasons


class _ViewAxis:
    """One of the client's view angles, as CL_AdjustAngles turns it at the speed in the `cvar`."""

    def __init__(self, cvar: str, most_turn: np.float32) -> None:
        self.misses = 0
        self._cvar = cvar
        self._most_turn = most_turn
        self._degrees = np.float32(0)
        self._speed = np.float32(0)

    def turn_to(self, steps: int, msec: int) -> list[str]:
        """The command, if any is needed, after which a frame's angle is that many steps.

        The client cuts its angle towards zero, so this aims at the middle of the step.
        """
        goal = (steps + math.copysign(0.5, steps)) * 360 / ANGLES
        seconds = np.float32(msec / 1000)
        before = self._degrees
        commands = []
        if abs(float(before + seconds * self._speed) - goal) > _AIM_TOLERANCE * 360 / ANGLES:
            speed = f"{(goal - float(before)) / float(seconds):.2f}".rstrip("0").rstrip(".")
            self._speed = np.float32(speed)
            commands.append(f"{self._cvar} {speed}")
        self._degrees = before + seconds * self._speed
        if abs(self._degrees - before) > self._most_turn:
            self._degrees = before + np.copysign(self._most_turn, self._speed)
            self.misses += 1
        return commands


def _held_keys(frame: Frame) -> list[str]:
    """The keys that are down in a frame, with the two that turn the view."""
    moves = [names[value < 0] for names, value in zip(_KEY_NAMES, frame.keys, strict=True) if value]
    bits = [1 << number for number in range(_BUTTON_COUNT) if frame.buttons >> number & 1]
    buttons = ["speed" if bit == codes.BUTTON_WALKING else f"button{bit.bit_length() - 1}" for bit in bits]
    return ["left", "lookdown", *moves, *buttons]


def _lines(frames: list[Frame], pitch: _ViewAxis, yaw: _ViewAxis) -> Iterator[str]:
    """A line for each frame, and one that lets go of the keys.

    The console runs twice in a frame, and a script cannot know on which turn it runs. The frame's length and
    the server's cvars are read between the two, so they are set one turn before the keys. A command
    has the time at which the frame before it ended, so each frame lasts as long as the *next* command.
    """
    held: list[str] = []
    presses = ""
    msec = None
    for frame, following in zip(frames, [*frames[1:], frames[-1]], strict=True):
        line = [] if following.msec == msec else [f"fixedtime {following.msec}"]
        msec = following.msec
        line += [*frame.cvars, "wait", *frame.commands]
        line += pitch.turn_to(frame.pitch, msec)
        line += yaw.turn_to(frame.yaw % ANGLES, msec)
        keys = _held_keys(frame)
        line += [f"-{key}" for key in held if key not in keys]
        # A key that was pressed earlier counts for nothing in a frame that takes no real millisecond.
        repeated = [f"-{key};+{key}" for key in keys]
        if following.weapon is not None:  # the client passes its choice on a frame late
            repeated.append(f"weapon {following.weapon}")
        if presses != (presses := ";".join([*repeated, "wait"])):
            line.append(f'set verimove "{presses}"')
        yield ";".join([*line, "vstr verimove"])
        held = keys
    yield ";".join(["wait", *(f"-{key}" for key in held)])


def _split(lines: Iterable[str], most_chars: int) -> tuple[str, dict[str, str]]:
    """The first file's text, and the further files by name. Those are named by a hash of the whole script."""
    parts: list[list[str]] = [[]]
    size = 0
    whole = hashlib.sha256()
    for line in lines:
        size += len(line) + 1
        if size > most_chars:
            parts.append([])
            size = len(line) + 1
        parts[-1].append(line)
        whole.update(line.encode())
    stem = f"verimove_{whole.hexdigest()[:_PART_HASH_CHARS]}"
    names = [f"{stem}_{number}.cfg" for number in range(2, len(parts) + 1)]
    for part, name in zip(parts, names, strict=False):
        part.append(f"exec {name}")
    first, *others = ("\n".join([*part, ""]) for part in parts)
    return first, dict(zip(names, others, strict=True))
