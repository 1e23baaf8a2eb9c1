"""`GameSimulator`: the simulator for a whole game, where pads, teleporters, doors and timers count.

Restoring a snapshot of a game costs as much as a few hundred frames. So the module's movement alone plays
every macro-action first, as an estimate. The game then replays it only for the nodes that are selected: at
once if the player came near a trigger, a mover or the goal, and otherwise every few macro-actions. The game's
result replaces the estimate.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from verimove import maps, verify
from verimove.arguments import Array
from verimove.compiled import entry
from verimove.game import Game
from verimove.io import StrPath
from verimove.layouts import ET_ITEM
from verimove.lowlevel.structs import Ptr, Struct, Vec3
from verimove.lowlevel.vectors import all_lanes, maximum, minimum
from verimove.movement import COMMAND, PLAYER_STATE, Model
from verimove.tasks.reach.beam import NEVER, Beam, BeamData
from verimove.tasks.reach.heuristics import Heuristic, evaluate
from verimove.tasks.reach.simulator import Simulator, check_goal

_MAX_PENDING = 8  # macro-actions that a node may make before the game has to replay them
_BOUNDS_MARGIN = 4  # map units, for the curve of a player's path and for a mover's own motion
_ENOUGH_EFFECTS = 10  # an entity counts as tried once it has changed the velocity of so many players
_NO_ENTITY = -1


class _TouchBounds(Struct):
    """The AABB within which a player's origin may be touching an entity."""

    low: Vec3
    high: Vec3


class _Checkpoints(NamedTuple):
    """For each node of a beam: the last snapshot of its game, and the commands that it has played since."""

    snapshots: Array
    pending: Array  # (N, _MAX_PENDING, frames of a macro-action)
    pending_counts: Array


@entry("the search's triggers")
def _find_touched(
    bounds: Ptr[_TouchBounds], entity_count: int, parents: BeamData, children: BeamData, touched: Ptr[int]
) -> None:
    """For each child, write the index of some bounds that overlap the AABB of its move, or _NO_ENTITY."""
    for row in range(children.count):
        start = parents.states[children.nodes[row].parent].origin
        end = children.states[row].origin
        low = minimum(start, end)
        high = maximum(start, end)
        touched[row] = _NO_ENTITY
        for index in range(entity_count):
            if all_lanes((low <= bounds[index].high) & (high >= bounds[index].low)):
                touched[row] = index


class GameSimulator(Simulator):
    """Plays copies of the one client of a game, which is left as it is."""

    # Each selected node costs a snapshot, so the beam is narrower and each node has more children.
    branching = 4
    min_beam_width = 32
    max_beam_width = 1024

    def __init__(self, game: Game, model: Model, goal: Array, msec: int, threads: int | None) -> None:
        super().__init__(game.world, model, game.players, goal, msec, threads)
        self._start_snapshot = dataclasses.replace(game.snapshot(), history=None)
        self._game_at_start = game
        self._game = game.fork()
        entities = game.entities
        touchable = (entities["linked"] != 0) & (entities["contents"] != 0) & (entities["eType"] != ET_ITEM)
        touchable[: len(game.states)] = False  # these are the clients
        self._entity_numbers = np.flatnonzero(touchable)
        self._bounds = np.zeros(len(self._entity_numbers), _TouchBounds.dtype)
        self._bounds["low"] = np.inf
        self._bounds["high"] = -np.inf
        self._effects = np.zeros(len(self._bounds) + 1, int)  # for each entity; the last is for _NO_ENTITY
        self._grow_bounds()

    def replay(self, commands: Array) -> Array:
        """As `Simulator.replay`, in the game, which is left at the end of the commands."""
        self._game.restore(self._start_snapshot)
        return np.concatenate([self.start, self._game.play(commands[None])[0]])

    def root_beam(self, commands: Array, heuristic: Heuristic) -> Beam:
        """As `Simulator.root_beam`, with a snapshot of the game at that point."""
        beam = super().root_beam(commands, heuristic)
        pending = np.zeros((1, _MAX_PENDING, self.action_frames), COMMAND)
        beam.checkpoints = _Checkpoints(np.array([self._game.snapshot()]), pending, np.zeros(1, int))
        return beam

    def confirm(self, parents: Beam, children: Beam, selected: Array, heuristic: Heuristic) -> Array:
        """Give the selected children checkpoints, in that order, and replay those that are due in the game.

        A child that came near an entity or the goal is trusted only if the game has replayed it.
        """
        nodes = children.nodes
        touched = np.empty(len(nodes), np.int32)
        _find_touched.call(self._bounds, len(self._bounds), parents.data, children.data, touched)
        doubtful = (touched != _NO_ENTITY) | (nodes["arrival"] < NEVER)
        checkpoints = _Checkpoints(*(each.take(nodes["parent"][selected], 0) for each in parents.checkpoints))
        latest = children.commands[selected]
        checkpoints.pending[np.arange(len(selected)), checkpoints.pending_counts] = latest
        checkpoints.pending_counts[:] += 1
        children.checkpoints = checkpoints
        due = np.flatnonzero(doubtful[selected] | (checkpoints.pending_counts == _MAX_PENDING))
        if len(due):
            rows = selected[due]
            estimates = children.states["velocity"][rows]
            self._correct(parents, children, rows, self._replay_pending(checkpoints, due), heuristic)
            affected = (abs(children.states["velocity"][rows] - estimates) > 1).any(1)
            np.add.at(self._effects, touched[rows[affected]], 1)
        doubtful[selected] = False
        return np.asarray(~doubtful)

    def recorder(self, commands: Array) -> Callable[[StrPath], None]:
        """As `Simulator.recorder`, but the recording is of the whole game, from its beginning."""
        game = self._game_at_start.fork()
        game.run(commands)
        return partial(verify.save_game, game=game)

    def untried_triggers(self) -> Array:
        """Where a player would be at the centre of each trigger or mover that has seldom had an effect."""
        bounds = self._bounds[self._effects[:-1] < _ENOUGH_EFFECTS]
        return np.asarray((bounds["low"] + bounds["high"]) / 2 - (0, 0, maps.PLAYER_MINS[2]))

    def _replay_pending(self, checkpoints: _Checkpoints, due: Array) -> Array:
        """Bring these checkpoints up to date. Return the states in each one's last macro-action."""
        game = self._game
        snapshots, pending, counts = checkpoints
        played = bytearray()
        for index in due.tolist():
            game.restore(snapshots[index])
            commands = pending[index, : counts[index]].reshape(1, -1)
            played += game.play(commands)[0, -self.action_frames :].tobytes()
            snapshots[index] = game.snapshot()
        self.frames_played += int(counts[due].sum()) * self.action_frames
        counts[due] = 0
        self._grow_bounds()
        return np.frombuffer(played, PLAYER_STATE).reshape(len(due), self.action_frames)

    def _correct(self, parents: Beam, children: Beam, rows: Array, real: Array, heuristic: Heuristic) -> None:
        """Replace the estimates in these rows by the game's `real` frames, and evaluate the nodes afresh."""
        nodes = children.nodes.take(rows)
        corrected = Beam(nodes, real.take(-1, 1), children.commands.take(rows, 0), children.msec)
        for name in ("distance", "anchor"):  # playing builds on these, so they go back to the parent's
            nodes[name] = parents.nodes[name][nodes["parent"]]
        check_goal.call(self.goal, corrected.data, real, 0, self.action_frames)
        evaluate.call(heuristic.data, self.graph.data, self.controller, corrected.data)
        children.nodes.put(rows, nodes)
        children.states.put(rows, corrected.states)

    def _grow_bounds(self) -> None:
        """Make each entity's bounds cover every place where it has been seen."""
        entities = self._game.entities.take(self._entity_numbers, mode="clip")
        bounds = self._bounds
        bounds["low"] = np.fmin(bounds["low"], entities["absmin"] - maps.PLAYER_MAXS - _BOUNDS_MARGIN)
        bounds["high"] = np.fmax(bounds["high"], entities["absmax"] - maps.PLAYER_MINS + _BOUNDS_MARGIN)
