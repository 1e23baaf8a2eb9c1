"""What a server does between frames: clients come and go, and the module starts again."""

from collections.abc import Mapping

import numpy as np

from verimove.arguments import Array, integer
from verimove.errors import BadInput
from verimove.game import records, texts
from verimove.game.calling import Calling
from verimove.game.snapshot import Clock
from verimove.layouts import Command
from verimove.threads import serialised

NEXTMAP = "map_restart 0"  # as loading a map sets it
_SETTLING_MSEC = 100
_NAME_LENGTH = 31
_NOT_FOR_THE_MODULE = ("cp", "vdr", "download", "nextdl", "stopdl", "donedl")  # a client's, about its files
USERINFO = {
    "ip": "localhost",
    "rate": 25000,
    "snaps": 20,
    "handicap": 100,
    "model": "sarge",
    "headmodel": "sarge",
}


class Admin(Calling):
    @property
    def _last_commands(self) -> Array:
        return np.asarray(self._server.annex["busy"]["commands"])

    def _connected(self, client: int) -> int:
        number = integer(client, "client", None)
        if not (0 <= number < records.MAX_CLIENTS and self._server.busy.connected[number]):
            raise BadInput(f"client {client} is not connected; those that are: {self.clients}")
        return number

    def _name_of(self, client: int) -> str:
        return texts.info_value(self._userinfo_text(client), "name")[:_NAME_LENGTH]

    @serialised
    def connect(self, name: str = "Player", userinfo: Mapping[str, object] | None = None) -> int:
        """Connect the first free client, enter it into the game, and return its number."""
        self._require_time(self.time)
        client = next(
            (client for client in range(self._slots) if not self._server.busy.connected[client]), None
        )
        if client is None:
            raise BadInput(f"the game is full: sv_maxclients is {self._slots}")
        text = texts.to_info({"name": name}, USERINFO, userinfo or {})
        if refusal := self._admit(client, _with_valid_handicap(text), first_time=True):
            raise BadInput(f"{self.module.source}: it refuses the client: {refusal}")
        command = np.zeros((), Command.dtype)
        command["server_time"] = self.time
        self._begin(client, command)
        return client

    def _admit(self, client: int, userinfo: str, *, first_time: bool) -> str | None:
        """Returns the module's reason if it refuses."""
        reason = self._one(records.CONNECT, client, first_time, text=userinfo)
        return self._server.desk.text(reason) or "it gives no reason" if reason else None

    def _begin(self, client: int, command: Array) -> None:
        self._one(records.BEGIN, client, command=command)

    @serialised
    def set_userinfo(self, client: int, values: Mapping[str, object]) -> None:
        """Change some of a client's keys, whatever their case. An empty value removes its key."""
        client = self._connected(client)
        self._change_userinfo(client, texts.to_info(self.userinfo(client), values))

    def _change_userinfo(self, client: int, text: str) -> None:
        self._one(records.USERINFO, client, text=_with_valid_handicap(text))

    @serialised
    def command(self, client: int, text: str) -> None:
        """A client's console command. As in SV_ExecuteClientCommand, the server takes a few itself."""
        client = self._connected(client)
        name, argument, *_ = [*texts.words(texts.checked(text, "a command")), "", ""]
        if name == "disconnect":
            self.disconnect(client)
        elif name == "userinfo":
            self._change_userinfo(client, argument)
        elif name not in _NOT_FOR_THE_MODULE:
            self._one(records.CLIENT_COMMAND, client, text=text)

    @serialised
    def disconnect(self, client: int) -> None:
        """Take a client out of the game, as when it leaves."""
        self._part_with(self._connected(client), "disconnected")

    def _drop(self, client: int, reason: str) -> None:
        """Against its will."""
        self._server.say("drop", reason, client)
        self._part_with(client, reason)

    def _part_with(self, client: int, reason: str) -> None:
        """SV_DropClient."""
        self._server.say("command", f'print "{self._name_of(client)}^7 {reason}\n"')
        self._one(records.DISCONNECT, client)
        self._server.say("command", f'disconnect "{reason}"', client)

    def _start_module(self, *, restart: bool) -> None:
        """Init, and four frames to settle, with the clients back in before the last.

        After a restart they are in play at once. After a map is loaded, they begin when they have it too.
        """
        self._one(records.INIT, self.time, self.seed, restart)
        self._settle(3)
        for client in self.clients:
            if refusal := self._admit(client, self._userinfo_text(client), first_time=False):
                self._drop(client, refusal)
            elif restart:
                self._begin(client, self._last_commands[client].copy())
        self._settle(1)
        for client in () if restart else self.clients:
            self._begin(client, self._last_commands[client].copy())

    def _settle(self, frames: int) -> None:
        for _ in range(frames):
            self._one(records.FRAME, self.time)
            self._clock = Clock(self.time + _SETTLING_MSEC, self.time + _SETTLING_MSEC)

    def _restart_module(self, *, load_map: bool) -> None:
        """The end of SV_MapRestart_f; or with `load_map`, SV_SpawnServer of the same map."""
        self._require_time(self.time + 4 * _SETTLING_MSEC)
        try:
            self._one(records.SHUTDOWN, not load_map)
            if load_map:
                self._set_cvars_for_map()
            self._start_module(restart=not load_map)
        except BaseException:
            if not self._server.ended:
                self._server.end("it was interrupted in the middle of a restart")
            raise

    def _set_cvars_for_map(self) -> None:
        for name in ("g_gametype", "sv_maxclients", "bot_enable"):  # the server's own latched cvars
            if (cvar := self._server.cvar(name)) and cvar.latched is not None:
                self._set_cvar(name, cvar.latched)
        slots = self._server.integer("sv_maxclients")
        if (bounded := bounded_slots(slots, max(self.clients, default=0) + 1)) != slots:
            self._set_cvar("sv_maxclients", str(bounded))
        self._set_unless_kept("nextmap", NEXTMAP)

    def _set_unless_kept(self, name: str, value: str) -> None:
        cvar = self._server.cvar(name)
        if cvar is None or not (cvar.flags & records.CVAR_KEPT or cvar.value == value):
            self._set_cvar(name, value)


def bounded_slots(slots: int, least: int = 1) -> int:
    """SV_BoundMaxClients: a module's arrays have a fixed number of rows."""
    return min(max(slots, least), records.MAX_CLIENTS)


def _with_valid_handicap(userinfo: str) -> str:
    """As SV_UserinfoChanged leaves it."""
    handicap = texts.info_value(userinfo, "handicap")
    if handicap and not (0 < texts.atoi(handicap) <= 100 and len(handicap) <= 4):
        return texts.to_info(texts.from_info(userinfo), {"handicap": 100})
    return userinfo
