"""Defrag's timer: the runs that a player's states show, and the times that the server printed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.demos.demo import Demo
from verimove.demos.protocol import CS_PLAYERS
from verimove.demos.server import DEFRAG_ONLINE, Server
from verimove.game import MAX_CLIENTS, atoi, info_value

# Places in `stats`.
_TIME_HIGH = 7
_TIME_LOW = 8
_FLAGS = 12
# Bits of those flags. The last three flip at each such moment.
_RUNNING = 0x2
_START = 0x4
_FINISH = 0x8
_CHECKPOINT = 0x10

_TIME_BITS = 22  # of a scrambled timer; six bits of checksum follow
_LONGEST_RUN = 1 << 24  # in ms: over four hours
_DEAD_HEALTH = 150  # what the scrambling takes for a health of 0 or less
_COLOUR = re.compile(r"\^[^^]")
_CLOCK = r"(?:(?P<minutes>\d{1,4}):)?(?P<seconds>\d{1,2}):(?P<msec>\d{3})"
_PRINTS = (
    re.compile(rf'print "Time performed by (?P<name>.*) : {_CLOCK}'),
    re.compile(rf'print "(?P<name>.*) reached the finish line in {_CLOCK}'),
    re.compile(rf'print "(?P<name>.*) (?:broke|set|equalled) the .{{0,20}}record with {_CLOCK}'),
)


class Run(NamedTuple):
    """A timed run: the snapshots of its `start` and its `finish`, its time in `msec`, and its `splits`.

    `start` is None if the demo began later. `splits` has the timer, in ms, at the first snapshot after each
    checkpoint.
    """

    start: int | None
    finish: int
    msec: int
    splits: list[int]


def timed_runs(states: Array, server_times: Array, server: Server) -> list[Run]:
    """The runs that are finished in `states`, which came at `server_times` from a `server` of Defrag."""
    flags = states["stats"][:, _FLAGS]
    is_same_player = np.diff(states["clientNum"]) == 0
    runs = []
    start: int | None = None
    checkpoints: list[int] = []
    for index in (np.flatnonzero(np.diff(flags) | ~is_same_player) + 1).tolist():
        flipped = flags[index] ^ flags[index - 1] if is_same_player[index - 1] else 0
        is_running = flags[index] & _RUNNING and is_same_player[index - 1]
        if flipped & _CHECKPOINT:
            checkpoints.append(index)
        if flipped & _FINISH and flipped & _RUNNING and not is_running:
            moments = [*checkpoints, index]
            *splits, msec = timers(states[moments], server_times[moments], server).tolist()
            if msec > 0:
                runs.append(Run(start, index, msec, splits))
        if flipped & _START or not is_running:
            start = index if is_running else None
            checkpoints = []
    return runs


def timers(states: Array, server_times: Array, server: Server) -> Array:
    """What the timer shows in each state, in ms.

    Offline and without cheats, Defrag scrambles it. Then it is far too large, or has a good checksum.
    """
    halves = states["stats"][:, [_TIME_HIGH, _TIME_LOW]].astype(np.int64) & 0xFFFF
    words = halves[:, 0] << 16 | halves[:, 1]
    plain = _unscrambled(words, states, server_times.astype(np.int64), server)
    msec = plain & (1 << _TIME_BITS) - 1
    checksums = sum(msec >> shift & 0x3F for shift in range(0, _TIME_BITS, 6)) & 0x3F
    is_offline = atoi(server.info.get("defrag_gametype", "")) < DEFRAG_ONLINE
    is_scrambled = (words > _LONGEST_RUN) | (is_offline & (plain >> _TIME_BITS == checksums) & (words != 0))
    return np.where(is_scrambled, msec, words)


def with_plain_timers(states: Array, server_times: Array, server: Server) -> Array:
    """A copy of the states, with the timer as a server sends it online."""
    plain = states.copy()
    plain["stats"][:, _TIME_HIGH], plain["stats"][:, _TIME_LOW] = divmod(
        timers(states, server_times, server), 1 << 16
    )
    return plain


def _unscrambled(words: Array, states: Array, server_times: Array, server: Server) -> Array:
    """The key is made of the state, the server's time, the mod's version and the map's name."""
    with np.errstate(invalid="ignore"):  # a demo may hold any floats
        x = abs(np.floor(states["origin"][:, 0]).astype(np.int64))
        speed = abs(np.floor(states["velocity"][:, 0]).astype(np.int64))
    health = states["stats"][:, 0]
    words = words ^ x & 0xFFFF ^ speed << 16 ^ states["movementDir"].astype(np.int64) << 28
    words ^= np.where(health > 0, health & 0xFF, _DEAD_HEALTH)
    words ^= words << 8
    salt = atoi(server.info.get("defrag_vers", "")) + sum(server.map_name.encode()) % 256
    words ^= (server_times << 2) + (salt << 8) ^ server_times << 24
    nibbles = words >> 28 & 0xF
    return np.asarray((words ^ (nibbles | (nibbles ^ 0xF) << 4) * 0x01010101) & 0xFFFFFFF)


def printed_times(demo: Demo) -> Iterator[tuple[int, int]]:
    """The snapshot and the time, in ms, of each finish that the server printed for the recorded player."""
    for command in demo.commands if len(demo) else ():
        text = _COLOUR.sub("", command.text)
        found = next(filter(None, (pattern.match(text) for pattern in _PRINTS)), None)
        if found:
            snapshot = min(command.snapshot, len(demo) - 1)
            player = CS_PLAYERS + int(demo.states["clientNum"][snapshot]) % MAX_CLIENTS
            name = _COLOUR.sub("", info_value(demo.config_string(player, snapshot), "n"))
            if found["name"] == name or found.re is _PRINTS[0]:  # offline, there is only one player
                seconds = 60 * int(found["minutes"] or 0) + int(found["seconds"])
                yield snapshot, 1000 * seconds + int(found["msec"])
