"""Console variables as Python sees them: those that a game starts with, and a reader of its table.

The table itself is in the server state, and `syscalls/cvar_store.py` keeps it. Python changes a cvar only
through `Server.set_cvar`, so that the change enters the game's history.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.game import constants
from verimove.game.syscalls import cvar_store
from verimove.game.text import as_value, atoi, from_c_string, is_cvar_name, to_c_string

INT32_RANGE = -(1 << 31), (1 << 31) - 1
DEFAULT_NEXTMAP = "map_restart 0"  # as loading a map sets it
# Values and flags, as a dedicated server has them before it starts a module.
SERVER_CVARS: dict[str, tuple[str, int]] = {
    "sv_cheats": ("1", constants.CVAR_SYSTEMINFO | constants.CVAR_ROM),
    "dedicated": ("1", constants.CVAR_INIT),
    "sv_maxclients": ("8", constants.CVAR_SERVERINFO | constants.CVAR_LATCH),
    "mapname": ("", constants.CVAR_SERVERINFO | constants.CVAR_ROM),
    "sv_fps": ("20", constants.CVAR_TEMP),
    "bot_enable": ("0", constants.CVAR_LATCH),
    "dmflags": ("0", constants.CVAR_SERVERINFO),
    "fraglimit": ("20", constants.CVAR_SERVERINFO),
    "timelimit": ("0", constants.CVAR_SERVERINFO),
    "g_gametype": ("0", constants.CVAR_SERVERINFO | constants.CVAR_LATCH),
    "nextmap": (DEFAULT_NEXTMAP, constants.CVAR_TEMP),
    "timescale": ("1", constants.CVAR_SYSTEMINFO | constants.CVAR_CHEAT),
    "sv_hostname": ("noname", constants.CVAR_SERVERINFO | constants.CVAR_ARCHIVE),
    "sv_pure": ("1", constants.CVAR_SYSTEMINFO),
    "sv_running": ("1", constants.CVAR_ROM),
}


def initial_cvars(
    map_name: str, given: Mapping[str, object], given_flags: Mapping[str, int], with_defaults: bool
) -> dict[str, tuple[str, int]]:
    """The values and flags with which a game starts.

    They are exactly those given; or `with_defaults`, SERVER_CVARS with those given on top and marked as kept.
    """
    cvars = SERVER_CVARS | {"mapname": (map_name, SERVER_CVARS["mapname"][1])} if with_defaults else {}
    for name, value in given.items():
        if not is_cvar_name(name):
            raise BadInput(f"{name!r} cannot be the name of a cvar")
        spelling = next((each for each in cvars if each.lower() == name.lower()), name)
        _, default_flags = cvars.get(spelling, ("", 0))
        flags = integer(given_flags.get(name, default_flags), f"the flags of {name}", *INT32_RANGE)
        cvars[spelling] = as_value(value), (flags | constants.CVAR_KEPT if with_defaults else flags)
    if with_defaults:
        value, flags = cvars["sv_maxclients"]
        if (slots := bound_max_clients(atoi(value))) != atoi(value):
            cvars["sv_maxclients"] = str(slots), flags
    return cvars


def bound_max_clients(slots: int, least: int = 1) -> int:
    """SV_BoundMaxClients: a module's arrays have a fixed number of rows."""
    return min(max(slots, least), constants.MAX_CLIENTS)


class CvarInfo(NamedTuple):
    """A copy of all that the server knows of a cvar. `latched` is None unless a value waits."""

    name: str
    value: str
    flags: int
    reset: str
    latched: str | None


class CvarTable:
    """A read-only view of a game's cvars, given the array of its `ServerContext` and its `ServerState`."""

    def __init__(self, context: Array, state: Any) -> None:
        self._context = context
        self._state = state
        self._integers = state["cvars"]["integer"]
        self._numbers = state["cvars"]["number"]
        self._handles: dict[str, int] = {}

    def forget_handles(self) -> None:
        """A cvar keeps its handle until the game is restored, and then this must be called."""
        self._handles.clear()

    def _handle(self, name: str) -> int:
        if name not in self._handles:
            handle = cvar_store.find_handle.call(self._context, to_c_string(name))
            if handle == cvar_store.NO_CVAR:
                return handle
            self._handles[name] = handle
        return self._handles[name]

    def integer(self, name: str, default: int = 0) -> int:
        """Cvar_VariableIntegerValue."""
        handle = self._handle(name)
        return default if handle < 0 else int(self._integers.item(handle))

    def number(self, name: str, default: float = 0) -> float:
        """Cvar_VariableValue."""
        handle = self._handle(name)
        return default if handle < 0 else float(self._numbers.item(handle))

    def string(self, name: str) -> str:
        """Cvar_VariableString, which is empty if there is no such cvar."""
        cvar = self.find(name)
        return cvar.value if cvar else ""

    def find(self, name: str) -> CvarInfo | None:
        """Cvar_FindVar."""
        handle = self._handle(name.lower())
        return None if handle < 0 else self.by_handle(handle)

    def by_handle(self, handle: int) -> CvarInfo:
        """The cvar with a handle that is in use."""
        cvar = self._state["cvars"][handle]
        strings = self._state["cvar_strings"][handle]
        flags = int(cvar["flags"])
        value = from_c_string(cvar["value"].tobytes())
        reset = from_c_string(strings["reset"].tobytes()) if flags & constants.CVAR_OWN_RESET else value
        latched = from_c_string(strings["latched"].tobytes()) if flags & constants.CVAR_PENDING else None
        return CvarInfo(from_c_string(cvar["name"].tobytes()), value, flags, reset, latched)

    def values(self) -> dict[str, str]:
        """Every cvar's value by its name, in the order of their handles."""
        rows = self._state["cvars"][: self._state["hot"]["cvar_count"]]
        return {from_c_string(row["name"].tobytes()): from_c_string(row["value"].tobytes()) for row in rows}
