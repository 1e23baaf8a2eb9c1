"""From a profile to what the kernel needs: where things go in the module's memory, and what they hold."""

import struct
from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import POINT_CONTENTS, TRACE
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import CACHE_LINE, allocate
from verimove.movement.arguments import as_number
from verimove.movement.job import Details
from verimove.movement.modules.batch import ABSENT, PmoveCall
from verimove.movement.modules.profile import MAX_PMOVE_BYTES, Conditions, Profile
from verimove.qvm import STACK_BYTES, Module, fresh_memory

Cvars = Mapping[str, float | str]
CVAR_VALUES = 8  # the offset, in a vmCvar_t, of the value as a float and then as an integer
CVAR_FORMAT = struct.Struct("<fi")
ALL_BITS = 0xFFFFFFFF
_GAP_AFTER_DATA = 8192  # bytes between a module's globals and the pmove_t
_WORD_FORMAT = struct.Struct("<I")


def data_end(module: Module) -> int:
    """The address at which the module's globals end, and the room for its stack begins."""
    return len(module.data) + len(module.literals) + max(module.bss - STACK_BYTES, 0)


def cvar_values(module: Module, profile: Profile, given: Cvars) -> dict[str, float | str]:
    """Check the given cvars, and return them with the profile's defaults for the others.

    Those that `Pmove` reads itself may change. Those of the game in which the profile was found may not.
    """
    hosted = {name: as_number(value) for name, value in profile.hosted.items()}
    values = {name: cvar.default for name, cvar in profile.cvars.items()} | hosted
    names = {name.lower(): name for name in values}  # the game ignores their case
    for name, value in given.items():
        if name.lower() not in names:
            known = ", ".join(values) or "none"
            raise BadInput(f"{module.source}: its profile has no cvar {name}, only: {known}")
        values[names[name.lower()]] = as_number(value)
    for name, value in values.items():
        if name not in profile.cvars:
            if value != hosted[name]:
                raise BadInput(f"{module.source}: its profile holds only for {name} {profile.hosted[name]}")
        elif isinstance(value, str) or not abs(value) < 1 << 31:
            raise BadInput(f"{module.source}: the cvar {name} must be a number that fits in 32 bits")
        elif profile.cvars[name].address + CVAR_VALUES + CVAR_FORMAT.size > module.memory_size - STACK_BYTES:
            raise BadInput(f"{module.source}: the profile puts the cvar {name} outside the module's data")
    return values


def memory_image(module: Module, profile: Profile, cvars: Cvars) -> Array:
    """The module's memory, with the profile's globals and these cvars. Untouched pages take no room."""
    image = fresh_memory(module)
    for address, value in profile.memory.items():
        _WORD_FORMAT.pack_into(image.data, address, value & ALL_BITS)
    for name, cvar in profile.cvars.items():
        number = float(cvars[name])
        CVAR_FORMAT.pack_into(image.data, cvar.address + CVAR_VALUES, number, int(number))
    return image


def attach_patches(module: Module, profile: Profile, cvars: Cvars, physics: str | None, call: Array) -> Array:
    """Make the table of `PmoveCall.patches` for this physics, point `call` at it, and return it."""
    choices = [profile.physics.get(physics or "", Conditions()), *profile.physics.values()]
    for addresses in (profile.reset, profile.memory, *(choice.memory for choice in choices)):
        if addresses and (last := max(addresses)) + 4 > data_end(module):
            raise BadInput(f"{module.source}: the profile's word {last} is outside the module's data")
    pmove_address = int(call["pmove_address"][0])
    state_address = int(call["state_address"][0])
    rows = []
    for choice in choices:
        row = [(address, 0, value) for address, value in profile.reset.items()]
        for offset, value in (profile.fixed | choice.fixed).items():
            row.append((pmove_address + offset, 0, value))
        for offset, bits in (*profile.forced.items(), *choice.forced.items()):
            row.append((state_address + offset, ~bits.mask, bits.value & bits.mask))
        rows.append(row)
    frame_patches = max(map(len, rows))
    no_change = pmove_address, ALL_BITS, 0
    # Each row sets every global that any physics sets, since the last player may have had another physics.
    image = memory_image(module, profile, cvars)
    defaults = {at: _WORD_FORMAT.unpack_from(image.data, at)[0] for choice in choices for at in choice.memory}
    for row, choice in zip(rows, choices, strict=True):
        row += [no_change] * (frame_patches - len(row))
        row += [(address, 0, value) for address, value in (defaults | choice.memory).items()]
    patches = np.array(rows, np.int64).astype(np.int32)
    call["patches"] = address_of(patches)
    call["frame_patches"] = frame_patches
    call["row_length"] = len(rows[0])
    call["physics_setting"] = len(profile.settings) if profile.physics else ABSENT
    return patches


def lay_out(module: Module, profile: Profile) -> tuple[Array, dict[int, int]]:
    """Return a `PmoveCall`, and the pointers that `Pmove` is given and must not change, by address.

    The pmove_t and the state go in the room that a module reserves for its stack, well below the stack's top.
    """
    call = allocate(PmoveCall, 1)
    layout = profile.frame
    pmove_address = (data_end(module) + _GAP_AFTER_DATA) & -CACHE_LINE
    state_address = pmove_address + MAX_PMOVE_BYTES
    pointers = {
        pmove_address + layout.state: state_address,
        pmove_address + layout.trace: ~TRACE,
        pmove_address + layout.contents: ~POINT_CONTENTS,
    }
    if profile.frame_pointer is not None:
        if profile.frame_pointer + 4 > data_end(module):
            raise BadInput(f"{module.source}: the profile's frame_pointer is outside the module's data")
        pointers[profile.frame_pointer] = pmove_address
    call["entry"] = profile.entry
    call["pmove_size"] = layout.size
    call["command_offset"] = layout.command
    call["pmove_address"] = pmove_address
    call["state_address"] = state_address
    call["pitch_offset"] = profile.pitch_offset
    call["pointer_count"] = len(pointers)
    call["pointer_addresses"][0, : len(pointers)] = list(pointers)
    call["pointer_values"][0, : len(pointers)] = list(pointers.values())
    call["setting_count"] = len(profile.settings)
    call["setting_offsets"][0, : len(profile.settings)] = [each.offset for each in profile.settings.values()]
    offsets = []
    for name in Details.dtype.names or ():
        start = getattr(layout, name)
        words = range(0, Details.dtype[name].itemsize, 4)
        offsets += [ABSENT if start is None else start + word for word in words]
    call["detail_offsets"] = offsets
    return call, pointers
