"""Many players at one moment, and playing their next stride under a model of movement."""

import dataclasses
from typing import Any

import numpy as np

from verimove import maps, movement
from verimove import threads as pool
from verimove.arguments import Array
from verimove.tasks.reach import judging, piloting, technique
from verimove.tasks.reach.records import NEVER, NO_CELL, Node, Pilot

_STRIDE_MSEC = 64
_ROWS = 384  # that are played together, and so stay in a core's cache
_FEW_ROWS = 96  # are not worth a thread


@dataclasses.dataclass
class Crowd:
    nodes: Array
    states: Array
    commands: Array  # (N, stride): of the last stride
    msec: int  # since the start
    pasts: Any = None  # what a whole game keeps for each

    def take(self, rows: Array) -> "Crowd":
        return Crowd(self.nodes.take(rows), self.states.take(rows), self.commands.take(rows, 0), self.msec)


class Players:
    """Under a model. A whole game overrides how a trail is replayed, and corrects the strides."""

    branches = 2  # the usual number of children
    # of a sweep
    narrowest = 96
    widest = 16384

    def __init__(
        self,
        world: maps.World,
        model: movement.Model,
        start: Array,
        goal: Array,
        msec: int,
        threads: int | None,
    ) -> None:
        self.world = world
        self.model = model
        self.start = start
        self.goal = goal
        self.msec = msec
        self.stride = max(round(_STRIDE_MSEC / msec), 1)
        self.threads = pool.count(threads, pool.MAX_THREADS)
        self.played = 0  # frames
        self._tables = grips, angles = technique.measure(model, start, msec)
        taps = not isinstance(model, movement.Quake3)
        fields = goal, grips.ctypes.data, angles.ctypes.data, len(grips), self.stride, msec
        self.pilot = np.array([(*fields, model.pitch_offset, taps)], Pilot.dtype)

    def replay(self, commands: Array) -> Array:
        """The start, and the state after each of the commands (F,)."""
        return np.concatenate([self.start, self.model.record(self.world, self.start, commands[None])[0]])

    def alone(self, commands: Array) -> Crowd:
        """The one player that these commands (F,) lead to."""
        states = self.replay(commands)[-1:].copy()
        nodes = np.zeros(1, Node.dtype)
        nodes["cell"] = NO_CELL
        nodes["mark"] = NO_CELL
        nodes["arrival"] = NEVER
        nodes["gap"] = nodes["nearest"] = np.linalg.norm(states["origin"] - self.goal)
        return Crowd(nodes, states, np.zeros((1, self.stride), movement.COMMAND), len(commands) * self.msec)

    def advance(self, parents: Crowd, nodes: Array, guide: Array, chart: Array) -> Crowd:
        """Play and judge each node's action. The results are the same for any number of threads."""
        count = len(nodes)
        states = np.ndarray(count, movement.PLAYER_STATE, np.empty(count * self.start.itemsize, np.uint8))
        commands = np.empty((count, self.stride), movement.COMMAND)
        children = Crowd(nodes, states, commands, parents.msec + self.stride * self.msec)
        threads = pool.count(self.threads, count // _FEW_ROWS)
        parts = threads * -(-count // (_ROWS * threads))
        waiting = iter([slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)])

        def work() -> None:
            for rows in waiting:
                self._play(parents, children, rows, guide, chart)

        pool.together(work, [()] * threads)
        self.played += commands.size
        return children

    def settle(self, parents: Crowd, children: Crowd, chosen: Array, guide: Array, chart: Array) -> Array:
        """Make the chosen children true. Returns which of all the children are."""
        return np.ones(len(children.nodes), bool)

    def lures(self) -> Array:
        """Places (N, 3) that nobody has been to, where something may happen."""
        return np.zeros((0, 3))

    def survivors(self, children: Crowd, chosen: Array, living: Array) -> Crowd:
        return children.take(chosen[living])

    def _play(self, parents: Crowd, children: Crowd, rows: slice, guide: Array, chart: Array) -> None:
        nodes = children.nodes[rows]
        commands = children.commands[rows]
        states = parents.states.take(nodes["parent"])
        count = len(nodes)
        for frame in range(self.stride):
            piloting.steer.call(self.pilot, nodes, states, commands, count, frame)
            states = self.model.run(self.world, states, commands[:, frame : frame + 1], threads=1)
            piloting.watch.call(self.pilot, nodes, states, count, frame, 1)
        judging.judge.call(self.pilot, guide, chart, nodes, states, count, children.msec)
        children.states[rows] = states
