"""What can be read from a game. Everything is a copy, apart from `memory`."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array, integer
from verimove.game import texts
from verimove.game.records import (
    CONFIG_BYTES,
    INFO_BYTES,
    MAX_CLIENTS,
    MAX_ENTITIES,
    MESSAGE_KINDS,
    MESSAGES,
    NewRule,
)
from verimove.game.server import Server
from verimove.layouts import Entity, PlayerState
from verimove.threads import serialised

ENTITY = Entity.dtype


class Message(NamedTuple):
    time: int
    kind: str
    client: int
    text: str


class Readings:
    _server: Server
    _lock: threading.RLock

    @property
    def memory(self) -> Array:
        memory = self._server.memory.view()
        memory.flags.writeable = False
        return memory

    @property
    @serialised
    def clients(self) -> list[int]:
        there = bytes(self._server.busy.connected).rstrip(b"\0")
        return list(itertools.compress(itertools.count(), there))

    def _rows(self, dtype: np.dtype[np.void], start: int, stride: int, numbers: Iterable[int]) -> Array:
        """Addresses wrap, as the module's own do. For a few rows, this is quicker than NumPy's indexing."""
        memory = self._server.block.memory.data
        mask = len(self._server.memory) - 1
        size = dtype.itemsize
        places = [start + stride * number & mask for number in numbers]
        return np.frombuffer(bytearray().join([memory[at : at + size] for at in places]), dtype)

    def _states(self, clients: Iterable[int]) -> Array:
        return self._rows(
            PlayerState.dtype, self._server.busy.states_at, self._server.busy.state_size, clients
        )

    @property
    @serialised
    def players(self) -> Array:
        """The states of the connected clients."""
        return self._states(self.clients)

    @property
    @serialised
    def states(self) -> Array:
        """Of every client's slot."""
        return self._states(range(self._slots))

    @property
    def _slots(self) -> int:
        return min(max(self._server.integer("sv_maxclients"), 0), self._server.busy.slots)

    @property
    @serialised
    def entities(self) -> Array:
        busy = self._server.busy
        return self._rows(
            ENTITY, busy.entities_at, busy.entity_size, range(min(busy.entity_count, MAX_ENTITIES))
        )

    @property
    @serialised
    def config_strings(self) -> dict[int, str]:
        rows = self._server.annex["config"].reshape(-1, CONFIG_BYTES)
        return {int(number): texts.decoded(rows[number].tobytes()) for number in np.flatnonzero(rows[:, 0])}

    @property
    @serialised
    def cvars(self) -> dict[str, str]:
        cvars = self._server.annex["cvars"][: self._server.busy.cvar_count]
        return {
            texts.decoded(cvar["name"].tobytes()): texts.decoded(cvar["value"].tobytes()) for cvar in cvars
        }

    @property
    @serialised
    def cvar_addresses(self) -> dict[str, list[int]]:
        """Where the module keeps the cvars that it has registered in this game's own calls."""
        names = list(self.cvars)
        found = defaultdict[str, list[int]](list)
        for handle, address in dict.fromkeys(
            map(tuple, self._server.registered[: self._server.s.registered_count].tolist())
        ):
            if handle < len(names):
                found[names[handle]].append(address)
        return dict(found)

    @property
    def new_rules(self) -> NewRule:
        """Those that this game's own calls have met, which explain why an older recording may differ."""
        return NewRule(self._server.s.new_rules)

    def _userinfo_text(self, client: int) -> str:
        return texts.decoded(self._server.annex["userinfo"].reshape(-1, INFO_BYTES)[client].tobytes())

    @serialised
    def userinfo(self, client: int) -> dict[str, str]:
        return texts.from_info(self._userinfo_text(integer(client, "client", 0, MAX_CLIENTS - 1)))

    @property
    @serialised
    def messages(self) -> list[Message]:
        return [
            Message(time, MESSAGE_KINDS[kind], client, texts.decoded(text.tobytes()))
            for time, kind, client, text in self._message_rows().tolist()
        ]

    def _message_rows(self) -> Array:
        count = self._server.s.message_count
        return self._server.messages.take(np.arange(max(count - MESSAGES, 0), count) % MESSAGES)

    @serialised
    def clear_messages(self) -> None:
        self._server.s.message_count = 0

    @property
    @serialised
    def written(self) -> dict[str, bytes]:
        return {name: b"".join(chunks) for name, chunks in self._server.desk.disk.written.items()}
