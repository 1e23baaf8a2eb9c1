"""Players in a whole game, where pads, teleporters, doors and timers count.

Rewinding a game costs as much as a few hundred frames. So the module's movement alone plays every stride,
and the game plays it again only for a player who is chosen: at once if it came near a trigger, a mover or
the goal, and otherwise every few strides. What the game says is what counts.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.compiled import entry
from verimove.game import Game
from verimove.layouts import PlayerState
from verimove.lowlevel.structs import Ptr, Struct, Vec3
from verimove.lowlevel.vectors import all_lanes, maximum, minimum
from verimove.tasks.reach import judging, piloting
from verimove.tasks.reach.crowd import Crowd, Players
from verimove.tasks.reach.records import NEVER, Node

_MOST_OWED = 8  # strides
_MARGIN = 4  # for the curve of a stride, and a mover's own
_TRIED = 10  # players whose motion a trigger or mover has changed, after which it is no lure
_ITEM = 2  # an entity's type


class _Zone(Struct):
    """Where a player's origin is when it touches an entity."""

    low: Vec3
    high: Vec3


class _Pasts(NamedTuple):
    """For each player: a snapshot of its game, and the strides that it has made since."""

    snapshots: Array
    strides: Array  # (N, _MOST_OWED, frames of a stride)
    owed: Array


@entry("the search's triggers")
def _find_touching(
    zones: Ptr[_Zone],
    zone_count: int,
    before: Ptr[PlayerState],
    nodes: Ptr[Node],
    states: Ptr[PlayerState],
    count: int,
    touched: Ptr[int],
) -> None:
    """For each node, a zone that its stride may have met, or -1."""
    for row in range(count):
        start = before[nodes[row].parent].origin
        end = states[row].origin
        low = minimum(start, end)
        high = maximum(start, end)
        touched[row] = -1
        for index in range(zone_count):
            if all_lanes((low <= zones[index].high) & (high >= zones[index].low)):
                touched[row] = index


class GamePlayers(Players):
    """Copies of the one client of a game, which is left as it is."""

    # each of the chosen costs a snapshot
    branches = 4
    narrowest = 32
    widest = 1024

    def __init__(
        self, game: Game, model: movement.Model, goal: Array, msec: int, threads: int | None
    ) -> None:
        super().__init__(game.world, model, game.players, goal, msec, threads)
        self._root = dataclasses.replace(game.snapshot(), history=None)
        self._game = game.fork()
        entities = game.entities
        self._active = np.flatnonzero(
            (entities["linked"] != 0) & (entities["contents"] != 0) & (entities["eType"] != _ITEM)
        )
        self._active = self._active[self._active >= len(game.states)]
        self._zones = np.zeros(len(self._active), _Zone.dtype)
        self._zones["low"] = np.inf
        self._zones["high"] = -np.inf
        self._surprises = np.zeros(len(self._zones) + 1, int)  # the last is for those in no zone
        self._widen_zones()

    def replay(self, commands: Array) -> Array:
        self._game.restore(self._root)
        return np.concatenate([self.start, self._game.play(commands[None])[0]])

    def alone(self, commands: Array) -> Crowd:
        crowd = super().alone(commands)
        strides = np.zeros((1, _MOST_OWED, self.stride), movement.COMMAND)
        crowd.pasts = _Pasts(np.array([self._game.snapshot()]), strides, np.zeros(1, int))
        return crowd

    def settle(self, parents: Crowd, children: Crowd, chosen: Array, guide: Array, chart: Array) -> Array:
        nodes = children.nodes
        touched = np.empty(len(children.nodes), np.int32)
        _find_touching.call(
            self._zones, len(self._zones), parents.states, nodes, children.states, len(nodes), touched
        )
        touching = (touched >= 0) | (nodes["arrival"] < NEVER)
        children.pasts = pasts = _Pasts(*(each.take(nodes["parent"][chosen], 0) for each in parents.pasts))
        pasts.strides[np.arange(len(chosen)), pasts.owed] = children.commands[chosen]
        pasts.owed[:] += 1
        due = np.flatnonzero(touching[chosen] | (pasts.owed == _MOST_OWED))
        if len(due):
            rows = chosen[due]
            expected = children.states["velocity"][chosen[due]]
            self._correct(parents, children, rows, due, guide, chart)
            surprised = (abs(children.states["velocity"][rows] - expected) > 1).any(1)
            np.add.at(self._surprises, touched[rows[surprised]], 1)
        touching[chosen] = False
        return np.asarray(~touching)

    def lures(self) -> Array:
        zones = self._zones[self._surprises[:-1] < _TRIED]
        return np.asarray((zones["low"] + zones["high"]) / 2 - (0, 0, maps.PLAYER_MINS[2]))

    def survivors(self, children: Crowd, chosen: Array, living: Array) -> Crowd:
        crowd = super().survivors(children, chosen, living)
        crowd.pasts = _Pasts(*(each.compress(living, 0) for each in children.pasts))
        return crowd

    def _correct(
        self, parents: Crowd, children: Crowd, rows: Array, due: Array, guide: Array, chart: Array
    ) -> None:
        """`rows` are among the children, and `due` the same among their pasts."""
        game = self._game
        (snapshots, strides, owed) = children.pasts
        played = bytearray()
        for index in due.tolist():
            game.restore(snapshots[index])
            played += game.play(strides[index, : owed[index]].reshape(1, -1))[0, -self.stride :].tobytes()
            snapshots[index] = game.snapshot()
        self.played += int(owed[due].sum()) * self.stride
        owed[due] = 0
        self._widen_zones()
        frames = np.frombuffer(played, movement.PLAYER_STATE).reshape(len(rows), self.stride)
        nodes = children.nodes.take(rows)
        states = frames.take(-1, 1)
        nodes["nearest"] = nodes["arrival"] = NEVER
        for name in ("gap", "mark"):
            nodes[name] = parents.nodes[name][nodes["parent"]]
        piloting.watch.call(self.pilot, nodes, frames, len(rows), 0, self.stride)
        judging.judge.call(self.pilot, guide, chart, nodes, states, len(rows), children.msec)
        children.nodes.put(rows, nodes)
        children.states.put(rows, states)

    def _widen_zones(self) -> None:
        """To all that each entity has been seen to cover."""
        entities = self._game.entities.take(self._active, mode="clip")
        zones = self._zones
        zones["low"] = np.fmin(zones["low"], entities["absmin"] - maps.PLAYER_MAXS - _MARGIN)
        zones["high"] = np.fmax(zones["high"], entities["absmax"] - maps.PLAYER_MINS + _MARGIN)
