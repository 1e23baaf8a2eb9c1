"""A profile: the data that says how to call one module's `Pmove` with no game around it.

The fields are the keys of a TOML file, which docs/module-movement.md describes. In that file, a "frame" is
the pmove_t that `Pmove` is given.
"""

import functools
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from verimove.errors import BadInput, reading
from verimove.io import StrPath, parse_toml, read_text
from verimove.layouts import Command, PlayerState
from verimove.movement.job import MAX_TOUCHED

MAX_PMOVE_BYTES = 1024
MAX_SETTINGS = 16
# The bytes of those fields of a pmove_t that are longer than one word.
SIZES = {"command": Command.dtype.itemsize, "mins": 12, "maxs": 12, "touchents": 4 * MAX_TOUCHED}
_FOLDER = Path(__file__).with_name("profiles")
_MAX_FILE_BYTES = 1 << 24

Offset = Annotated[int, msgspec.Meta(ge=0, lt=MAX_PMOVE_BYTES)]
WordValue = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 32)]
Address = Annotated[int, msgspec.Meta(ge=0)]
StateOffset = Annotated[int, msgspec.Meta(ge=0, lt=PlayerState.dtype.itemsize, multiple_of=4)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    pass


class PmoveLayout(_Strict, frozen=True):
    """The offsets of the fields of the module's pmove_t. A result that it lacks is reported as zero."""

    size: Annotated[int, msgspec.Meta(gt=0, le=MAX_PMOVE_BYTES)]
    state: Offset
    command: Offset
    trace: Offset
    contents: Offset
    waterlevel: Offset | None = None
    watertype: Offset | None = None
    mins: Offset | None = None
    maxs: Offset | None = None
    xyspeed: Offset | None = None
    numtouch: Offset | None = None
    touchents: Offset | None = None

    def __post_init__(self) -> None:
        for name, offset in msgspec.structs.asdict(self).items():
            if name != "size" and offset is not None and offset + SIZES.get(name, 4) > self.size:
                raise ValueError(f"{name} runs past the frame's size")


class Setting(_Strict, frozen=True):
    """A word of the pmove_t that callers may set by name, such as `tracemask`."""

    offset: Offset
    default: WordValue


class CvarCopy(_Strict, frozen=True):
    """A cvar that `Pmove` reads from the module's own copy."""

    address: Address  # of its vmCvar_t
    default: float


class ForcedBits(_Strict, frozen=True):
    """The bits of a word of the player's state that the game sets before each frame."""

    mask: WordValue
    value: WordValue


class Conditions(_Strict, frozen=True, kw_only=True):
    """The values that the rest of the game would give `Pmove`, by address or offset."""

    memory: dict[Address, WordValue] = {}  # globals
    fixed: dict[Offset, WordValue] = {}  # in the pmove_t
    forced: dict[StateOffset, ForcedBits] = {}  # in the state, before each frame
    spawn: dict[StateOffset, WordValue] = {}  # in the state of a new player


class PhysicsVariant(Conditions, frozen=True):
    """What changes when the profile's `switch` has this value."""

    value: str


class Profile(Conditions, frozen=True):
    """Where a module's `Pmove` is, how its argument is laid out, and what else it reads."""

    version: Literal[1, 2]
    title: str
    entry: WordValue  # the first instruction of Pmove
    frame: PmoveLayout
    sha256: str = ""
    frame_pointer: Address | None = None  # a global that always points to the pmove_t
    pitch_offset: Annotated[int, msgspec.Meta(ge=-32768, le=32767)] = 0
    settings: Annotated[dict[str, Setting], msgspec.Meta(max_length=MAX_SETTINGS)] = {}
    cvars: dict[str, CvarCopy] = {}
    hosted: dict[str, str] = {}  # the cvars, other than defaults, of the game that it was found in
    reset: dict[Address, WordValue] = {}  # globals that would carry something from one frame to the next
    switch: str = ""  # the cvar that chooses among `physics`
    physics: dict[str, PhysicsVariant] = {}

    def __post_init__(self) -> None:
        offsets = [setting.offset for setting in self.settings.values()]
        offsets += [offset for each in (self, *self.physics.values()) for offset in each.fixed]
        if any(offset + 4 > self.frame.size for offset in offsets):
            raise ValueError("a setting or a fixed word runs past the frame's size")
        if self.physics and ("physics" in self.settings or not self.switch):
            raise ValueError("named physics need a switch, and leave no room for a setting called physics")

    def to_toml(self) -> str:
        """The text of a file from which `load` reads this profile."""
        table = msgspec.to_builtins(self, str_keys=True)
        sections = {name: value for name, value in table.items() if isinstance(value, dict)}
        lines = _toml_pairs({name: value for name, value in table.items() if name not in sections})
        for name, physics in sections.pop("physics", {}).items():
            sections[f"physics.{_toml_key(name)}"] = physics
        for name, section in sections.items():
            lines += ["", f"[{name}]", *_toml_pairs(section)]
        return "\n".join(lines) + "\n"


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name)


def _toml_value(value: object) -> str:
    return f"{{ {', '.join(_toml_pairs(value))} }}" if isinstance(value, dict) else json.dumps(value)


def _toml_pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_toml_key(name)} = {_toml_value(value)}" for name, value in table.items()]


def _read(file: Path) -> Profile:
    with reading(file):
        try:
            table = parse_toml(read_text(file, _MAX_FILE_BYTES))
            return msgspec.convert(table, Profile, str_keys=True)
        except (ValueError, msgspec.ValidationError) as error:
            raise BadInput(f"not a profile: {error}") from None


@functools.cache
def known() -> dict[str, Profile]:
    """The profiles that come with the package, by name."""
    return {file.stem: _read(file) for file in sorted(_FOLDER.glob("*.toml"))}


def load(chosen: StrPath) -> Profile:
    """A known profile by its name, or any by its path."""
    return known().get(str(chosen)) or _read(Path(chosen))
