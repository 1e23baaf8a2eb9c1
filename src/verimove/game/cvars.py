"""Console variables. Names ignore case; setting one ignores its flags."""

from typing import Annotated

from verimove.compiled import apart, inline, kernel
from verimove.game.access import at, claim, give_text, keep_text, length, mark
from verimove.game.records import MAX_CVARS, NAME_BYTES, VALUE_BYTES, Cvar, Refusal, Server, refuse
from verimove.lowlevel.pointers import local, view
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32

SERVERINFO = 4
_COPY_BYTES, _INFO_BYTES = 256, 1024
_COPY_SIZE = 16 + _COPY_BYTES
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _A, _E, _BACKSLASH = b" +-.0Ae\\"


class _Copy(Struct):
    """vmCvar_t."""

    handle: int
    changes: int
    number: float
    integer: int


class _Info(Struct):
    text: Annotated[Ptr[UInt8], Inline(_INFO_BYTES)]


@inline
def _lower(byte: int) -> int:
    return byte | 32 if 0 <= byte - _A < 26 else byte


@kernel
def _place(server: Server, name: Ptr[UInt8]) -> int:
    """Where in the hash table a name is, or would go."""
    annex, size, place = server.annex, length(name, NAME_BYTES - 1), 0
    for index in range(size):
        place = place * 31 + _lower(name[index])
    while True:
        place = place + 1 & 2 * MAX_CVARS - 1
        server.host.machine.steps -= size + 1
        if not annex.cvar_index[place]:
            return place
        known, index = annex.cvars[annex.cvar_index[place] - 1].name, 0
        while index < size and _lower(known[index]) == _lower(name[index]):
            index += 1
        if index == size and not known[size]:
            return place


@inline
def find(server: Server, name: Ptr[UInt8]) -> int:
    """The handle, or -1."""
    return server.annex.cvar_index[_place(server, name)] - 1


@inline
def _sign(text: Ptr[UInt8]) -> tuple[int, Ptr[UInt8]]:
    return -1 if text[0] == _MINUS else 1, text + (text[0] == _MINUS or text[0] == _PLUS)


@inline
def _digits(text: Ptr[UInt8], value: float) -> tuple[float, Ptr[UInt8]]:
    while 0 <= text[0] - _ZERO < 10:
        value, text = value * 10.0 + (text[0] - _ZERO), text + 1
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
    value, power = whole, 0.0
    if end[0] == _POINT:
        value, last = _digits(end + 1, whole)
        power, end = 1.0 - (last - end), last
    if _lower(end[0]) == _E:
        way, exponent = _sign(end + 1)
        power += way * _digits(exponent, 0.0)[0]
    scale = 10.0 ** min(abs(power), 300.0)
    cvar.number = f32(sign * (value * scale if power > 0.0 else value / scale) if end - start else 0.0)


@kernel
def put(server: Server, name: Ptr[UInt8], value: Ptr[UInt8], flags: int, replace: bool) -> int:
    """Make a cvar, or add flags to it and perhaps replace its value. Returns its handle, or else -1."""
    annex, place, size = server.annex, _place(server, name), length(value, VALUE_BYTES)
    handle = annex.cvar_index[place] - 1
    if size == VALUE_BYTES or (handle < 0 and annex.busy.cvar_count == MAX_CVARS):
        refuse(server, Refusal.TOO_LONG if size == VALUE_BYTES else Refusal.CVARS)
        return -1
    if handle < 0:
        handle, replace = annex.busy.cvar_count, True
        annex.cvar_index[place] = annex.busy.cvar_count = handle + 1
        mark(server, annex.cvar_index + place, 2)
        keep_text(server, annex.cvars[handle].name, name, NAME_BYTES)
    cvar, same = annex.cvars[handle], 0
    while same <= size and cvar.value[same] == value[same]:
        same += 1
    server.host.machine.steps -= size
    if replace and (same <= size or not annex.changes[handle]):
        keep_text(server, cvar.value, value, VALUE_BYTES)
        _read_numbers(cvar)
        annex.changes[handle] += 1
        mark(server, annex.changes + handle, 4)
    cvar.flags |= flags
    mark(server, cvar, 12 + NAME_BYTES + size + 1)
    return handle


@apart
def _refresh(server: Server, address: int, handle: int) -> None:
    copy, cvar = view(_Copy, at(server, address)), server.annex.cvars[handle]
    if claim(server, address, _COPY_SIZE):
        copy.handle, copy.changes = handle, server.annex.changes[handle]
        copy.number, copy.integer = cvar.number, cvar.integer
        give_text(server, address + _COPY_SIZE - _COPY_BYTES, _COPY_BYTES, cvar.value)


@inline
def register(server: Server, address: int, name: Ptr[UInt8], value: Ptr[UInt8], flags: int) -> None:
    handle = put(server, name, value, flags, False)
    if address and handle >= 0:
        _refresh(server, address, handle)
        if server.registered_count < MAX_CVARS:
            pair = server.registered + 2 * server.registered_count
            pair[0], pair[1], server.registered_count = handle, address, server.registered_count + 1


@inline
def update(server: Server, address: int) -> None:
    copy = view(_Copy, at(server, address))
    if 0 <= copy.handle < server.annex.busy.cvar_count and copy.changes != server.annex.changes[copy.handle]:
        _refresh(server, address, copy.handle)


@kernel
def give_serverinfo(server: Server, address: int, room: int) -> None:
    """As the engine leaves out a cvar that is empty or does not fit."""
    info, size = local(_Info).text, 0
    info[0] = 0
    server.host.machine.steps -= 20 * server.annex.busy.cvar_count
    for handle in range(server.annex.busy.cvar_count):
        cvar = server.annex.cvars[handle]
        if cvar.flags & SERVERINFO and cvar.value[0]:
            name, value = length(cvar.name, NAME_BYTES), length(cvar.value, VALUE_BYTES)
            server.host.machine.steps -= name + value
            if size + name + value + 2 < _INFO_BYTES:
                keep_text(server, info + (size + 1), cvar.name, name + 1)
                keep_text(server, info + (size + name + 2), cvar.value, value + 1)
                info[size] = info[size + name + 1] = _BACKSLASH
                size += name + value + 2
    give_text(server, address, room, info)
