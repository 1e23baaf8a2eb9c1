"""`Simulator`: playing a macro-action for each node of a beam, under a model of movement."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from verimove import verify
from verimove.arguments import Array
from verimove.compiled import entry
from verimove.io import StrPath
from verimove.layouts import PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import Ptr, Vec3
from verimove.lowlevel.vectors import f32
from verimove.maps import World, length
from verimove.movement import COMMAND, PLAYER_STATE, Model, Quake3
from verimove.movement.quake3 import PM_NORMAL
from verimove.tasks.places import GOAL_RADIUS
from verimove.tasks.reach.beam import NEVER, NO_CELL, Beam, BeamData, BeamNode
from verimove.tasks.reach.cell_graph import CellGraph
from verimove.tasks.reach.controller import Controller, calibrate, write_commands
from verimove.tasks.reach.heuristics import Heuristic, evaluate
from verimove.threads import MAX_THREADS, thread_count, together

ARRIVAL_RADIUS = GOAL_RADIUS - 0.01  # so that any arithmetic finds a route's end within the goal's radius
_ACTION_MSEC = 64
_NOMINAL_SPEED_FACTOR = 1.6  # a good player's speed, over that of running
_MIN_RUNNING_SPEED = 320
_BLOCK_ROWS = 384  # that are played together, and so stay in a core's cache
_MIN_ROWS_PER_THREAD = 96


@entry("the search's goal test")
def check_goal(goal: Ptr[Vec3], beam: BeamData, states: Ptr[PlayerState], first: int, frames: int) -> None:
    """Update the nodes' distances and arrivals from `states` (nodes, frames), which begin at frame `first`.

    This alone decides whether a node arrives, whatever its cost. An arrival is interpolated within its frame,
    so that a route can improve by less than a frame at a time.
    """
    for row in range(beam.count):
        node = beam.nodes[row]
        if first == 0:
            node.least_distance = f32(NEVER)
            node.arrival = f32(NEVER)
        for frame in range(frames):
            ps = states[row * frames + frame]
            distance = length(ps.origin - goal[0]) if ps.pm_type == PM_NORMAL else f32(NEVER)
            if distance <= ARRIVAL_RADIUS and node.arrival == NEVER:
                fraction = 0.0
                if node.distance > ARRIVAL_RADIUS:
                    fraction = (node.distance - ARRIVAL_RADIUS) / (node.distance - distance)
                node.arrival = f32(first + frame + min(max(fraction, 0.01), 0.99))  # strictly in the frame
            node.distance = distance
            node.least_distance = min(node.least_distance, distance)


class Simulator:
    """The problem to be solved, the means to play it, and the cell graph of all that has been played.

    `start` is one state, of shape (1,). `GameSimulator` overrides the methods in which a whole game differs
    from movement alone.
    """

    branching = 2  # the usual number of children of a node
    min_beam_width = 96
    max_beam_width = 16384

    def __init__(
        self, world: World, model: Model, start: Array, goal: Array, msec: int, threads: int | None
    ) -> None:
        self.world = world
        self.model = model
        self.start = start
        self.goal = np.ascontiguousarray(goal, np.float32)
        self.msec = msec
        self.action_frames = max(round(_ACTION_MSEC / msec), 1)
        self.frames_played = 0  # the measure of the search's work
        self.graph = CellGraph(_NOMINAL_SPEED_FACTOR * max(float(start["speed"][0]), _MIN_RUNNING_SPEED))
        self._key_sets, self._strafe_angles = calibrate(model, start, msec)
        self.controller = np.zeros(1, Controller.dtype)
        self.controller["key_sets"] = address_of(self._key_sets)
        self.controller["strafe_angles"] = address_of(self._strafe_angles)
        self.controller["key_set_count"] = len(self._key_sets)
        self.controller["pitch_offset"] = model.pitch_offset
        self.controller["action_frames"] = self.action_frames
        self.controller["msec"] = msec
        self.controller["may_tap"] = not isinstance(model, Quake3)
        self._threads = thread_count(threads, MAX_THREADS)

    def replay(self, commands: Array) -> Array:
        """The start, and then the state after each of the commands (F,)."""
        return np.concatenate([self.start, self.model.record(self.world, self.start, commands[None])[0]])

    def root_beam(self, commands: Array, heuristic: Heuristic) -> Beam:
        """A beam of the one player that these commands (F,) lead to. Its cell is added to the graph."""
        states = self.replay(commands)[-1:].copy()
        nodes = np.zeros(1, BeamNode.dtype)
        nodes["cell"] = NO_CELL
        nodes["anchor"] = len(commands) if heuristic.data["reference_frames"][0] else NO_CELL
        nodes["distance"] = np.linalg.norm(states["origin"] - self.goal)
        no_commands = np.zeros((1, self.action_frames), COMMAND)
        beam = Beam(nodes, states, no_commands, len(commands) * self.msec)
        evaluate.call(heuristic.data, self.graph.data, self.controller, beam.data)
        self.graph.add_moves(beam, beam, np.ones(1, bool))  # as its own parent, so it adds no edge
        return beam

    def play(self, parents: Beam, nodes: Array, heuristic: Heuristic) -> Beam:
        """Play each child node's action from its parent's state, and evaluate where it ends.

        Threads take blocks of rows and only read the graph, so the result is the same for any number of them.
        """
        count = len(nodes)
        # np.empty would look into each of a state's fields, which is slow.
        states = np.ndarray(count, PLAYER_STATE, np.empty(count * self.start.itemsize, np.uint8))
        commands = np.empty((count, self.action_frames), COMMAND)
        msec = parents.msec + self.action_frames * self.msec
        children = Beam(nodes, states, commands, msec)
        threads = thread_count(self._threads, count // _MIN_ROWS_PER_THREAD)
        blocks = threads * math.ceil(count / (_BLOCK_ROWS * threads))
        queue = iter(range(blocks))

        def work() -> None:
            for block in queue:
                rows = slice(count * block // blocks, count * (block + 1) // blocks)
                part = children if blocks == 1 else Beam(nodes[rows], states[rows], commands[rows], msec)
                self._play_block(parents, part, heuristic)

        together(work, [()] * threads)
        self.frames_played += commands.size
        return children

    def confirm(self, parents: Beam, children: Beam, selected: Array, heuristic: Heuristic) -> Array:
        """Correct the `selected` rows if `play` is only an estimate. Return a mask of trusted children."""
        return np.ones(len(children.nodes), bool)

    def recorder(self, commands: Array) -> Callable[[StrPath], None]:
        """A function that saves the route of these commands (1, F) as a recording."""
        return partial(verify.save, model=self.model, world=self.world, states=self.start, commands=commands)

    def untried_triggers(self) -> Array:
        """The places (N, 3) of entities that may move a player, and have seldom been seen to."""
        return np.zeros((0, 3))

    def _play_block(self, parents: Beam, block: Beam, heuristic: Heuristic) -> None:
        states = parents.states.take(block.nodes["parent"])
        for frame in range(self.action_frames):
            write_commands.call(self.controller, block.data, states, block.commands, frame)
            states = self.model.run(self.world, states, block.commands[:, frame : frame + 1], threads=1)
            check_goal.call(self.goal, block.data, states, frame, 1)
        block.states[:] = states
        evaluate.call(heuristic.data, self.graph.data, self.controller, block.data)
