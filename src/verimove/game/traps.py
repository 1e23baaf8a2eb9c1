"""A game module's system calls. Only files, errors, dropped clients and the console go on to Python."""

from enum import IntEnum

from verimove.compiled import apart, entry, inline, kernel
from verimove.game import clipping, cvars, linking, queries, sight
from verimove.game.access import (
    argument,
    at,
    claim,
    give_text,
    keep_text,
    length,
    mark,
    pointer,
    store,
    words_at,
)
from verimove.game.records import (
    CONFIG_BYTES,
    INFO_BYTES,
    LINE_BYTES,
    MAX_CLIENTS,
    MAX_CONFIG_STRINGS,
    MESSAGE_BYTES,
    MESSAGE_KINDS,
    MESSAGES,
    NewRule,
    Refusal,
    Server,
    refuse,
)
from verimove.layouts import Command, Entity
from verimove.lowlevel.pointers import call_address, copy, view
from verimove.lowlevel.structs import Ptr, UInt8
from verimove.qvm import COS, FIRST_BOT_CALL, LAST_BOT_CALL, MEMSET, SIN, STRNCPY, serve


class Trap(IntEnum):
    PRINT = 0
    ERROR = 1
    MILLISECONDS = 2
    CVAR_REGISTER = 3
    CVAR_UPDATE = 4
    CVAR_SET = 5
    CVAR_INTEGER = 6
    CVAR_STRING = 7
    ARGC = 8
    ARGV = 9
    OPEN = 10
    READ = 11
    WRITE = 12
    CLOSE = 13
    CONSOLE = 14
    LOCATE = 15
    DROP_CLIENT = 16
    SERVER_COMMAND = 17
    SET_CONFIG = 18
    GET_CONFIG = 19
    GET_USERINFO = 20
    SET_USERINFO = 21
    SERVERINFO = 22
    BRUSH_MODEL = 23
    TRACE = queries.TRACE
    POINT_CONTENTS = queries.POINT_CONTENTS
    IN_PVS = 26
    IN_PVS_PAST_DOORS = 27
    AREA_PORTAL = 28
    AREAS_CONNECTED = 29
    LINK = 30
    UNLINK = 31
    ENTITIES_IN_BOX = 32
    ENTITY_CONTACT = 33
    ALLOCATE_BOT = 34
    FREE_BOT = 35
    USERCMD = 36
    ENTITY_TOKEN = 37
    FILE_LIST = 38
    DEBUG_POLYGON = 39
    END_DEBUG_POLYGON = 40
    REAL_TIME = 41
    SNAP_VECTOR = queries.SNAP_VECTOR
    TRACE_CAPSULE = 43
    CAPSULE_CONTACT = 44
    SEEK = 45


_PRINTED, _COMMANDED, _CONSOLED = map(MESSAGE_KINDS.index, ("print", "command", "console"))
_LONGEST_COMMAND = 1022  # the server sends none that is longer
_READS_INFO = int(NewRule.INFO_CONFIG_STRING)
_READS_CLOCK = int(NewRule.CLOCK)
_REFUSAL = int(NewRule.REFUSAL)
_PYTHON_STEPS = 20_000
_EPOCH = (0, 0, 0, 1, 0, 70, 4, 0, 0)  # qtime_t: a Thursday
_COMMAND_BYTES = Command.dtype.itemsize


@inline
def _entity(server: Server, arguments: int, number: int) -> Entity:
    return view(Entity, pointer(server, arguments, number))


@inline
def _is_below(server: Server, number: int, limit: int, why: int) -> bool:
    if not 0 <= number < limit:
        refuse(server, why)
    return 0 <= number < limit


@inline
def _is_slot(server: Server, client: int) -> bool:
    if server.annex.busy.slots <= client < MAX_CLIENTS:
        server.new_rules |= _REFUSAL
    return _is_below(server, client, server.annex.busy.slots, Refusal.CLIENT)


@kernel
def _say(server: Server, kind: int, client: int, text: Ptr[UInt8]) -> None:
    message = server.messages[server.message_count % MESSAGES]
    message.time = server.annex.busy.time
    message.kind = kind
    message.client = client
    keep_text(server, message.text, text, MESSAGE_BYTES)
    server.message_count += 1


@entry("the game's messages")
def say(server: Server, kind: int, client: int, text: Ptr[UInt8]) -> None:
    """Keep a message of the host's own. `kind` is an index of MESSAGE_KINDS."""
    _say(server, kind, client, text)


@kernel
def _ask_python(server: Server, number: int, arguments: int) -> int:
    server.answered = False
    server.host.machine.steps -= _PYTHON_STEPS
    result = call_address(server.desk, server, number, arguments)
    if not server.answered and not server.host.machine.fault:
        refuse(server, Refusal.PYTHON)
    return result


@inline
def _texts(server: Server, number: int, arguments: int) -> int:
    annex = server.annex
    first = argument(server, arguments, 0)
    second = argument(server, arguments, 1)
    third = argument(server, arguments, 2)
    if number == Trap.CVAR_REGISTER:
        cvars.register(server, first, at(server, second), at(server, third), argument(server, arguments, 3))
    elif number == Trap.CVAR_SET:
        cvars.set_by_module(server, at(server, first), second)
    elif number == Trap.CVAR_INTEGER or number == Trap.CVAR_STRING:
        handle = cvars.find(server, at(server, first))
        if number == Trap.CVAR_INTEGER:
            return annex.cvars[handle].integer if handle >= 0 else 0
        give_text(server, second, third if handle >= 0 else 1, annex.cvars[max(handle, 0)].value)
    elif number == Trap.ARGV:
        word = annex.words
        there = 0 <= first < annex.word_count
        for _ in range(first if there else 0):
            word = word + (length(word, LINE_BYTES) + 1)
        server.host.machine.steps -= word - annex.words
        give_text(server, second, third if there else 1, word)
    elif number == Trap.SET_CONFIG or number == Trap.GET_CONFIG:
        if _is_below(server, first, MAX_CONFIG_STRINGS, Refusal.CONFIG_STRING):
            if number == Trap.SET_CONFIG:
                store(server, annex.config + first * CONFIG_BYTES, at(server, second), CONFIG_BYTES)
            else:
                server.new_rules |= _READS_INFO if first < 2 else 0
                give_text(server, second, third, annex.config + first * CONFIG_BYTES)
    elif number == Trap.SET_USERINFO or number == Trap.GET_USERINFO:
        if _is_slot(server, first):
            if number == Trap.SET_USERINFO:
                store(server, annex.userinfo + first * INFO_BYTES, at(server, second), INFO_BYTES)
            else:
                give_text(server, second, third, annex.userinfo + first * INFO_BYTES)
    elif number == Trap.SERVERINFO:
        cvars.give_serverinfo(server, first, second)
    else:
        token = server.level.tokens + annex.busy.next_token
        give_text(server, first, second, token)
        if annex.busy.next_token == server.level.token_bytes:
            return 0
        annex.busy.next_token += length(token, LINE_BYTES) + 1
        return 1
    return 0


@apart
def _rarer(server: Server, number: int, arguments: int) -> int:
    machine = server.host.machine
    busy = server.annex.busy
    first = argument(server, arguments, 0)
    if number == Trap.PRINT:
        _say(server, _PRINTED, -1, at(server, first))
    elif number == Trap.SERVER_COMMAND:
        text = pointer(server, arguments, 1)
        if -1 <= first < busy.slots and length(text, _LONGEST_COMMAND + 1) <= _LONGEST_COMMAND:
            _say(server, _COMMANDED, first, text)
    elif number == Trap.CONSOLE:
        _say(server, _CONSOLED, -1, pointer(server, arguments, 1))
        return _ask_python(server, number, arguments)
    elif number == Trap.ERROR or number == Trap.DROP_CLIENT:
        return _ask_python(server, number, arguments)
    elif number == Trap.ARGC:
        return server.annex.word_count
    elif (
        Trap.CVAR_REGISTER <= number <= Trap.ARGV
        or Trap.SET_CONFIG <= number <= Trap.SERVERINFO
        or number == Trap.ENTITY_TOKEN
    ):
        return _texts(server, number, arguments)
    elif Trap.OPEN <= number <= Trap.CLOSE or number == Trap.FILE_LIST or number == Trap.SEEK:
        return _ask_python(server, number, arguments)
    elif number == Trap.TRACE_CAPSULE:
        clipping.trace_capsule(server, arguments)
    elif number == Trap.LOCATE:
        server.moves += 1
        busy.entities_at, busy.entity_count = first, argument(server, arguments, 1)
        busy.entity_size, busy.states_at = argument(server, arguments, 2), argument(server, arguments, 3)
        busy.state_size = argument(server, arguments, 4)
    elif number == Trap.BRUSH_MODEL:
        linking.set_brush_model(server, _entity(server, arguments, 0), pointer(server, arguments, 1))
    elif number == Trap.IN_PVS or number == Trap.IN_PVS_PAST_DOORS:
        start = queries.vector(machine, arguments)
        end = queries.vector(machine, arguments + 4)
        return int(sight.visible(server, start, end, number == Trap.IN_PVS))
    elif number == Trap.AREA_PORTAL:
        sight.adjust_portal(server, _entity(server, arguments, 0), argument(server, arguments, 1) != 0)
    elif number == Trap.AREAS_CONNECTED:
        return int(sight.connected(server, first, argument(server, arguments, 1)))
    elif number == Trap.REAL_TIME:
        for index in range(len(_EPOCH) if first and claim(server, first, 4 * len(_EPOCH)) else 0):
            words_at(server, first)[index] = _EPOCH[index]
    elif number == Trap.MILLISECONDS:
        server.new_rules |= _READS_CLOCK if busy.time else 0
        return busy.time
    elif number == Trap.ALLOCATE_BOT:
        return -1
    elif not (
        number == Trap.FREE_BOT
        or Trap.DEBUG_POLYGON <= number <= Trap.END_DEBUG_POLYGON
        or FIRST_BOT_CALL <= number <= LAST_BOT_CALL
    ):
        return serve(machine, number, arguments)  # which knows it no better
    return 0


@apart
def _library(server: Server, number: int, arguments: int) -> int:
    target = argument(server, arguments, 0)
    size = argument(server, arguments, 2)
    result = serve(server.host.machine, number, arguments)
    if number <= STRNCPY and not server.host.machine.fault:
        mark(server, at(server, target), size)
    return result


@inline
def _usual(server: Server, number: int, arguments: int) -> int:
    if number == Trap.LINK:
        linking.link(server, _entity(server, arguments, 0))
    elif number == Trap.UNLINK:
        linking.unlink(server, _entity(server, arguments, 0))
    elif number == Trap.ENTITIES_IN_BOX:
        return clipping.list_entities(server, arguments)
    elif number == Trap.ENTITY_CONTACT or number == Trap.CAPSULE_CONTACT:
        machine = server.host.machine
        one = _entity(server, arguments, 2)
        mins = queries.vector(machine, arguments)
        maxs = queries.vector(machine, arguments + 4)
        return int(clipping.contact(server, mins, maxs, one, number == Trap.CAPSULE_CONTACT))
    elif number == Trap.SNAP_VECTOR:
        mark(server, pointer(server, arguments, 0), queries.VECTOR_BYTES)
        queries.snap_vector(server.host.machine, arguments)
    elif number == Trap.CVAR_UPDATE:
        cvars.update(server, argument(server, arguments, 0))
    elif number == Trap.USERCMD:
        client = argument(server, arguments, 0)
        target = argument(server, arguments, 1)
        if _is_slot(server, client) and claim(server, target, _COMMAND_BYTES):
            copy(view(Command, at(server, target)), server.annex.busy.commands[client])
    else:
        return _rarer(server, number, arguments)
    return 0


@entry("the game's system calls")
def system_call(server: Server, number: int, arguments: int) -> int:
    server.traps += number < MEMSET
    if number == Trap.TRACE:
        clipping.trace(server, arguments)
        return 0
    if number == Trap.POINT_CONTENTS:
        return clipping.contents(server, arguments)
    if SIN <= number <= COS:
        return queries.turn(server.host, number, arguments)
    if MEMSET <= number < FIRST_BOT_CALL:
        return _library(server, number, arguments)
    return _usual(server, number, arguments)
