"""What is known of a module's movement. It is data: docs/module-movement.md describes the file."""

import functools
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from verimove.errors import BadInput, reading
from verimove.io import StrPath, parse_toml, read_text
from verimove.layouts import Command, PlayerState
from verimove.movement.records import MAX_TOUCHED

MAX_FRAME_BYTES = 1024
MAX_SETTINGS = 16
SIZES = {"command": Command.dtype.itemsize, "mins": 12, "maxs": 12, "touchents": 4 * MAX_TOUCHED}  # or else 4
_FOLDER = Path(__file__).with_name("profiles")
_MAX_FILE_BYTES = 1 << 24

Offset = Annotated[int, msgspec.Meta(ge=0, lt=MAX_FRAME_BYTES)]
Word = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 32)]
Address = Annotated[int, msgspec.Meta(ge=0)]
StateOffset = Annotated[int, msgspec.Meta(ge=0, lt=PlayerState.dtype.itemsize, multiple_of=4)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    pass


class Frame(_Strict, frozen=True):
    """Where things lie in the module's pmove_t. A result that it lacks is reported as zero."""

    size: Annotated[int, msgspec.Meta(gt=0, le=MAX_FRAME_BYTES)]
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
    offset: Offset
    default: Word


class Cvar(_Strict, frozen=True):
    address: Address  # of its vmCvar_t
    default: float


class Bits(_Strict, frozen=True):
    mask: Word
    value: Word


class Conditions(_Strict, frozen=True, kw_only=True):
    """The words that the game gives its movement, by where they lie."""

    memory: dict[Address, Word] = {}
    fixed: dict[Offset, Word] = {}  # in the pmove_t
    forced: dict[StateOffset, Bits] = {}  # in the state, before each frame
    spawn: dict[StateOffset, Word] = {}


class Physics(Conditions, frozen=True):
    """What changes when the profile's `switch` has this value."""

    value: str


class Profile(Conditions, frozen=True):
    version: Literal[1, 2]
    title: str
    entry: Word
    frame: Frame
    sha256: str = ""
    frame_pointer: Address | None = None  # a global that always points to the pmove_t
    pitch_offset: Annotated[int, msgspec.Meta(ge=-32768, le=32767)] = 0
    settings: Annotated[dict[str, Setting], msgspec.Meta(max_length=MAX_SETTINGS)] = {}
    cvars: dict[str, Cvar] = {}
    hosted: dict[str, str] = {}  # the cvars, other than defaults, of the game that it was found in
    reset: dict[Address, Word] = {}  # globals that would carry something from one frame to the next
    switch: str = ""  # the cvar that chooses among `physics`
    physics: dict[str, Physics] = {}

    def __post_init__(self) -> None:
        offsets = [setting.offset for setting in self.settings.values()]
        offsets += [offset for each in (self, *self.physics.values()) for offset in each.fixed]
        if any(offset + 4 > self.frame.size for offset in offsets):
            raise ValueError("a setting or a fixed word runs past the frame's size")
        if self.physics and ("physics" in self.settings or not self.switch):
            raise ValueError("named physics need a switch, and leave no room for a setting called physics")

    def to_toml(self) -> str:
        table = msgspec.to_builtins(self, str_keys=True)
        groups = {name: table.pop(name) for name, value in list(table.items()) if isinstance(value, dict)}
        groups |= {f"physics.{_key(name)}": each for name, each in groups.pop("physics", {}).items()}
        sections = ["".join(f"{line}\n" for line in _pairs(table))]
        sections += [
            "".join(f"{line}\n" for line in (f"[{name}]", *_pairs(each))) for name, each in groups.items()
        ]
        return "\n".join(sections)


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name)


def _pairs(table: dict[str, Any]) -> list[str]:
    return [
        f"{_key(name)} = "
        + (f"{{ {', '.join(_pairs(value))} }}" if isinstance(value, dict) else json.dumps(value))
        for name, value in table.items()
    ]


def _read(file: Path) -> Profile:
    with reading(file):
        try:
            table = parse_toml(read_text(file, _MAX_FILE_BYTES))
            return msgspec.convert(table, Profile, str_keys=True)
        except (ValueError, msgspec.ValidationError) as error:
            raise BadInput(f"not a profile: {error}") from None


@functools.cache
def known() -> dict[str, Profile]:
    return {file.stem: _read(file) for file in sorted(_FOLDER.glob("*.toml"))}


def load(chosen: StrPath) -> Profile:
    """A known profile by its name, or any by its path."""
    return known().get(str(chosen)) or _read(Path(chosen))
