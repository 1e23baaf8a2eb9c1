"""The data of a beam search: macro-actions, the beam's nodes, and the tree of their ancestors."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verimove.arguments import Array
from verimove.layouts import PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import Ptr, Struct, UInt8, Vec3
from verimove.movement import COMMAND

NEVER = 1e9  # an infinite cost, time or distance
NO_CELL = -1
# The stances. JUMP presses the key only on the ground, and TAP_JUMP also taps it in the air, for wall jumps.
RUN, JUMP, TAP_JUMP, CROUCH = range(4)
_PRUNING_INTERVAL = 16  # levels of the search tree


class MacroAction(Struct):
    """What a player tries to do for about 64 ms. `controller.py` turns it into a command for each frame."""

    heading: float  # the direction to move in, in radians
    angle_offset: float  # added to the best strafe angle. At -pi the player just pushes along its heading
    pitch: float  # in radians; it matters only in water
    keys: UInt8  # an index into `Controller.key_sets`
    stance: UInt8  # RUN, JUMP, TAP_JUMP or CROUCH
    jump_delay: UInt8  # frames before it may jump


class BeamNode(Struct):
    """One player at the end of a macro-action. Its state is in the same row of `Beam.states`.

    A child starts as a copy of its parent, so a field that nothing updates is inherited. In a whole game a
    child may be played twice, so `GameSimulator._correct` must reset each field that playing builds on.
    """

    action: MacroAction  # the one that led here
    aim: Vec3  # the direction in which the heuristic would have it go on
    parent: int  # a row of the previous beam
    cell: int  # a row of the cell graph, or NO_CELL
    anchor: int  # for the heuristic: the last cell with a waypoint, or the nearest frame of the reference
    cost: float  # the heuristic's, in seconds; at NEVER, the node gets no children but may still arrive
    distance: float  # to the goal, in map units; NEVER while the player is out of play
    least_distance: float  # to the goal, in any frame of this macro-action
    arrival: float  # how many frames into this macro-action it reached the goal, or NEVER


class BeamData(Struct):
    """A `Beam` as kernels see it."""

    nodes: Ptr[BeamNode]
    states: Ptr[PlayerState]
    count: int  # of rows
    msec: int


@dataclass
class Beam:
    """Players who have all made the same number of macro-actions, with a row for each.

    `data` is the `BeamData` that points to its nodes and states, so those may be changed but never replaced.
    """

    nodes: Array  # (N,) of BeamNode
    states: Array  # (N,) of PLAYER_STATE
    commands: Array  # (N, frames of a macro-action): those of the last one
    msec: int  # since the start of the route
    checkpoints: tuple[Array, ...] = ()  # only `GameSimulator` keeps these, with a row for each selected node

    def __post_init__(self) -> None:
        fields = address_of(self.nodes), address_of(self.states), len(self.nodes), self.msec
        self.data = np.array([fields], BeamData.dtype)

    def survivors(self, selected: Array, alive: Array) -> "Beam":
        """The next beam: a copy of those of the `selected` rows for which `alive` is true."""
        rows = selected[alive]
        kept = tuple(each.compress(alive, 0) for each in self.checkpoints)
        commands = self.commands.take(rows, 0)
        return Beam(self.nodes.take(rows), self.states.take(rows), commands, self.msec, kept)


class SearchTrajectory(NamedTuple):
    """A sequence of macro-actions from the start, and the commands that they became."""

    actions: Array  # (depth,) of MacroAction
    commands: Array  # (depth, frames of a macro-action)

    @classmethod
    def empty(cls, action_frames: int) -> "SearchTrajectory":
        """The trajectory that stays at the start."""
        return cls(np.zeros(0, MacroAction.dtype), np.zeros((0, action_frames), COMMAND))

    @property
    def depth(self) -> int:
        """The number of macro-actions."""
        return len(self.actions)

    def prefix(self, depth: int) -> "SearchTrajectory":
        """Its first macro-actions."""
        return SearchTrajectory(self.actions[:depth], self.commands[:depth])

    def extended(self, actions: Array, commands: Array) -> "SearchTrajectory":
        """A copy with these macro-actions added at the end."""
        all_actions = np.concatenate([self.actions, actions])
        return SearchTrajectory(all_actions, np.concatenate([self.commands, commands]))


class _TreeLevel(NamedTuple):
    parents: Array  # rows of the previous level
    actions: Array
    commands: Array


class SearchTree:
    """The ancestors of the current beam, a level for each step, from which trajectories are read back.

    Branches that have died out are pruned, so that a long search stays small.
    """

    def __init__(self, root: SearchTrajectory) -> None:
        self._root = root
        self._levels = list[_TreeLevel]()

    def add(self, beam: Beam) -> None:
        """Add a beam whose parents are the last level."""
        nodes = beam.nodes
        self._levels.append(_TreeLevel(nodes["parent"].copy(), nodes["action"].copy(), beam.commands))
        if len(self._levels) % _PRUNING_INTERVAL == 0:
            self._prune()

    def trajectories(self, rows: Array) -> list[SearchTrajectory]:
        """The trajectories from the start to these rows of the last level."""
        root = self._root
        actions = np.empty((root.depth + len(self._levels), len(rows)), MacroAction.dtype)
        commands = np.empty((*actions.shape, root.commands.shape[1]), COMMAND)
        actions[: root.depth] = root.actions[:, None]
        commands[: root.depth] = root.commands[:, None]
        for depth, level in reversed(list(enumerate(self._levels, root.depth))):
            level.actions.take(rows, 0, out=actions[depth], mode="clip")
            level.commands.take(rows, 0, out=commands[depth], mode="clip")
            rows = level.parents[rows]
        return [SearchTrajectory(actions[:, i].copy(), commands[:, i].copy()) for i in range(len(rows))]

    def lazy_trajectory(self, children: Beam, row: int) -> Callable[[], SearchTrajectory]:
        """A function that returns the trajectory to a child of the last level, however the tree grows later.

        Reading a trajectory back is slow, and most are never wanted.
        """
        frozen = copy.copy(self)
        frozen._levels = self._levels.copy()
        node = children.nodes[row : row + 1]
        commands = children.commands[row : row + 1]
        return lambda: frozen.trajectories(node["parent"])[0].extended(node["action"], commands)

    def _prune(self) -> None:
        levels = self._levels
        for index in range(len(levels) - 1, 0, -1):
            with_children, parents = np.unique(levels[index].parents, return_inverse=True)
            was_pruned_before = index < len(levels) - _PRUNING_INTERVAL
            if was_pruned_before and len(with_children) == len(levels[index - 1].parents):
                break
            levels[index] = levels[index]._replace(parents=parents)
            levels[index - 1] = _TreeLevel(*(each.take(with_children, 0) for each in levels[index - 1]))
