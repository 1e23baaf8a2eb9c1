"""From a profile to what the kernel needs: where things go in the module's memory, and what they hold."""

import math
import struct
from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import POINT_CONTENTS, TRACE
from verimove.lowlevel.structs import allocate
from verimove.movement.modules import batch
from verimove.movement.modules import profile as profiles
from verimove.movement.records import Details
from verimove.qvm import STACK_BYTES, Module, fresh_memory

Cvars = Mapping[str, float | str]
# a vmCvar_t's value as a float and as an integer
CVAR_VALUES = 8
CVAR = struct.Struct("<fi")
_CLEARANCE = 8192
_WORD = struct.Struct("<I")
_ALL = 0xFFFFFFFF


def data_end(module: Module) -> int:
    return len(module.data) + len(module.literals) + max(module.bss - STACK_BYTES, 0)


def as_number(value: float | str) -> float | str:
    """A cvar's value as a finite number if it is one, so that "1" and 1.0 are equal."""
    try:
        return float(value) if math.isfinite(float(value)) else str(value)
    except (TypeError, ValueError, OverflowError):
        return str(value)


def cvar_values(module: Module, profile: profiles.Profile, given: Cvars) -> dict[str, float | str]:
    """Those that the movement reads may change. Those of the game that it was found in may not."""
    hosted = {name: as_number(value) for name, value in profile.hosted.items()}
    values = {name: cvar.default for name, cvar in profile.cvars.items()} | hosted
    names = {name.lower(): name for name in values}  # the game ignores their case
    for name, value in given.items():
        if name.lower() not in names:
            raise BadInput(
                f"{module.source}: its profile has no cvar {name}, only: {', '.join(values) or 'none'}"
            )
        values[names[name.lower()]] = as_number(value)
    for name, value in values.items():
        if name not in profile.cvars:
            if value != hosted[name]:
                raise BadInput(f"{module.source}: its profile holds only for {name} {profile.hosted[name]}")
        elif isinstance(value, str) or not abs(value) < 1 << 31:
            raise BadInput(f"{module.source}: the cvar {name} must be a number that fits in 32 bits")
        elif profile.cvars[name].address + CVAR_VALUES + CVAR.size > module.memory_size - STACK_BYTES:
            raise BadInput(f"{module.source}: the profile puts the cvar {name} outside the module's data")
    return values


def image_of(module: Module, profile: profiles.Profile, cvars: Cvars) -> Array:
    """The module's memory, whose untouched pages are free."""
    image = fresh_memory(module)
    for address, value in profile.memory.items():
        _WORD.pack_into(image.data, address, value & _ALL)
    for name, cvar in profile.cvars.items():
        number = float(cvars[name])
        CVAR.pack_into(image.data, cvar.address + CVAR_VALUES, number, int(number))
    return image


def patches_of(
    module: Module, profile: profiles.Profile, cvars: Cvars, own: str | None, call: Array
) -> Array:
    """A row for the model's own physics, then one for each by name. `call` points to them."""
    choices = [profile.physics.get(own or "", profiles.Conditions()), *profile.physics.values()]
    for addresses in (profile.reset, profile.memory, *(each.memory for each in choices)):
        if max(addresses, default=-4) + 4 > data_end(module):
            raise BadInput(
                f"{module.source}: the profile's word {max(addresses)} is outside the module's data"
            )
    frame_at = int(call["frame_at"][0])
    state_at = int(call["state_at"][0])
    image = image_of(module, profile, cvars)
    usual = {
        address: _WORD.unpack_from(image.data, address)[0] for each in choices for address in each.memory
    }
    each_frame = [
        [(address, 0, value) for address, value in profile.reset.items()]
        + [(frame_at + offset, 0, value) for offset, value in (profile.fixed | each.fixed).items()]
        + [
            (state_at + offset, ~bits.mask, bits.value & bits.mask)
            for offset, bits in (*profile.forced.items(), *each.forced.items())
        ]
        for each in choices
    ]
    count = max(map(len, each_frame))
    rows = [
        row
        + [(frame_at, _ALL, 0)] * (count - len(row))
        + [(address, 0, value) for address, value in (usual | each.memory).items()]
        for row, each in zip(each_frame, choices, strict=True)
    ]
    patches = np.array(rows, np.int64).astype(np.int32)
    call["patches"], call["frame_patches"], call["row_length"] = patches.ctypes.data, count, len(rows[0])
    call["physics_column"] = len(profile.settings) if profile.physics else -1
    return patches


def lay_out(module: Module, profile: profiles.Profile) -> tuple[Array, dict[int, int]]:
    """How to call the module, and the pointers that stay as they are given to it, by address.

    The pmove_t and the state go in the room that a module reserves for its stack, well below the stack's top.
    """
    call = allocate(batch.Call, 1)
    frame = profile.frame
    frame_at = (data_end(module) + _CLEARANCE) & -64
    state_at = frame_at + profiles.MAX_FRAME_BYTES
    pointers = {frame.state: state_at, frame.trace: ~TRACE, frame.contents: ~POINT_CONTENTS}
    steady = {frame_at + offset: value for offset, value in pointers.items()}
    if profile.frame_pointer is not None:
        if profile.frame_pointer + 4 > data_end(module):
            raise BadInput(f"{module.source}: the profile's frame_pointer is outside the module's data")
        steady[profile.frame_pointer] = frame_at
    call["entry"] = profile.entry
    call["size"] = frame.size
    call["command"] = frame.command
    call["frame_at"] = frame_at
    call["state_at"] = state_at
    call["pitch_offset"] = profile.pitch_offset
    call["steady_count"] = len(steady)
    call["steady_at"][0, : len(steady)] = list(steady)
    call["steady"][0, : len(steady)] = list(steady.values())
    call["setting_count"] = len(profile.settings)
    call["settings"][0, : len(profile.settings)] = [setting.offset for setting in profile.settings.values()]
    offsets = []
    for name in Details.dtype.names or ():
        start = getattr(frame, name)
        words = range(0, Details.dtype[name].itemsize, 4)
        offsets += [-1 if start is None else start + word for word in words]
    call["details"] = offsets
    return call, steady
