"""`from_qvm`: a model whose rules are a module's own code."""

import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from verimove.arithmetic import turns
from verimove.errors import BadInput
from verimove.files import StrPath
from verimove.lowlevel.structs import Array, allocate
from verimove.maps.world import World
from verimove.movement import runner
from verimove.movement.arguments import PLAYER_STATE, as_settings
from verimove.movement.model import Model
from verimove.movement.modules import batch, host
from verimove.movement.modules import profile as profiles
from verimove.movement.records import Details
from verimove.qvm import sources
from verimove.qvm.instance import EngineName, fault_of, fresh_memory, open_engine
from verimove.qvm.module import STACK_BYTES, Module

_CLEARANCE = 8192
_CVAR_VALUES, _CVAR = 8, struct.Struct("<fi")  # a vmCvar_t's value as a float and as an integer


def from_qvm(
    path: StrPath | bytes | Module,
    cvars: Mapping[str, float | str] | None = None,
    *,
    engine: EngineName = "jit",
    profile: StrPath | None = None,
) -> "ModuleModel":
    """The movement in a .qvm, or in the qagame.qvm of a pk3 or folder. Its profile is found by its hash."""
    module = path if isinstance(path, Module) else sources.load(path)
    return ModuleModel(module, profiles.find(module, profile), cvars or {}, engine)


class ModuleModel(Model):
    def __init__(
        self, module: Module, profile: profiles.Profile, cvars: Mapping[str, float | str], engine: EngineName
    ) -> None:
        self.module, self.profile, self.engine = module, profile, engine
        self.cvars = _cvar_values(module, profile, cvars)
        self.default_settings = as_settings({name: each.default for name, each in profile.settings.items()})
        self.pitch_offset = profile.pitch_offset
        if not module.is_function(profile.entry):
            raise BadInput(
                f"{module.source}: instruction {profile.entry}, the profile's entry, starts no function"
            )
        self._call, steady = _lay_out(module, profile)
        self._engine = open_engine(module, engine, steady)
        self._call["run"], self._call["program"] = self._engine.prepare(profile.entry)
        self._idle: list[tuple[Array, list[Array]]] = []

    def __repr__(self) -> str:
        return f"<{self.profile.title} from {self.module.source}, {self.cvars}>"

    def __reduce__(self) -> tuple[object, ...]:
        return ModuleModel, (self.module, self.profile, self.cvars, self.engine)

    def describe(self) -> dict[str, str]:
        return {"qvm_sha256": self.module.sha256, "cvars": json.dumps(self.cvars)}

    def _newborn(self) -> Array:
        words = np.zeros(PLAYER_STATE.itemsize // 4, np.uint32)
        for offset, value in self.profile.spawn.items():
            words[offset // 4] = value & 0xFFFFFFFF
        return words.view(PLAYER_STATE)

    def _move(
        self, world: World, states: Array, commands: Array, keep: int, threads: int, settings: list[Any]
    ) -> tuple[Array, Array]:
        *columns, varied = settings
        table = np.empty((len(states) if varied else 1, len(columns)), np.int32)
        for index, column in enumerate(columns):
            table[:, index] = column
        seats, images = self._borrow(threads)
        own = seats, self._call, table, len(columns) if varied else 0
        try:
            played = runner.play(world, batch.move_all.call, own, states, commands, keep, threads)
        except runner.Refused:  # these images are not given back, so the next call starts afresh
            machines = seats["host"]["machine"]
            if machines["fault"].any():
                raise fault_of(self.module, machines[machines["fault"] != 0][:1]) from None
            moved = "the function changed a pointer that its profile says it is given"
            raise BadInput(f"{self.module.source}: instruction {self.profile.entry}: {moved}") from None
        self._idle.append((seats, images))
        return played

    def _borrow(self, threads: int) -> tuple[Array, list[Array]]:
        """For each thread, a host and an image of the module's memory, whose untouched pages are free."""
        try:
            seats, images = self._idle.pop()
            if len(images) >= threads:
                return seats, images
        except IndexError:
            pass
        seats, images = allocate(batch.Seat, threads), [self._image() for _ in range(threads)]
        hosts, machines = seats["host"], seats["host"]["machine"]
        machines["memory"], machines["mask"] = (
            [image.ctypes.data for image in images],
            self.module.memory_size - 1,
        )
        machines["host"], hosts["turns"] = host.system_call.address, turns("double").ctypes.data
        return seats, images

    def _image(self) -> Array:
        image = fresh_memory(self.module)
        for name, value in self.cvars.items():
            _CVAR.pack_into(image.data, self.profile.cvars[name].address + _CVAR_VALUES, value, int(value))
        return image


def _cvar_values(
    module: Module, profile: profiles.Profile, given: Mapping[str, float | str]
) -> dict[str, float]:
    names = {name.lower(): name for name in profile.cvars}  # the game ignores their case
    values = {name: cvar.default for name, cvar in profile.cvars.items()}
    for name, value in given.items():
        if name.lower() not in names:
            raise BadInput(
                f"{module.source}: its movement reads no cvar {name}, only: {', '.join(values) or 'none'}"
            )
        try:
            values[names[name.lower()]] = float(value)
        except (TypeError, ValueError, OverflowError):
            values[names[name.lower()]] = math.nan
    for name, value in values.items():
        if not abs(value) < 1 << 31:
            raise BadInput(f"{module.source}: the cvar {name} must be a number that fits in 32 bits")
        if profile.cvars[name].address + _CVAR_VALUES + _CVAR.size > module.memory_size - STACK_BYTES:
            raise BadInput(f"{module.source}: the profile puts the cvar {name} outside the module's data")
    return values


def _lay_out(module: Module, profile: profiles.Profile) -> tuple[Array, dict[int, int]]:
    """How to call the module, and the pointers that stay as they are given to it, by address.

    The pmove_t and the state go in the room that a module reserves for its stack, well below the stack's top.
    """
    call, frame = allocate(batch.Call, 1), profile.frame
    data_end = len(module.data) + len(module.literals) + max(module.bss - STACK_BYTES, 0)
    frame_at = (data_end + _CLEARANCE) & -64
    state_at = frame_at + profiles.MAX_FRAME_BYTES
    pointers = {frame.state: state_at, frame.trace: ~host.TRACE, frame.contents: ~host.POINT_CONTENTS}
    steady = {frame_at + offset: value for offset, value in pointers.items()}
    if profile.frame_pointer is not None:
        if profile.frame_pointer + 4 > data_end:
            raise BadInput(f"{module.source}: the profile's frame_pointer is outside the module's data")
        steady[profile.frame_pointer] = frame_at
    call["entry"], call["size"], call["command"] = profile.entry, frame.size, frame.command
    call["frame_at"], call["state_at"], call["pitch_offset"] = frame_at, state_at, profile.pitch_offset
    call["steady_count"] = len(steady)
    call["steady_at"][0, : len(steady)], call["steady"][0, : len(steady)] = (
        list(steady),
        list(steady.values()),
    )
    call["setting_count"] = len(profile.settings)
    call["settings"][0, : len(profile.settings)] = [setting.offset for setting in profile.settings.values()]
    offsets = []
    for name in Details.dtype.names or ():
        start, words = getattr(frame, name), range(0, Details.dtype[name].itemsize, 4)
        offsets += [-1 if start is None else start + word for word in words]
    call["details"] = offsets
    return call, steady
