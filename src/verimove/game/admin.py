"""What a server does between frames: clients come and go, and the console is obeyed."""

import operator
import re
from collections.abc import Mapping

import numpy as np

from verimove.errors import BadInput
from verimove.game import records, texts
from verimove.game.calling import Calling
from verimove.layouts import Command
from verimove.lowlevel.structs import Array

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
        if not (0 <= operator.index(client) < records.MAX_CLIENTS and self._server.busy.connected[client]):
            raise BadInput(f"client {client} is not connected; those that are: {self.clients}")
        return int(client)

    def connect(self, name: str = "Player", userinfo: Mapping[str, object] | None = None) -> int:
        client = next(
            (client for client in range(self._slots) if not self._server.busy.connected[client]), None
        )
        if client is None:
            raise BadInput(f"the game is full: sv_maxclients is {self._slots}")
        command = np.zeros((), Command.dtype)
        command["server_time"] = self.time
        if refusal := self._admit(
            client, texts.to_info({"name": name, **USERINFO, **(userinfo or {})}), command, True
        ):
            raise BadInput(f"{self.module.source}: it refuses the client: {refusal}")
        return client

    def _admit(self, client: int, userinfo: str, command: Array, first_time: bool) -> str | None:
        """Returns the module's reason if it refuses."""
        if reason := self._one(records.CONNECT, client, first_time, text=userinfo):
            return self._server.desk.text(reason) or "it gives no reason"
        self._one(records.BEGIN, client, command=command)
        return None

    def set_userinfo(self, client: int, values: Mapping[str, object]) -> None:
        text = texts.to_info({**self.userinfo(self._connected(client)), **values})
        self._one(records.USERINFO, client, text=text)

    def command(self, client: int, text: str) -> None:
        self._one(records.CLIENT_COMMAND, self._connected(client), text=text)

    def disconnect(self, client: int) -> None:
        self._one(records.DISCONNECT, self._connected(client))

    def console(self, text: str) -> None:
        for line in texts.commands(text):
            if not self._execute(line):
                raise BadInput(f"neither the host nor the module knows the command {line!r}")

    def _execute(self, line: str) -> bool:
        name, *rest = texts.words(line) or [""]
        match name.lower():
            case "set" | "seta" | "sets" | "setu" if len(rest) > 1:
                self._one(records.SET_CVAR, text=f"{rest[0]} {' '.join(rest[1:])}")
            case "map_restart":
                delay = re.match(r"\d{1,4}", rest[0]) if rest else None
                if delay and int(delay[0]):
                    self._clock = self._clock._replace(restart_at=self.time + 1000 * int(delay[0]))
                else:
                    self.restart()
            case _:
                return bool(self._one(records.CONSOLE, text=line))
        return True

    @property
    def _restart_is_due(self) -> bool:
        return self._clock.restart_at is not None and self.time >= self._clock.restart_at

    def _serve_console(self) -> None:
        """Carry out what the module has asked for."""
        server = self._server
        lines = server.desk.console + ("map_restart",) * self._restart_is_due
        server.desk.console, server.s.wants_console = (), False
        for line in dict.fromkeys(lines):
            self._execute(line)

    def restart(self) -> None:
        """As `map_restart`: the module starts afresh, and the clients stay. It takes 400 ms of the clock."""
        self._one(records.SHUTDOWN, 1)
        self._one(records.INIT, self.time, self.seed, 1)
        self._settle(3)
        for client in self.clients:
            self._admit(client, self._userinfo_text(client), self._last_commands[client].copy(), False)
        self._settle(1)
        self._resume()
