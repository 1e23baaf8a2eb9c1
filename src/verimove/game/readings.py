"""What can be read from a game. Everything is a copy, apart from `memory`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from verimove.game import texts
from verimove.game.records import CONFIG_BYTES, INFO_BYTES, MAX_CLIENTS, MAX_ENTITIES, MESSAGE_KINDS, MESSAGES
from verimove.game.server import Server
from verimove.layouts import Entity, PlayerState
from verimove.lowlevel.structs import Array

ENTITY = Entity.dtype


class Message(NamedTuple):
    time: int
    kind: str
    client: int
    text: str


class Readings:
    _server: Server

    @property
    def memory(self) -> Array:
        memory = self._server.memory.view()
        memory.flags.writeable = False
        return memory

    @property
    def clients(self) -> list[int]:
        return [client for client, there in enumerate(bytes(self._server.busy.connected)) if there]

    def _rows(self, dtype: np.dtype[np.void], start: int, stride: int, numbers: Array) -> Array:
        """Addresses wrap, as the module's own do."""
        memory = self._server.block.memory
        windows = np.ndarray((len(self._server.memory), dtype.itemsize), np.uint8, memory, strides=(1, 1))
        return np.asarray(windows[start + stride * numbers & len(windows) - 1].view(dtype)[:, 0])

    def _states(self, clients: Array) -> Array:
        return self._rows(
            PlayerState.dtype, self._server.busy.states_at, self._server.busy.state_size, clients
        )

    @property
    def players(self) -> Array:
        """The states of the connected clients."""
        return self._states(np.array(self.clients, int))

    @property
    def states(self) -> Array:
        """Of every client's slot."""
        return self._states(np.arange(self._slots))

    @property
    def _slots(self) -> int:
        return min(max(self._integer("sv_maxclients"), 0), MAX_CLIENTS)

    def _integer(self, name: str) -> int:
        cvars = self._server.annex["cvars"][: self._server.busy.cvar_count]
        for cvar, known in zip(cvars, cvars["name"], strict=True):  # the host's own come first
            if texts.decoded(known.tobytes()).lower() == name:
                return int(cvar["integer"])
        return 0

    @property
    def entities(self) -> Array:
        busy = self._server.busy
        return self._rows(
            ENTITY, busy.entities_at, busy.entity_size, np.arange(min(busy.entity_count, MAX_ENTITIES))
        )

    @property
    def config_strings(self) -> dict[int, str]:
        rows = self._server.annex["config"].reshape(-1, CONFIG_BYTES)
        return {int(number): texts.decoded(rows[number].tobytes()) for number in np.flatnonzero(rows[:, 0])}

    @property
    def cvars(self) -> dict[str, str]:
        cvars = self._server.annex["cvars"][: self._server.busy.cvar_count]
        return {
            texts.decoded(cvar["name"].tobytes()): texts.decoded(cvar["value"].tobytes()) for cvar in cvars
        }

    @property
    def cvar_addresses(self) -> dict[str, list[int]]:
        """Where the module keeps the cvars that it has registered in this game's own calls."""
        names, found = list(self.cvars), defaultdict[str, list[int]](list)
        for handle, address in dict.fromkeys(
            map(tuple, self._server.registered[: self._server.s.registered_count].tolist())
        ):
            if handle < len(names):
                found[names[handle]].append(address)
        return dict(found)

    def _userinfo_text(self, client: int) -> str:
        return texts.decoded(self._server.annex["userinfo"].reshape(-1, INFO_BYTES)[client].tobytes())

    def userinfo(self, client: int) -> dict[str, str]:
        return texts.from_info(self._userinfo_text(client))

    @property
    def messages(self) -> list[Message]:
        count = self._server.s.message_count
        rows = self._server.messages[np.arange(max(count - MESSAGES, 0), count) % MESSAGES]
        return [
            Message(time, MESSAGE_KINDS[kind], client, texts.decoded(text.tobytes()))
            for time, kind, client, text in rows.tolist()
        ]

    def clear_messages(self) -> None:
        self._server.s.message_count = 0

    @property
    def written(self) -> dict[str, bytes]:
        return {name: b"".join(chunks) for name, chunks in self._server.desk.disk.written.items()}
