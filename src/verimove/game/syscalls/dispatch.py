"""The dispatch of a game module's system calls (SV_GameSystemCalls), and the calls that are short.

The dispatch has three tiers, so that the commonest calls do not pay for the registers that the others need:
`system_call`, `_frequent_call` and `_rare_call`. A new call belongs in the last. Those for files, errors,
dropped clients and the console go on from there to Python, in `handler.py`.

Not every call gets here. Compiled code answers most cvar updates, sines and cosines itself (`shortcuts.py`).
"""

from verimove.compiled import apart, entry, inline, kernel
from verimove.game import constants
from verimove.game.constants import CONFIG_BYTES, INFO_BYTES, WORD_BYTES, NewRule, Refusal, Trap
from verimove.game.state import ServerContext
from verimove.game.syscalls import collision, cvar_store, entities, queries, visibility, vm_memory
from verimove.game.syscalls.vm_memory import argument, at, begin_write, mark_dirty, refuse, return_string
from verimove.layouts import Command, Entity
from verimove.lowlevel.pointers import call_address, copy, view
from verimove.lowlevel.structs import Ptr, UInt8, Vec
from verimove.qvm import COS, FIRST_BOT_CALL, MEMSET, SIN, STRNCPY, serve

_PRINT, _COMMAND, _CONSOLE = map(constants.MESSAGE_KINDS.index, ("print", "command", "console"))
_LONGEST_SERVER_COMMAND = 1022  # SV_SendServerCommand drops a longer one
_PYTHON_STEPS = 20_000
_EPOCH = (0, 0, 0, 1, 0, 70, 4, 0, 0)  # Thursday 1 January 1970, as a qtime_t
_COMMAND_BYTES = Command.dtype.itemsize
_NO_FREE_SLOT = -1
_FILE_CALLS = Trap.G_FS_FOPEN_FILE, Trap.G_FS_READ, Trap.G_FS_WRITE, Trap.G_FS_FCLOSE_FILE, Trap.G_FS_SEEK
_SERVED_IN_PYTHON = (*_FILE_CALLS, Trap.G_FS_GETFILELIST, Trap.G_ERROR, Trap.G_DROP_CLIENT)
_LAST_BOT_CALL = 581
_IGNORED = Trap.G_BOT_FREE_CLIENT, Trap.G_DEBUG_POLYGON_CREATE, Trap.G_DEBUG_POLYGON_DELETE


@entry("the game's system calls")
def system_call(server: ServerContext, number: int, arguments: int) -> int:
    """What the module's machine calls for a system call. Those from MEMSET on are the C library's.

    `arguments` is the address of the first argument. The result is what the module receives.
    """
    server.trap_count += 1 if number < MEMSET else 0
    if number == Trap.G_TRACE:
        collision.trace(server, arguments)
        return 0
    if number == Trap.G_POINT_CONTENTS:
        return collision.point_contents(server, arguments)
    if SIN <= number <= COS:
        return queries.sin_or_cos(server.host, number, arguments)
    if MEMSET <= number < FIRST_BOT_CALL:
        return _library_call(server, number, arguments)
    return _frequent_call(server, number, arguments)


@inline
def _frequent_call(server: ServerContext, number: int, arguments: int) -> int:
    if number == Trap.G_LINKENTITY:
        entities.link(server, _entity_argument(server, arguments, 0))
    elif number == Trap.G_UNLINKENTITY:
        entities.unlink(server, _entity_argument(server, arguments, 0))
    elif number == Trap.G_ENTITIES_IN_BOX:
        return collision.entities_in_box(server, arguments)
    elif number == Trap.G_ENTITY_CONTACT or number == Trap.G_ENTITY_CONTACTCAPSULE:
        mins = _vector_argument(server, arguments, 0)
        maxs = _vector_argument(server, arguments, 1)
        entity = _entity_argument(server, arguments, 2)
        return int(collision.entity_contact(server, mins, maxs, entity, number != Trap.G_ENTITY_CONTACT))
    elif number == Trap.G_SNAPVECTOR:
        mark_dirty(server, vm_memory.pointer_argument(server, arguments, 0), queries.VECTOR_BYTES)
        queries.snap_vector(server.host, arguments)
    elif number == Trap.G_CVAR_UPDATE:
        cvar_store.update(server, argument(server, arguments, 0))
    elif number == Trap.G_GET_USERCMD:
        _get_usercmd(server, argument(server, arguments, 0), argument(server, arguments, 1))
    else:
        return _rare_call(server, number, arguments)
    return 0


@apart
def _rare_call(server: ServerContext, number: int, arguments: int) -> int:
    state = server.state
    first = argument(server, arguments, 0)
    second = argument(server, arguments, 1)
    third = argument(server, arguments, 2)
    if number == Trap.G_PRINT:
        _log(server, _PRINT, constants.ALL_CLIENTS, at(server, first))
    elif number == Trap.G_MILLISECONDS:
        if state.hot.time:
            server.new_rules |= NewRule.CLOCK.value
        return state.hot.time
    elif number == Trap.G_CVAR_REGISTER:
        flags = argument(server, arguments, 3)
        cvar_store.register(server, first, at(server, second), at(server, third), flags)
    elif number == Trap.G_CVAR_SET:
        cvar_store.set_by_module(server, at(server, first), second)
    elif number == Trap.G_CVAR_VARIABLE_INTEGER_VALUE:
        return cvar_store.integer_value(server, at(server, first))
    elif number == Trap.G_CVAR_VARIABLE_STRING_BUFFER:
        cvar_store.get_string(server, at(server, first), second, third)
    elif number == Trap.G_ARGC:
        return state.argc
    elif number == Trap.G_ARGV:
        _get_argv(server, first, second, third)
    elif number == Trap.G_SEND_CONSOLE_COMMAND:
        _log(server, _CONSOLE, constants.ALL_CLIENTS, at(server, second))
        return _call_python(server, number, arguments)
    elif number == Trap.G_LOCATE_GAME_DATA:
        _locate_game_data(server, arguments)
    elif number == Trap.G_SEND_SERVER_COMMAND:
        _send_server_command(server, first, at(server, second))
    elif number == Trap.G_SET_CONFIGSTRING:
        if _check_range(server, first, constants.MAX_CONFIG_STRINGS, Refusal.CONFIG_STRING):
            set_config_string(server, first, at(server, second))
    elif number == Trap.G_GET_CONFIGSTRING:
        if _check_range(server, first, constants.MAX_CONFIG_STRINGS, Refusal.CONFIG_STRING):
            if first <= constants.CS_SYSTEMINFO:
                server.new_rules |= NewRule.INFO_CONFIG_STRING.value
            return_string(server, second, third, state.config_strings + first * CONFIG_BYTES)
    elif number == Trap.G_GET_USERINFO:
        if _check_client(server, first):
            return_string(server, second, third, state.userinfo + first * INFO_BYTES)
    elif number == Trap.G_SET_USERINFO:
        if _check_client(server, first):
            set_userinfo(server, first, at(server, second))
    elif number == Trap.G_GET_SERVERINFO:
        cvar_store.get_serverinfo(server, first, second)
    elif number == Trap.G_SET_BRUSH_MODEL:
        entities.set_brush_model(server, _entity_argument(server, arguments, 0), at(server, second))
    elif number == Trap.G_IN_PVS or number == Trap.G_IN_PVS_IGNORE_PORTALS:
        start = _vector_argument(server, arguments, 0)
        end = _vector_argument(server, arguments, 1)
        return int(visibility.in_pvs(server, start, end, number == Trap.G_IN_PVS))
    elif number == Trap.G_ADJUST_AREA_PORTAL_STATE:
        visibility.adjust_area_portal(server, _entity_argument(server, arguments, 0), second != 0)
    elif number == Trap.G_AREAS_CONNECTED:
        return int(visibility.areas_connected(server, first, second))
    elif number == Trap.G_BOT_ALLOCATE_CLIENT:
        return _NO_FREE_SLOT
    elif number == Trap.G_GET_ENTITY_TOKEN:
        return _get_entity_token(server, first, second)
    elif number == Trap.G_REAL_TIME:
        _get_real_time(server, first)
    elif number == Trap.G_TRACECAPSULE:
        collision.trace_capsule(server, arguments)
    elif number in _SERVED_IN_PYTHON:
        return _call_python(server, number, arguments)
    elif not (number in _IGNORED or FIRST_BOT_CALL <= number <= _LAST_BOT_CALL):  # there are no bots
        return serve(server.host.machine, number, arguments)  # it reports the unknown call as a fault
    return 0


@kernel
def _call_python(server: ServerContext, number: int, arguments: int) -> int:
    server.handler_finished = False
    server.host.machine.steps -= _PYTHON_STEPS
    result = call_address(server.python_handler, server, number, arguments)
    if not server.handler_finished and not server.host.machine.fault:
        refuse(server, Refusal.PYTHON)
    return result


@apart
def _library_call(server: ServerContext, number: int, arguments: int) -> int:
    """`qvm` serves the C library. What memset, memcpy and strncpy write is marked here."""
    target = argument(server, arguments, 0)
    size = argument(server, arguments, 2)
    result = serve(server.host.machine, number, arguments)
    if number <= STRNCPY and not server.host.machine.fault:
        mark_dirty(server, at(server, target), size)
    return result


@inline
def _entity_argument(server: ServerContext, arguments: int, index: int) -> Entity:
    return view(Entity, vm_memory.pointer_argument(server, arguments, index))


@inline
def _vector_argument(server: ServerContext, arguments: int, index: int) -> Vec:
    return queries.vector(server.host.machine, arguments + WORD_BYTES * index)


@inline
def _check_range(server: ServerContext, number: int, limit: int, refusal: int) -> bool:
    if 0 <= number < limit:
        return True
    refuse(server, refusal)
    return False


@inline
def _check_client(server: ServerContext, client: int) -> bool:
    if server.state.hot.slots <= client < constants.MAX_CLIENTS:
        server.new_rules |= NewRule.REFUSAL.value
    return _check_range(server, client, server.state.hot.slots, Refusal.CLIENT)


@kernel
def _log(server: ServerContext, kind: int, client: int, text: Ptr[UInt8]) -> None:
    message = server.messages[server.message_count % constants.MAX_MESSAGES]
    message.time = server.state.hot.time
    message.kind = kind
    message.client = client
    vm_memory.copy_string(server, message.text, text, constants.MESSAGE_BYTES)
    server.message_count += 1


@entry("the game's messages")
def log_message(server: ServerContext, kind: int, client: int, text: Ptr[UInt8]) -> None:
    """Add a message of the host's own. `kind` is an index of MESSAGE_KINDS."""
    _log(server, kind, client, text)


@inline
def set_config_string(server: ServerContext, index: int, text: Ptr[UInt8]) -> None:
    """SV_SetConfigstring, for an index that has been checked."""
    vm_memory.store_string(server, server.state.config_strings + index * CONFIG_BYTES, text, CONFIG_BYTES)


@inline
def set_userinfo(server: ServerContext, client: int, text: Ptr[UInt8]) -> None:
    """SV_SetUserinfo, for a client that has been checked."""
    vm_memory.store_string(server, server.state.userinfo + client * INFO_BYTES, text, INFO_BYTES)


@inline
def _get_usercmd(server: ServerContext, client: int, address: int) -> None:
    """SV_GetUsercmd."""
    if _check_client(server, client) and begin_write(server, address, _COMMAND_BYTES):
        copy(view(Command, at(server, address)), server.state.hot.commands[client])


@inline
def _get_argv(server: ServerContext, index: int, address: int, room: int) -> None:
    """Cmd_ArgvBuffer. A word that is not there gives an empty string."""
    word = server.state.argv
    exists = 0 <= index < server.state.argc
    for _ in range(index if exists else 0):
        word = word + (vm_memory.strnlen(word, constants.LINE_BYTES) + 1)
    server.host.machine.steps -= word - server.state.argv
    return_string(server, address, room if exists else 1, word)


@inline
def _locate_game_data(server: ServerContext, arguments: int) -> None:
    """SV_LocateGameData: the module says where its entities and its players' states are."""
    hot = server.state.hot
    hot.entities_at = argument(server, arguments, 0)
    hot.entity_count = argument(server, arguments, 1)
    hot.entity_size = argument(server, arguments, 2)
    hot.states_at = argument(server, arguments, 3)
    hot.state_size = argument(server, arguments, 4)
    server.sector_version += 1  # the entity query caches hold addresses


@inline
def _send_server_command(server: ServerContext, client: int, text: Ptr[UInt8]) -> None:
    """SV_GameSendServerCommand. There is no network, so the command becomes a message."""
    fits = vm_memory.strnlen(text, _LONGEST_SERVER_COMMAND + 1) <= _LONGEST_SERVER_COMMAND
    if fits and constants.ALL_CLIENTS <= client < server.state.hot.slots:
        _log(server, _COMMAND, client, text)


@inline
def _get_entity_token(server: ServerContext, address: int, room: int) -> int:
    """Return the next token of the map's entity text. The result is 0 once there are no more."""
    hot = server.state.hot
    token = server.level.tokens + hot.next_token
    return_string(server, address, room, token)
    if hot.next_token == server.level.token_bytes:
        return 0
    hot.next_token += vm_memory.strnlen(token, constants.LINE_BYTES) + 1
    return 1


@inline
def _get_real_time(server: ServerContext, address: int) -> None:
    """Com_RealTime. The date is fixed, so that a game depends only on its inputs."""
    if address and begin_write(server, address, WORD_BYTES * len(_EPOCH)):
        for index in range(len(_EPOCH)):
            vm_memory.words_at(server, address)[index] = _EPOCH[index]
