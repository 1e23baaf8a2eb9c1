"""What is known of a module's movement. It is data: docs/module-movement.md describes the file."""

import functools
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from verimove.errors import BadInput, reading
from verimove.files import StrPath
from verimove.layouts import Command, PlayerState
from verimove.movement.records import MAX_TOUCHED
from verimove.qvm.module import Module

MAX_FRAME_BYTES = 1024
MAX_SETTINGS = 16
_FOLDER = Path(__file__).with_name("profiles")
_MAX_FILE_BYTES = 1 << 20

Offset = Annotated[int, msgspec.Meta(ge=0, lt=MAX_FRAME_BYTES)]
Word = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 32)]
StateOffset = Annotated[int, msgspec.Meta(ge=0, lt=PlayerState.dtype.itemsize, multiple_of=4)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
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
        sizes = {"command": Command.dtype.itemsize, "mins": 12, "maxs": 12, "touchents": 4 * MAX_TOUCHED}
        for name, offset in msgspec.structs.asdict(self).items():
            if name != "size" and offset is not None and offset + sizes.get(name, 4) > self.size:
                raise ValueError(f"{name} runs past the frame's size")


class Setting(_Strict, frozen=True):
    offset: Offset
    default: Word


class Cvar(_Strict, frozen=True):
    address: Annotated[int, msgspec.Meta(ge=0)]  # of its vmCvar_t
    default: float


class Profile(_Strict, frozen=True):
    version: Literal[1]
    title: str
    entry: Word
    frame: Frame
    sha256: str = ""
    frame_pointer: Annotated[int, msgspec.Meta(ge=0)] | None = (
        None  # a global that always points to the pmove_t
    )
    pitch_offset: Annotated[int, msgspec.Meta(ge=-32768, le=32767)] = 0
    settings: Annotated[dict[str, Setting], msgspec.Meta(max_length=MAX_SETTINGS)] = {}
    cvars: dict[str, Cvar] = {}
    spawn: dict[StateOffset, Word] = {}

    def __post_init__(self) -> None:
        if any(setting.offset + 4 > self.frame.size for setting in self.settings.values()):
            raise ValueError("a setting runs past the frame's size")


def _read(file: Path) -> Profile:
    with reading(file), file.open("rb") as stream:
        try:
            table = tomllib.loads(stream.read(_MAX_FILE_BYTES).decode("utf-8-sig"))
            return msgspec.convert(table, Profile, str_keys=True)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise BadInput(f"not a profile: {error}") from None


@functools.cache
def known() -> dict[str, Profile]:
    return {file.stem: _read(file) for file in sorted(_FOLDER.glob("*.toml"))}


def find(module: Module, chosen: StrPath | None) -> Profile:
    """The chosen profile, by its name or its path, or else the one with the module's hash."""
    if chosen is not None:
        return known().get(str(chosen)) or _read(Path(chosen))
    for profile in known().values():
        if profile.sha256 == module.sha256:
            return profile
    raise BadInput(
        f"{module.source}: no profile says where the movement is in this module "
        f"(SHA-256 {module.sha256[:12]}...). Give a profile's file, or if it is laid out like a known one, "
        f"that one's name: {', '.join(known())}"
    )
