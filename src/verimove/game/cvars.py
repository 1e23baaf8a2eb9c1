"""Console variables, as cvar.c keeps them. Names ignore case.

Setting one here is forced, as when a module does it. The console's protections are in `console.py`.
"""

from typing import Annotated

from verimove.compiled import apart, entry, inline, kernel
from verimove.game.access import at, claim, give_text, keep_text, length, mark, store
from verimove.game.records import (
    CONFIG_BYTES,
    CVAR_ARCHIVE,
    CVAR_KEPT,
    CVAR_LATCH,
    CVAR_MODIFIED,
    CVAR_OWN_RESET,
    CVAR_PENDING,
    CVAR_ROM,
    CVAR_SERVERINFO,
    CVAR_SYSTEMINFO,
    CVAR_TEMP,
    CVAR_USER_CREATED,
    INFO_BYTES,
    MAX_CVARS,
    NAME_BYTES,
    VALUE_BYTES,
    Cvar,
    NewRule,
    Refusal,
    Server,
    refuse,
)
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32

_COPY_BYTES = 256
_COPY_SIZE = 16 + _COPY_BYTES
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _A, _E, _BACKSLASH, _SEMICOLON, _QUOTE = b' +-.0Ae\\;"'
_MODULES_FLAGS = 0x77F  # those that it may give a cvar
_SETS_FRAME_RATE = CVAR_TEMP | CVAR_SYSTEMINFO  # sv_fps has one of these, and timescale the other
_RESET = int(NewRule.CVAR_RESET)
_LEFT_OUT = int(NewRule.SERVERINFO)
_REFUSAL = int(NewRule.REFUSAL)


class _Copy(Struct):
    """vmCvar_t."""

    handle: int
    changes: int
    number: float
    integer: int


class _Info(Struct):
    text: Annotated[Ptr[UInt8], Inline(INFO_BYTES)]


@inline
def _lower(byte: int) -> int:
    return byte | 32 if 0 <= byte - _A < 26 else byte


@kernel
def _place(server: Server, name: Ptr[UInt8]) -> int:
    """Where in the hash table a name is, or would go."""
    annex = server.annex
    size = length(name, NAME_BYTES - 1)
    place = 0
    for index in range(size):
        place = place * 31 + _lower(name[index])
    while True:
        place = place + 1 & 2 * MAX_CVARS - 1
        server.host.machine.steps -= size + 1
        if not annex.cvar_index[place]:
            return place
        known = annex.cvars[annex.cvar_index[place] - 1].name
        index = 0
        while index < size and _lower(known[index]) == _lower(name[index]):
            index += 1
        if index == size and not known[size]:
            return place


@inline
def find(server: Server, name: Ptr[UInt8]) -> int:
    """The handle, or -1."""
    return server.annex.cvar_index[_place(server, name)] - 1


@entry("the game's cvars")
def handle_of(server: Server, name: Ptr[UInt8]) -> int:
    """`find`, for Python."""
    return find(server, name)


@inline
def _sign(text: Ptr[UInt8]) -> tuple[int, Ptr[UInt8]]:
    return -1 if text[0] == _MINUS else 1, text + (text[0] == _MINUS or text[0] == _PLUS)


@inline
def _digits(text: Ptr[UInt8], value: float) -> tuple[float, Ptr[UInt8]]:
    while 0 <= text[0] - _ZERO < 10:
        value = value * 10.0 + (text[0] - _ZERO)
        text = text + 1
    return value, text


@kernel
def _read_numbers(cvar: Cvar) -> None:
    """atoi and atof of a decimal number. Up to 15 digits, and powers of ten to 22, are rounded as C does."""
    text = cvar.value
    while text[0] == _SPACE or 9 <= text[0] <= 13:
        text = text + 1
    sign, start = _sign(text)
    whole, end = _digits(start, 0.0)
    cvar.integer = sign * int(whole) if whole < 2.0**62 else (-1 if sign > 0 else 0)
    value = whole
    power = 0.0
    if end[0] == _POINT:
        value, last = _digits(end + 1, whole)
        power = 1.0 - (last - end)
        end = last
    if _lower(end[0]) == _E:
        way, exponent = _sign(end + 1)
        power += way * _digits(exponent, 0.0)[0]
    scale = 10.0 ** min(abs(power), 300.0)
    cvar.number = f32(sign * (value * scale if power > 0.0 else value / scale) if end - start else 0.0)


@inline
def _same(one: Ptr[UInt8], other: Ptr[UInt8]) -> bool:
    index = 0
    while one[index] and one[index] == other[index]:
        index += 1
    return one[index] == other[index]


@inline
def _set_flags(server: Server, cvar: Cvar, flags: int) -> None:
    server.annex.busy.modified_flags |= flags & ~cvar.flags
    cvar.flags = flags
    mark(server, cvar, 12)


@kernel
def _count_change(server: Server, handle: int) -> None:
    annex = server.annex
    cvar = server.annex.cvars[handle]
    _set_flags(server, cvar, cvar.flags | CVAR_MODIFIED)
    annex.changes[handle] += 1
    mark(server, annex.changes + handle, 4)
    annex.busy.modified_flags |= cvar.flags
    if cvar.flags & _SETS_FRAME_RATE:
        server.replan = True


@inline
def _reset_string(server: Server, handle: int) -> Ptr[UInt8]:
    cvar = server.annex.cvars[handle]
    return server.annex.cvar_strings[handle].reset if cvar.flags & CVAR_OWN_RESET else cvar.value


@kernel
def _keep_reset_string(server: Server, handle: int, text: Ptr[UInt8]) -> None:
    """Most cvars never need one, and so touch no page of these."""
    cvar = server.annex.cvars[handle]
    store(server, server.annex.cvar_strings[handle].reset, text, VALUE_BYTES)
    _set_flags(server, cvar, cvar.flags | CVAR_OWN_RESET)


@kernel
def _assign(server: Server, handle: int, value: Ptr[UInt8]) -> None:
    """Give a cvar its value, and forget any latched one."""
    cvar = server.annex.cvars[handle]
    if cvar.flags & CVAR_PENDING:
        _set_flags(server, cvar, cvar.flags & ~CVAR_PENDING)
    is_new = not server.annex.changes[handle]
    if is_new or not _same(cvar.value, value):
        if not (is_new or cvar.flags & CVAR_OWN_RESET):
            _keep_reset_string(server, handle, cvar.value)
        store(server, cvar.value, value, VALUE_BYTES)
        _read_numbers(cvar)
        _count_change(server, handle)


@kernel
def _find_or_create(server: Server, name: Ptr[UInt8], value: Ptr[UInt8]) -> int:
    """The handle, or -1 if the name or the value is refused."""
    annex = server.annex
    place = _place(server, name)
    size = length(value, VALUE_BYTES)
    handle = annex.cvar_index[place] - 1
    server.host.machine.steps -= size
    if size == VALUE_BYTES or (handle < 0 and annex.busy.cvar_count == MAX_CVARS):
        refuse(server, Refusal.TOO_LONG if size == VALUE_BYTES else Refusal.CVARS)
        return -1
    if handle < 0:
        handle = annex.busy.cvar_count
        annex.cvar_index[place] = annex.busy.cvar_count = handle + 1
        mark(server, annex.cvar_index + place, 2)
        store(server, annex.cvars[handle].name, name, NAME_BYTES)
        _assign(server, handle, value)
    return handle


@kernel
def set_by_host(server: Server, name: Ptr[UInt8], value: Ptr[UInt8], flags: int, latch: bool) -> None:
    """Make a cvar or add flags to it, and give it a value: with `latch`, at its next registration."""
    handle = _find_or_create(server, name, value)
    if handle >= 0:
        cvar = server.annex.cvars[handle]
        _set_flags(server, cvar, cvar.flags | flags | (CVAR_PENDING if latch else 0))
        if latch:
            store(server, server.annex.cvar_strings[handle].latched, value, VALUE_BYTES)
            _count_change(server, handle)
        else:
            _assign(server, handle, value)


@kernel
def set_by_module(server: Server, name: Ptr[UInt8], address: int) -> None:
    """Cvar_Set, in which a null value is the default.

    As a module starts, it overwrites cvars from its map and its own constants, and the user's values are
    kept from that. It also checks the latched ones, on which its tables depend, and those checks stand.
    """
    value = at(server, address)
    handle = _find_or_create(server, name, value) if address else find(server, name)
    if not address:
        server.new_rules |= _RESET
        value = _reset_string(server, max(handle, 0))
    if handle >= 0:
        flags = server.annex.cvars[handle].flags
        latched = server.annex.cvar_strings[handle].latched
        kept = server.starting and flags & (CVAR_KEPT | CVAR_LATCH) == CVAR_KEPT
        waits = flags & CVAR_PENDING and _same(value, latched)  # which Cvar_Set2 takes to be no change
        if not (kept or waits):
            _assign(server, handle, value)


@kernel
def forget_modified(server: Server) -> None:
    """Once a map has been loaded."""
    for handle in range(server.annex.busy.cvar_count):
        cvar = server.annex.cvars[handle]
        _set_flags(server, cvar, cvar.flags & ~CVAR_MODIFIED)


@apart
def _refresh(server: Server, address: int, handle: int) -> None:
    copy = view(_Copy, at(server, address))
    cvar = server.annex.cvars[handle]
    if length(cvar.value, _COPY_BYTES) == _COPY_BYTES:
        server.new_rules |= _REFUSAL
        server.result = handle
        refuse(server, Refusal.CVAR_COPY)
    elif claim(server, address, _COPY_SIZE):
        copy.handle = handle
        copy.changes = server.annex.changes[handle]
        copy.number = cvar.number
        copy.integer = cvar.integer
        give_text(server, address + _COPY_SIZE - _COPY_BYTES, _COPY_BYTES, cvar.value)


@kernel
def register(server: Server, address: int, name: Ptr[UInt8], default: Ptr[UInt8], flags: int) -> None:
    """Cvar_Register. A cvar that exists keeps its value, or now takes its latched one."""
    handle = _find_or_create(server, name, default)
    if handle < 0:
        return
    cvar = server.annex.cvars[handle]
    reset = _reset_string(server, handle)
    flags &= _MODULES_FLAGS & ~(CVAR_ROM if flags & CVAR_ARCHIVE else 0)
    if (cvar.flags & (CVAR_USER_CREATED | CVAR_KEPT) or not reset[0]) and not _same(reset, default):
        _keep_reset_string(server, handle, default)
    if cvar.flags & CVAR_USER_CREATED and flags & CVAR_ROM:
        _assign(server, handle, default)
    elif cvar.flags & CVAR_PENDING:
        _assign(server, handle, server.annex.cvar_strings[handle].latched)
    _set_flags(server, cvar, cvar.flags & ~CVAR_USER_CREATED | flags)
    if address:
        _refresh(server, address, handle)
        if server.registered_count < MAX_CVARS:
            pair = server.registered + 2 * server.registered_count
            pair[0] = handle
            pair[1] = address
            server.registered_count = server.registered_count + 1


@inline
def update(server: Server, address: int) -> None:
    """Cvar_Update. A real server has more cvars than ours, so any handle that it could have is let pass."""
    copy = view(_Copy, at(server, address))
    if not 0 <= copy.handle < MAX_CVARS:
        server.new_rules |= _REFUSAL
        refuse(server, Refusal.CVAR_HANDLE)
    elif copy.handle < server.annex.busy.cvar_count and copy.changes != server.annex.changes[copy.handle]:
        _refresh(server, address, copy.handle)


@inline
def _suits_info(text: Ptr[UInt8]) -> bool:
    index = 0
    while text[index] and text[index] not in (_BACKSLASH, _SEMICOLON, _QUOTE):
        index += 1
    return not text[index]


@kernel
def _write_info(server: Server, flag: int, info: Ptr[UInt8], room: int) -> bool:
    """Cvar_InfoString. Returns whether it left out a cvar that has a value.

    The newest cvars have the first claim on the room, and come last, so it is filled from its end.
    """
    start = room - 1
    left_out = False
    info[start] = 0
    server.host.machine.steps -= 20 * server.annex.busy.cvar_count
    for handle in range(server.annex.busy.cvar_count - 1, -1, -1):
        cvar = server.annex.cvars[handle]
        if cvar.flags & flag and cvar.value[0]:
            name = length(cvar.name, NAME_BYTES)
            value = length(cvar.value, VALUE_BYTES)
            server.host.machine.steps -= name + value
            if name + value + 2 <= start and _suits_info(cvar.name) and _suits_info(cvar.value):
                start -= name + value + 2
                info[start] = info[start + name + 1] = _BACKSLASH
                for index in range(name):
                    info[start + 1 + index] = cvar.name[index]
                for index in range(value):
                    info[start + name + 2 + index] = cvar.value[index]
            else:
                left_out = True
    keep_text(server, info, info + start, room)
    return left_out


@kernel
def give_serverinfo(server: Server, address: int, room: int) -> None:
    """SV_GetServerinfo."""
    info = local(_Info).text
    if _write_info(server, CVAR_SERVERINFO, info, INFO_BYTES):
        server.new_rules |= _LEFT_OUT
    give_text(server, address, room, info)


@apart
def publish(server: Server) -> None:
    """As each frame begins, config strings 0 and 1 follow the serverinfo and systeminfo cvars."""
    busy = server.annex.busy
    for number, (flag, room) in enumerate(((CVAR_SERVERINFO, INFO_BYTES), (CVAR_SYSTEMINFO, CONFIG_BYTES))):
        if busy.modified_flags & flag:
            text = server.annex.config + number * CONFIG_BYTES
            _write_info(server, flag, text, room)
            mark(server, text, room)
    busy.modified_flags = 0
