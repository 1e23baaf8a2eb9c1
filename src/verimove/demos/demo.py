"""A demo that has been read: its snapshots, game states and server commands."""

import bisect
import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from verimove.arguments import Array, integer, real
from verimove.demos.config_strings import ConfigHistory
from verimove.demos.entities import EntityHistory
from verimove.demos.moment import Moment, playable, snapshot_at
from verimove.demos.protocol import CS_SERVERINFO, CS_SYSTEMINFO, MAX_CONFIG_STRINGS
from verimove.demos.server import Server
from verimove.game import from_info


class ParsedDemo(NamedTuple):
    """The arrays that `messages.py` fills, cut to what is in use."""

    states: Array
    snapshots: Array
    log: Array
    text: bytes
    strings: Array
    game_states: Array


class GameState(NamedTuple):
    """What a server sends when a client joins or the map changes.

    `snapshots` is the range of the demo's snapshots that belong to it. `client_number` is the slot of the
    client that recorded, and `checksum_feed` the server's seed for checking pk3s. `config_strings` are as
    they were first sent, by index.
    """

    snapshots: range
    client_number: int
    checksum_feed: int
    config_strings: dict[int, str]

    def __copy__(self) -> "GameState":
        return copy.deepcopy(self)


class ServerCommand(NamedTuple):
    """A line of `text` that the server sent to the client, such as `print "..."`.

    `snapshot` is the index of the first snapshot that came with it or after it, or `len(demo)` if none did.
    `sequence` is the server's number for it. `game_state` is the index of the latest game state, or -1.
    """

    snapshot: int
    sequence: int
    text: str
    game_state: int


class ConfigChange(NamedTuple):
    """The `text` that the config string with that `config_index` was given, by a game state or by a command.

    `snapshot` and `game_state` are as in a `ServerCommand`.
    """

    snapshot: int
    config_index: int
    text: str
    game_state: int


class Demo:
    """A demo as the game's client would hold it. `load` makes one.

    A *snapshot* is the server's picture of one moment: a player's state and the entities that it can see.
    `len(demo)` counts those that a client would accept, and every array has an item for each, in the file's
    order. A method's `snapshot` is an index among them, which may be negative as for a list; one out of
    range raises IndexError. In all text, "%" and characters past ASCII are dots, as in the client.

    `states` holds the player's states (`PLAYER_STATE`). `source` is the file's name. `protocol` is the number
    in the file's header or extension, or else in its server info, or None. `cut_short` says whether the file
    lacks its proper end. `parsed` is what the reader made of the file, and is not for users.
    """

    def __init__(self, source: str, protocol: int | None, cut_short: bool, parsed: ParsedDemo) -> None:
        self.source = source
        self.protocol = protocol
        self.cut_short = cut_short
        self.states = parsed.states
        self._parsed = parsed
        self._config_histories: dict[int, ConfigHistory] = {}

    def __len__(self) -> int:
        return len(self._parsed.snapshots)

    def __repr__(self) -> str:
        return f"<Demo {self.source!r}: {len(self):,} snapshots>"

    __copy__ = copy.deepcopy

    def __reduce__(self) -> tuple[Any, ...]:
        return Demo, (self.source, self.protocol, self.cut_short, self._parsed)

    @property
    def server_times(self) -> Array:
        """The server's time at each snapshot, in milliseconds. It may leap, or go back."""
        return self._parsed.snapshots["server_time"]

    @property
    def snapshot_flags(self) -> Array:
        """Each snapshot's flags: 1 delayed by the rate, 2 not yet in the game, and 4 flips at a restart."""
        return self._parsed.snapshots["flags"]

    @property
    def message_numbers(self) -> Array:
        """The number of each snapshot's message. A gap shows that messages were lost."""
        return self._read_only("message_number")

    @property
    def entity_counts(self) -> Array:
        """How many entities each snapshot has."""
        return self._read_only("entity_count")

    @functools.cached_property
    def game_state_indexes(self) -> Array:
        """For each snapshot, the index in `game_states` of the one that it belongs to."""
        counts = np.diff([*self._first_snapshots, len(self)])
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @functools.cached_property
    def game_states(self) -> list[GameState]:
        """The game states, of which there is at least one."""
        ends = [*self._first_snapshots[1:], len(self)]
        return [
            GameState(
                range(record["first_snapshot"], end),
                int(record["client_number"]),
                int(record["checksum_feed"]),
                self._first_config_strings(index),
            )
            for index, (record, end) in enumerate(zip(self._parsed.game_states, ends, strict=True))
        ]

    @property
    def client_number(self) -> int:
        """The slot of the client that recorded, in the first game state.

        While that client follows another player, the states are the other's, whose slot is their `clientNum`.
        """
        return int(self._parsed.game_states["client_number"][0])

    @functools.cached_property
    def commands(self) -> list[ServerCommand]:
        """The server commands in order, each once, however often the server repeated it."""
        records = self._parsed.game_states
        starts = [0, *records["end_string"].tolist()]
        ends = [*records["first_string"].tolist(), len(self._parsed.strings)]
        return [each for start, end in zip(starts, ends, strict=True) for each in self._strings(start, end)]

    @functools.cached_property
    def config_changes(self) -> list[ConfigChange]:
        """Every value that a config string was given, in order. One that came in pieces is whole."""
        changes = []
        for number, game_state in enumerate(self.game_states):
            first = [(game_state.snapshots.start, *each) for each in game_state.config_strings.items()]
            changes += [ConfigChange(*each, number) for each in first + self._history_of(number).changes]
        return changes

    def entities(self, snapshot: int) -> Array:
        """The entities of `snapshot`, as a new array of `ENTITY_STATE` in order of number."""
        return self._entity_history.entities(self._index(snapshot))

    def entity_batches(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[Array, Array]]:
        """The entities of many snapshots in order, some thousands at a time, which is the fastest way.

        `start` and `stop` pick the snapshots as a slice does. Each batch has whole snapshots, and is a pair
        of arrays: the index of each entity's snapshot, and the entities, which are read-only.
        """
        end = None if stop is None else integer(stop, "stop", least=None)
        wanted = range(len(self))[integer(start, "start", least=None) : end]
        return self._entity_history.batches(wanted)

    def area_mask(self, snapshot: int) -> bytes:
        """32 bytes with a bit set for each area of the map that is hidden from the player in `snapshot`."""
        return self._entity_history.area_mask(self._index(snapshot))

    def baselines(self, game_state: int = 0) -> Array:
        """The entities from which new ones are deltas, in the game state whose index is `game_state`."""
        index = integer(game_state, "game_state", most=len(self._first_snapshots) - 1)
        return self._entity_history.baselines(index)

    def config_strings(self, snapshot: int | None = None) -> dict[int, str]:
        """The config strings that are not empty, by index, once the commands up to `snapshot` have run.

        None stands for the first snapshot, or for the first game state in a demo that has no snapshot.
        """
        history, index = self._config_history(snapshot)
        return history.values(index)

    def config_string(self, index: int, snapshot: int | None = None) -> str:
        """The config string with that `index`, or "". `snapshot` is as for `config_strings`."""
        history, moment = self._config_history(snapshot)
        return history.value(integer(index, "index", most=MAX_CONFIG_STRINGS - 1), moment)

    def server_info(self, snapshot: int | None = None) -> dict[str, str]:
        """The cvars of config string 0, such as `mapname`. `snapshot` is as for `config_strings`."""
        return from_info(self.config_string(CS_SERVERINFO, snapshot))

    def system_info(self, snapshot: int | None = None) -> dict[str, str]:
        """The cvars of config string 1, such as `sv_cheats`. `snapshot` is as for `config_strings`."""
        return from_info(self.config_string(CS_SYSTEMINFO, snapshot))

    def server(self, snapshot: int | None = None) -> Server:
        """The server's mod, map, engine and settings. `snapshot` is as for `config_strings`."""
        return Server(self.source, self.config_strings(snapshot))

    def at(self, seconds: float) -> Moment:
        """The last snapshot that comes at most so many `seconds` after the first, as a start to go on from.

        The time between two game states, and a step back, count as none. Raises `BadInput` if the demo is
        shorter, or if its player is then dead, only watching, or has numbers that are not finite.
        """
        elapsed = self._elapsed_msec
        snapshot = snapshot_at(self.source, elapsed, self.states, real(seconds, "the time in a demo"))
        server = self.server(snapshot)
        state = playable(self.states[snapshot : snapshot + 1], server.mod)
        return Moment(snapshot, int(elapsed[snapshot]) / 1000, state, server)

    @functools.cached_property
    def _elapsed_msec(self) -> Array:
        """For each snapshot, the time since the first, as `at` counts it."""
        steps = np.diff(self.server_times.astype(np.int64), prepend=self.server_times[:1]).clip(0)
        steps[1:][np.diff(self.game_state_indexes) != 0] = 0
        return np.asarray(steps.cumsum())

    @functools.cached_property
    def _first_snapshots(self) -> list[int]:
        firsts: list[int] = self._parsed.game_states["first_snapshot"].tolist()
        return firsts

    @functools.cached_property
    def _entity_history(self) -> EntityHistory:
        return EntityHistory(self._parsed.log, self._parsed.snapshots, self._parsed.game_states)

    def _read_only(self, field: str) -> Array:
        """A field of the snapshots that kernels rely on, so that no caller may change it."""
        values: Array = self._parsed.snapshots[field]
        values.flags.writeable = False
        return values

    def _index(self, snapshot: int) -> int:
        index = snapshot if type(snapshot) is int else integer(snapshot, "snapshot", least=None)
        count = len(self._parsed.snapshots)
        if not -count <= index < count:
            raise IndexError(f"there is no snapshot {index:,}: the demo has {count:,}")
        return index % count

    def _game_state_of(self, index: int) -> int:
        return bisect.bisect_right(self._first_snapshots, index) - 1

    def _strings(self, start: int, end: int) -> list[ServerCommand]:
        """The string records from `start` to just before `end`. A config string's `sequence` is its index."""
        text = self._parsed.text
        records = self._parsed.strings
        ends = [*records["start"][start + 1 : end + 1].tolist(), len(text)]
        return [
            ServerCommand(snapshot, number, text[first:last].decode("ascii"), game_state)
            for (number, snapshot, game_state, first), last in zip(
                records[start:end].tolist(), ends, strict=False
            )
        ]

    def _first_config_strings(self, game_state: int) -> dict[int, str]:
        record = self._parsed.game_states[game_state]
        strings = self._strings(record["first_string"], record["end_string"])
        latest = {each.sequence: each.text for each in strings}
        return {index: text for index, text in latest.items() if text}

    def _config_history(self, snapshot: int | None) -> tuple[ConfigHistory, int]:
        """The history of a snapshot's game state, and the snapshot's index."""
        index = 0 if snapshot is None else self._index(snapshot)
        return self._history_of(self._game_state_of(index) if len(self) else 0), index

    def _history_of(self, game_state: int) -> ConfigHistory:
        if game_state not in self._config_histories:
            records = self._parsed.game_states
            is_last = game_state == len(records) - 1
            end = len(self._parsed.strings) if is_last else records["first_string"][game_state + 1]
            commands = self._strings(records["end_string"][game_state], end)
            self._config_histories[game_state] = ConfigHistory(
                self._first_config_strings(game_state), ((each.snapshot, each.text) for each in commands)
            )
        return self._config_histories[game_state]
