"""The server's console commands: those of `cmd.c`, `cvar.c` and `sv_ccmds.c`, a function for each file.

To add one, give it a `case` there, take its name out of UNSUPPORTED, and list it in `docs/console.md`. It
must change the game only through the `Server`'s calls, since a recording holds those and not the console's
lines.
"""

import re
from typing import TYPE_CHECKING

from verimove.errors import BadInput
from verimove.game import constants
from verimove.game.constants import CVAR_ARCHIVE, CVAR_SERVERINFO, CVAR_USERINFO
from verimove.game.cvars import CvarInfo
from verimove.game.file_system import normalised
from verimove.game.server import LAST_TIME, Server
from verimove.game.text import atoi, info_value, is_cvar_name, without_colours

if TYPE_CHECKING:
    from verimove.game.console import Console

# ioquake3 would not pass these to the module, and the host does not serve them, so each is an error.
UNSUPPORTED = frozenset(
    """
    banaddr banclient bandel banuser changevectors cmdlist cvar_modified cvar_restart cvarlist dir dumpuser
    exceptaddr exceptdel fdir flushbans game_restart killserver listbans meminfo net_restart path quit
    rehashbans sectorlist serverinfo setenv spdevmap spmap status sv_killserver systeminfo touchfile unset
    vminfo vmprofile which writeconfig
    """.split()  # noqa: SIM905
)
# These cvars of sv_init.c change nothing here, so they are made only when a line names them.
_NETWORK_CVARS = frozenset(
    """
    rconpassword sv_allowdownload sv_banfile sv_dlrate sv_dlurl sv_floodprotect sv_keywords sv_lanforcerate
    sv_master1 sv_master2 sv_master3 sv_master4 sv_master5 sv_maxping sv_maxrate sv_minping sv_minrate
    sv_padpackets sv_privateclients sv_privatepassword sv_reconnectlimit sv_showloss sv_strictauth sv_timeout
    sv_voip sv_zombietime
    """.split()  # noqa: SIM905
)
_FLAG_OF_SET = {"set": 0, "seta": CVAR_ARCHIVE, "sets": CVAR_SERVERINFO, "setu": CVAR_USERINFO}
_GT_SINGLE_PLAYER = 2
_DEFAULT_RESTART_SECONDS = 5


def execute(console: "Console", name: str, words: list[str]) -> bool:
    """Run a line that starts with a command of the server's or with a cvar. Returns whether it did."""
    command = name.lower()
    if any(run(console, command, words) for run in (_script_command, _cvar_command, _server_command)):
        return True
    if command not in _NETWORK_CVARS and not console.cvars.find(name):
        return False
    if words:  # Cvar_Command
        _set(console, name, " ".join(words))
    else:
        _print_cvar(console, name)
    return True


def _script_command(console: "Console", name: str, words: list[str]) -> bool:
    """The commands of cmd.c."""
    match name, words:
        case "wait", _:
            frames = atoi(words[0]) if len(words) == 1 else 1
            console.buffer = console.buffer._replace(wait=frames if frames >= 0 else 1)
        case "exec" | "execq", [file]:
            _exec(console, file, quietly=name == "execq")
        case "vstr", [key]:
            console.insert(f"{console.cvars.string(key)}\n")
        case "exec" | "execq" | "vstr", _:
            console.decline(f"{name} takes one name.")
        case "echo", _:
            console.print(" ".join(words))
        case _:
            return False
    return True


def _exec(console: "Console", file: str, *, quietly: bool) -> None:
    """Cmd_Exec_f."""
    if not re.search(r"\.[^/]*$", file):
        file += ".cfg"
    data = console.server.instance.file_system.contents(normalised(file) or "")
    if data is None:
        console.decline(f"couldn't exec {file}")
        return
    if not quietly:
        console.print(f"execing {file}")
    console.insert_script(data)


def _cvar_command(console: "Console", name: str, words: list[str]) -> bool:
    """The commands of cvar.c."""
    match name, words:
        case "print" | "set" | "seta" | "sets" | "setu", [key]:
            _print_cvar(console, key)
        case "set" | "seta" | "sets" | "setu", [key, *values]:
            _set(console, key, " ".join(values), _FLAG_OF_SET[name])
        case "reset", [key]:
            if cvar := console.cvars.find(key):
                _set(console, key, cvar.reset)
        case "toggle", [key]:
            _set(console, key, "0" if console.cvars.number(key.lower()) else "1")
        case "toggle", [key, *values] if len(values) > 1:
            now = console.cvars.string(key)
            _set(console, key, values[values.index(now) + 1] if now in values[:-1] else values[0])
        case "print" | "set" | "seta" | "sets" | "setu" | "reset" | "toggle", _:
            console.decline(f"{name} has the wrong number of arguments.")
        case _:
            return False
    return True


def _print_cvar(console: "Console", name: str) -> None:
    """Cvar_Print."""
    cvar = console.cvars.find(name)
    if cvar is None:
        console.print(f"There is no cvar {name}.")
    else:
        latched = "" if cvar.latched is None else f' latched:"{cvar.latched}"'
        console.print(f'"{cvar.name}" is:"{cvar.value}" default:"{cvar.reset}"{latched}')


def _set(console: "Console", name: str, value: str, flags: int = 0) -> None:
    """Cvar_Set2 when it is not forced. The cvar gains the flags even if it keeps its value."""
    server = console.server
    cvar = server.cvars.find(name)
    if not is_cvar_name(name):
        console.decline(f"{name!r} cannot be the name of a cvar.")
    elif cvar is None:
        server.set_cvar(name, value, flags | constants.CVAR_USER_CREATED)
    elif value == cvar.value:  # which also takes back a latched value
        server.set_cvar(name, value, flags)
    elif value == cvar.latched and not flags & ~cvar.flags:
        return
    elif protection := _protection_of(console, cvar):
        if flags & ~cvar.flags:
            unchanged = cvar.value if cvar.latched is None else cvar.latched
            server.set_cvar(name, unchanged, flags, latch=cvar.latched is not None)
        console.decline(f"{name} is {protection}.")
    elif cvar.flags & constants.CVAR_LATCH:
        console.print(f"{name} will be changed upon restarting.")
        server.set_cvar(name, value, flags, latch=True)
    else:
        server.set_cvar(name, value, flags)


def _protection_of(console: "Console", cvar: CvarInfo) -> str | None:
    if cvar.flags & constants.CVAR_ROM:
        return "read only"
    if cvar.flags & constants.CVAR_INIT:
        return "write protected"
    if cvar.flags & constants.CVAR_CHEAT and not console.cvars.integer("sv_cheats"):
        return "cheat protected"
    if cvar.flags & constants.CVAR_KEPT and console.is_module_starting:
        return "kept as the user gave it"
    return None


def _server_command(console: "Console", name: str, words: list[str]) -> bool:
    """The commands of sv_ccmds.c. Only a dedicated server has those that chat."""
    server = console.server
    dedicated = server.cvars.integer("dedicated")
    match name, words:
        case "map_restart" | "map" | "devmap", _ if console.is_inside_call:  # it would unload the caller
            console.insert(" ".join([name, *(f'"{word}"' for word in words)]))
        case "map_restart", _:
            _map_restart(console, atoi(words[0]) if words else _DEFAULT_RESTART_SECONDS)
        case "map" | "devmap", [map_name, *_] if map_name:
            _map(console, name, map_name)
        case "kick", [player]:
            found = _client_numbered(server, player) or _client_named(server, player)
            group = {"all": server.clients, "allbots": []}.get(player.lower())
            _kick(console, found or group, player)
        case "kicknum" | "clientkick", [number]:
            _kick(console, _client_numbered(server, number) or None, number)
        case "kickall", _:
            _kick(console, server.clients, "all")
        case "kickbots" | "heartbeat", _:
            pass
        case "say", [_, *_] if dedicated:
            _chat(console, [constants.ALL_CLIENTS], "console", words)
        case "tell", [number, _, *_] if dedicated:
            _chat(console, _client_numbered(server, number), "console_tell", words[1:])
        case "sayto", [player, _, *_] if dedicated:
            _chat(console, _client_named(server, player), "console_sayto", words[1:])
        case "map" | "devmap" | "kick" | "kicknum" | "clientkick", _:
            console.decline(f"{name} takes one name or number.")
        case "say" | "tell" | "sayto", _ if dedicated:
            console.decline(f"{name} has nothing to say.")
        case _:
            return False
    return True


def _client_numbered(server: Server, word: str) -> list[int]:
    """SV_GetPlayerByNum: a list of that client, or an empty one."""
    is_number = re.fullmatch(r"[0-9]*", word)
    return [atoi(word)] if is_number and server.is_connected(atoi(word)) else []


def _client_named(server: Server, word: str) -> list[int]:
    """SV_GetPlayerByHandle: a list of the first client with that name, colours or not; or an empty one."""
    for client in server.clients:
        name = server.name_of(client).lower()
        if word.lower() in (name, without_colours(name)):
            return [client]
    return []


def _kick(console: "Console", clients: list[int] | None, word: str) -> None:
    """SV_Kick_f. `clients` is None if `word` names nobody."""
    server = console.server
    if clients is None:
        console.decline(f"Player {word} is not on the server.")
        return
    for client in clients:
        if info_value(server.userinfo(client), "ip") == "localhost":
            console.decline("Cannot kick host player: its ip is localhost.")
        elif server.is_connected(client):
            server.drop_client(client, "was kicked")


def _chat(console: "Console", clients: list[int], speaker: str, words: list[str]) -> None:
    """SV_ConSay_f, and its kin for one client."""
    if not clients:
        console.decline("That player is not on the server.")
    text = f"{speaker}: {' '.join(words)}"
    for client in clients:
        console.print(text)
        console.server.instance.log("command", f'chat "{text}"', client)


def _map_restart(console: "Console", seconds: int) -> None:
    """SV_MapRestart_f, which ignores a second request in one frame or during a countdown."""
    server = console.server
    if console.has_restarted or server.clock.restart_at is not None:
        console.decline("The map has just restarted, or is about to.")
    elif seconds and not server.cvars.number("g_dowarmup"):
        time = min(max(server.clock.frame_time + 1000 * seconds, 0), LAST_TIME)
        server.clock = server.clock._replace(restart_at=time)
        server.call(constants.HOST_SET_CONFIG_STRING, constants.CS_WARMUP, text=str(time))
    else:
        console.restart_module()


def _map(console: "Console", command: str, map_name: str) -> None:
    """SV_Map_f, for the game's own map alone."""
    server = console.server
    own_name = server.instance.world.name
    if map_name.lower() not in (own_name.lower(), server.cvars.string("mapname").lower()):
        raise BadInput(
            f"the host cannot serve '{command} {map_name}', since a game stays on its map, "
            f"{own_name}. Start another game"
        )
    gametype = server.cvars.find("g_gametype")
    if gametype and atoi(gametype.latched or gametype.value) == _GT_SINGLE_PLAYER:
        server.set_cvar("g_gametype", "0")
    console.restart_module(load_map=True)
    server.set_cvar_unless_kept("sv_cheats", "1" if command == "devmap" else "0")
