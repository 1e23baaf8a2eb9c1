"""The server around a module, as in `sv_client.c` and `sv_init.c`: its clock, clients and restarts."""

import itertools
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.game import constants
from verimove.game.calls import CALL, CallBatch, History
from verimove.game.constants import INFO_BYTES, MAX_CLIENTS
from verimove.game.cvars import DEFAULT_NEXTMAP, bound_max_clients
from verimove.game.instance import ModuleInstance
from verimove.game.text import as_received, atoi, from_c_string, from_info, info_value, to_info, tokenize
from verimove.layouts import Command

LAST_TIME = 0x70000000  # in ms. Past it, ioquake3 shuts its server down, before the clock can wrap
LONGEST_LEAP = 60_000  # of the clock in one step, in ms
FALLBACK_FPS = 10  # what an sv_fps below 1 becomes
_SETTLING_FRAMES = 4  # that follow each start of the module
_SETTLING_MSEC = 100
_LONGEST_NAME = 31
_FULL_HANDICAP = 100
_LONGEST_HANDICAP = 4  # in characters
_DOWNLOAD_COMMANDS = ("cp", "vdr", "download", "nextdl", "stopdl", "donedl")  # no module sees these
_SERVER_LATCHED_CVARS = ("g_gametype", "sv_maxclients", "bot_enable")
_DEFAULT_USERINFO = {
    "ip": "localhost",
    "rate": 25000,
    "snaps": 20,
    "handicap": _FULL_HANDICAP,
    "model": "sarge",
    "headmodel": "sarge",
}
_Int32 = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 31)]  # checked when a snapshot is read


class Clock(NamedTuple):
    """A game's times, in ms."""

    time: _Int32  # of the latest command or frame
    frame_time: _Int32  # the server's own, which is that of its last frame
    restart_at: _Int32 | None = None  # the end of a `map_restart`'s countdown


def frame_msec_of(sv_fps: int, timescale: float) -> int:
    """The length of a game frame, as SV_Frame has it."""
    msec = 1000 // (sv_fps if sv_fps > 0 else FALLBACK_FPS)
    if msec and timescale != 1:
        msec = int(np.float32(min(max(msec * timescale, 0), LONGEST_LEAP)))
    return max(msec, 1)


class Server:
    """Every call of the module goes through here, and into `history` unless that is None."""

    def __init__(self, instance: ModuleInstance, seed: int) -> None:
        self.instance = instance
        self.cvars = instance.cvars
        self.clock = Clock(0, 0)
        self.history: History | None = None
        self._seed = seed

    # Calls

    def run_batch(self, batch: CallBatch) -> bool:
        """Make and record a batch's calls. Returns True if it stopped for a new plan."""
        try:
            return self.instance.run(batch)
        finally:
            if self.history is not None:
                self.history = self.history, batch.calls[: batch.header.done].copy(), batch.texts

    def run_timed_batch(self, batch: CallBatch) -> bool:
        """As `run_batch`, and then move the clock up to the last frame and command, even after an error."""
        try:
            return self.run_batch(batch)
        finally:
            time, frame_time, restart_at = self.clock
            last_frame = self.instance.hot.time
            time = max(time, batch.header.latest_time, last_frame)
            self.clock = Clock(time, max(frame_time, last_frame), restart_at)

    def call(
        self, number: int, *arguments: int, text: str | None = None, command: Array | None = None
    ) -> int:
        """VM_Call: make one call, and return the module's result."""
        call = np.zeros(1, CALL)
        call["number"] = number
        call["arguments"][0, : len(arguments)] = arguments
        if command is not None:
            call["command"] = command
        batch = CallBatch(call, None if text is None else {0: text})
        if self.instance.call_depth:  # the history leaves it out, since a replay of the outer call makes it
            self.instance.run_nested(batch)
        else:
            self.run_batch(batch)
        return int(self.instance.context.result)

    def set_cvar(self, name: str, value: str, flags: int = 0, *, latch: bool = False) -> None:
        """Set a cvar, whatever protects it, and add `flags` to it. With `latch`, the value waits."""
        self.call(constants.HOST_SET_CVAR, flags, latch, text=f"{name} {value}")

    def set_cvar_unless_kept(self, name: str, value: str) -> None:
        """Set a cvar, unless the user gave it to the game."""
        cvar = self.cvars.find(name)
        if cvar is None or not (cvar.flags & constants.CVAR_KEPT or cvar.value == value):
            self.set_cvar(name, value)

    # The clock

    @property
    def frame_msec(self) -> int:
        """The length of a frame, by the cvars as they are now."""
        return frame_msec_of(self.cvars.integer("sv_fps"), self.cvars.number("timescale", 1))

    def advance_to(self, time: int) -> None:
        """Move the clock up to a time, without running any frame."""
        self.clock = self.clock._replace(time=max(self.clock.time, time))

    def require_time(self, time: int) -> None:
        """Raise `BadInput` if the clock cannot reach a time."""
        if time > LAST_TIME:
            raise BadInput(
                f"the game cannot go on to {time:,} ms: as on ioquake3, its clock stops at {LAST_TIME:,} ms, "
                "before it can wrap. Start another game, or restore a snapshot"
            )

    # Clients

    @property
    def clients(self) -> list[int]:
        """The numbers of the connected clients."""
        connected = bytes(self.instance.hot.connected).rstrip(b"\0")
        return list(itertools.compress(itertools.count(), connected))

    @property
    def slots(self) -> int:
        """How many clients there is room for."""
        return int(min(max(self.cvars.integer("sv_maxclients"), 0), self.instance.hot.slots))

    @property
    def last_commands(self) -> Array:
        """The last command of each slot."""
        return np.asarray(self.instance.state["hot"]["commands"])

    def is_connected(self, client: int) -> bool:
        """Whether a client with this number is there."""
        return 0 <= client < MAX_CLIENTS and bool(self.instance.hot.connected[client])

    def require_connected(self, client: int) -> int:
        """Check a user's number of a client, and return it as an `int`."""
        number = integer(client, "client", None)
        if not self.is_connected(number):
            raise BadInput(f"client {client} is not connected; those that are: {self.clients}")
        return number

    def userinfo(self, client: int) -> str:
        """A client's info string."""
        return from_c_string(self.instance.state["userinfo"].reshape(-1, INFO_BYTES)[client].tobytes())

    def name_of(self, client: int) -> str:
        """A client's name, cut as the server cuts it."""
        return info_value(self.userinfo(client), "name")[:_LONGEST_NAME]

    def connect_client(self, name: str, userinfo: Mapping[str, object]) -> int:
        """SV_DirectConnect and SV_ClientEnterWorld, in the first free slot. Returns its number."""
        self.require_time(self.clock.time)
        client = next((client for client in range(self.slots) if not self.is_connected(client)), None)
        if client is None:
            raise BadInput(f"the game is full: sv_maxclients is {self.slots}")
        text = _with_valid_handicap(to_info({"name": name}, _DEFAULT_USERINFO, userinfo))
        if refusal := self._ask_to_connect(client, text, first_time=True):
            raise BadInput(f"{self.instance.module.source}: it refuses the client: {refusal}")
        command = np.zeros((), Command.dtype)
        command["server_time"] = self.clock.time
        self.call(constants.GAME_CLIENT_BEGIN, client, command=command)
        return client

    def _ask_to_connect(self, client: int, userinfo: str, *, first_time: bool) -> str | None:
        """Returns the module's reason if it refuses."""
        reason_address = self.call(constants.GAME_CLIENT_CONNECT, client, first_time, text=userinfo)
        if not reason_address:
            return None
        return self.instance.handler.string_at(reason_address) or "it gives no reason"

    def change_userinfo(self, client: int, text: str) -> None:
        """SV_UpdateUserinfo_f."""
        self.call(constants.GAME_CLIENT_USERINFO_CHANGED, client, text=_with_valid_handicap(text))

    def execute_client_command(self, client: int, text: str) -> None:
        """SV_ExecuteClientCommand: the server takes a few commands itself, and the module gets the rest."""
        words = tokenize(as_received(text, "a command"))
        name = words[0] if words else ""
        if name == "disconnect":
            self.disconnect_client(client)
        elif name == "userinfo":
            self.change_userinfo(client, words[1] if len(words) > 1 else "")
        elif name not in _DOWNLOAD_COMMANDS:
            self.call(constants.GAME_CLIENT_COMMAND, client, text=text)

    def disconnect_client(self, client: int, reason: str = "disconnected") -> None:
        """SV_DropClient."""
        self.instance.log("command", f'print "{self.name_of(client)}^7 {reason}\n"')
        self.call(constants.GAME_CLIENT_DISCONNECT, client)
        self.instance.log("command", f'disconnect "{reason}"', client)

    def drop_client(self, client: int, reason: str) -> None:
        """Disconnect a client that did not ask for it, and leave a message of the kind `drop`."""
        self.instance.log("drop", reason, client)
        self.disconnect_client(client, reason)

    # Starting the module

    def start_module(self, *, restart: bool) -> None:
        """GAME_INIT, and the frames in which the game settles. The clients reconnect before the last.

        After a restart they are in play at once. After a map is loaded, they begin when they have it too.
        """
        self.call(constants.GAME_INIT, self.clock.time, self._seed, restart)
        self._run_settling_frames(_SETTLING_FRAMES - 1)
        for client in self.clients:
            if refusal := self._ask_to_connect(client, self.userinfo(client), first_time=False):
                self.drop_client(client, refusal)
            elif restart:
                self._begin_again(client)
        self._run_settling_frames(1)
        if not restart:
            for client in self.clients:
                self._begin_again(client)

    def _begin_again(self, client: int) -> None:
        self.call(constants.GAME_CLIENT_BEGIN, client, command=self.last_commands[client].copy())

    def _run_settling_frames(self, count: int) -> None:
        for _ in range(count):
            self.call(constants.GAME_RUN_FRAME, self.clock.time)
            time = self.clock.time + _SETTLING_MSEC
            self.clock = Clock(time, time)

    def restart_module(self, *, load_map: bool) -> None:
        """The end of SV_MapRestart_f; or with `load_map`, SV_SpawnServer of the same map."""
        self.require_time(self.clock.time + _SETTLING_FRAMES * _SETTLING_MSEC)
        try:
            self.call(constants.GAME_SHUTDOWN, not load_map)
            if load_map:
                self._set_cvars_for_map_load()
            self.start_module(restart=not load_map)
        except BaseException:
            if not self.instance.ended:
                self.instance.end("it was interrupted in the middle of a restart")
            raise

    def _set_cvars_for_map_load(self) -> None:
        for name in _SERVER_LATCHED_CVARS:
            if (cvar := self.cvars.find(name)) and cvar.latched is not None:
                self.set_cvar(name, cvar.latched)
        slots = self.cvars.integer("sv_maxclients")
        bounded = bound_max_clients(slots, least=max(self.clients, default=0) + 1)
        if bounded != slots:
            self.set_cvar("sv_maxclients", str(bounded))
        self.set_cvar_unless_kept("nextmap", DEFAULT_NEXTMAP)


def _with_valid_handicap(userinfo: str) -> str:
    """A userinfo as SV_UserinfoChanged leaves it."""
    handicap = info_value(userinfo, "handicap")
    if handicap and not (0 < atoi(handicap) <= _FULL_HANDICAP and len(handicap) <= _LONGEST_HANDICAP):
        return to_info(from_info(userinfo), {"handicap": _FULL_HANDICAP})
    return userinfo
