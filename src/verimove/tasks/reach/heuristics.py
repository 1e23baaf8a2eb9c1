"""Heuristics: how promising a node is, as a cost in seconds, and in which direction it should go on.

A heuristic is of one of three kinds, by which fields of its `HeuristicData` are set:

- With a *reference* route, the cost is the time that the reference still needed from its nearest frame, plus
  penalties for departing from it.
- With a `distance_weight`, it is an estimate of the time to a target: in a straight line, or by the
  *waypoints* that `ShortestPaths` gives each cell.
- With neither, it rewards speed in any direction.

The last two add penalties from the cell graph, and a reward for height.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.layouts import ENTITY_NONE, PlayerState
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import dot, f32, sqrt, vec, with_z
from verimove.maps import length
from verimove.movement.quake3 import PM_NORMAL
from verimove.tasks.places import GOAL_RADIUS
from verimove.tasks.reach.beam import NEVER, NO_CELL, BeamData, BeamNode, MacroAction
from verimove.tasks.reach.cell_graph import MIN_EDGE_SECONDS, CellGraph, GraphData, find_cell, horizontal
from verimove.tasks.reach.controller import Controller

_ABSURD = 1e7  # a coordinate or a speed that only a broken module gives
_NO_WAYPOINT_PENALTY = 0.01  # seconds, for being in a cell from which no path is known
_WAYPOINT_HEIGHT_SCALE = 0.5  # how much height counts in the distance to a waypoint
_MIN_AIM_LENGTH = f32(8)  # map units
# Speed is worth no more than the time in which to use it, so its weights are capped at shares of that time.
_APPROACH_CAP = 0.8
_SPEED_CAP = 0.3
_REFERENCE_HEIGHT_SCALE = f32(0.4)  # how much height counts in the distance from the reference
_MATCH_WINDOW = 3  # macro-actions of the reference, in which a node's nearest frame is looked for
_MATCH_VELOCITY_SECONDS = f32(0.02)  # turns a difference of velocity into a distance, in that search
_AIM_AHEAD_FRAMES = 24  # on the reference
_MIN_REFERENCE_SPEED = f32(100)


class Waypoint(Struct):
    """A point to head for, and the estimated time from there to the goal."""

    point: Vec3
    seconds_left: float


class HeuristicData(Struct):
    """A `Heuristic` as kernels see it. A weight of 0 switches its term off."""

    waypoints: Ptr[Waypoint]  # one for each cell. At index NO_CELL is the target itself
    reference: Ptr[PlayerState]  # one for each frame of the reference route
    reference_actions: Ptr[MacroAction]
    waypoint_count: int
    reference_frames: int
    distance_weight: float  # 1 if the time to the target counts in full
    approach_weight: float  # seconds of the velocity towards the target that count as distance covered
    speed_weight: float  # the same for speed in any horizontal direction
    height_weight: float  # units of distance that a unit of height is worth, up to `goal_height`
    tracking_weight: float  # units of distance that a unit to the side of the reference costs
    velocity_tracking_weight: float  # the same for a velocity across that of the reference
    visit_penalty: float  # seconds, times the logarithm of a cell's visits in all beam searches so far
    lateness_penalty: float  # for each second by which an earlier beam search came to the cell sooner
    exploration_rate: float  # the share of sampled headings that ignore the node's aim and velocity
    predict_landing: bool  # whether a player in the air counts as being where it will fall past the target
    goal_height: float
    min_height: float  # a player below this has fallen out of the map


class Heuristic:
    """A `HeuristicData` in `data`, and the arrays that it points to.

    Each keyword sets the field of its name. It heads straight for the `target`, unless it is given
    `waypoints` or a route to `track`.
    """

    def __init__(self, target: Array, waypoints: Array | None = None, **fields: Any) -> None:
        self.data = np.zeros(1, HeuristicData.dtype)
        for name, value in fields.items():
            self.data[name] = value
        self._waypoints = np.array([(target, 0)], Waypoint.dtype)
        if waypoints is not None:
            self._waypoints = np.concatenate([self._waypoints, waypoints])
        self.data["waypoint_count"] = len(self._waypoints) - 1
        self.data["waypoints"] = address_of(self._waypoints) + Waypoint.dtype.itemsize

    def track(self, states: Array, actions: Array) -> None:
        """Make a route the reference, given its state in each frame and its macro-actions."""
        self._states = states
        # A node that is anchored at the last frame reads up to two actions past the end.
        self._actions = np.concatenate([actions, actions[-1:], actions[-1:]])
        self.data["reference"] = address_of(self._states)
        self.data["reference_frames"] = len(states)
        self.data["reference_actions"] = address_of(self._actions)


class ShortestPaths:
    """The quickest path from each cell to the goal, over the edges so far, by Dijkstra's algorithm.

    The goal is one more vertex. It has an edge from each cell that lies within its radius, and from each of
    `entry_cells`, from which some player reached it.
    """

    def __init__(self, graph: CellGraph, goal: Array, entry_cells: list[int]) -> None:
        edges = graph.edges
        goal_vertex = len(graph.cells)
        vertices = goal_vertex + 1
        self._points = np.vstack([graph.cells["point"], goal])
        self._speed = graph.nominal_speed
        distances = np.linalg.norm(self._points[:-1] - goal, axis=1)
        last_cells = np.union1d(np.flatnonzero(distances <= GOAL_RADIUS), np.array(entry_cells, int))
        sources = edges["key"] >> 32
        targets = edges["key"] & 0xFFFFFFFF
        seconds = np.concatenate([edges["seconds"], distances[last_cells] / self._speed + MIN_EDGE_SECONDS])
        heads = np.concatenate([targets, np.full(len(last_cells), goal_vertex)])
        tails = np.concatenate([sources, last_cells])
        reversed_graph = csr_array((seconds, np.array([heads, tails], np.int32)), (vertices, vertices))
        self._seconds, successors = dijkstra(reversed_graph, indices=goal_vertex, return_predecessors=True)
        self._next = np.where(successors < 0, np.arange(vertices), successors)
        teleporters = sources[edges["is_teleport"] & (self._next[sources] == targets)]
        self._next[teleporters] = teleporters  # nobody should head for the far side of one

    def waypoints(self, doublings: int) -> Array:
        """For each cell, the `Waypoint` that lies 2 ** `doublings` edges further along its path."""
        ahead = self._next
        for _ in range(doublings):
            ahead = ahead[ahead]
        waypoints = np.zeros(len(ahead) - 1, Waypoint.dtype)
        waypoints["point"] = self._points[ahead[:-1]]
        offsets = (waypoints["point"] - self._points[:-1]) * (1, 1, _WAYPOINT_HEIGHT_SCALE)
        seconds_to_waypoint = np.linalg.norm(offsets, axis=1) / self._speed
        waypoints["seconds_left"] = np.minimum(self._seconds[:-1] - seconds_to_waypoint, NEVER)
        return waypoints


@inline
def _ballistic_travel(ps: PlayerState, rise: float) -> Vec:
    """How far a player flies until it falls past a height `rise` above it; zero if it never gets so high."""
    climb = ps.velocity.z
    gravity = f32(ps.gravity)
    discriminant = climb * climb - f32(2) * gravity * rise
    seconds = f32(0)
    if ps.groundEntityNum == ENTITY_NONE and discriminant > 0 and gravity > 0:
        seconds = max(climb + sqrt(discriminant), f32(0)) / gravity
    return horizontal(ps.velocity) * seconds


@inline
def _waypoint_cost(
    heuristic: HeuristicData, graph: GraphData, node: BeamNode, ps: PlayerState, cell: int
) -> float:
    """The time to the goal by the cell's waypoint: failing that, by the last one passed, or by the target."""
    has_waypoint = 0 <= cell < heuristic.waypoint_count and heuristic.waypoints[cell].seconds_left < NEVER
    if has_waypoint:
        node.anchor = cell
    waypoint = heuristic.waypoints[node.anchor]
    aim = waypoint.point - ps.origin
    if heuristic.predict_landing:
        aim = aim - _ballistic_travel(ps, aim.z)
    node.aim = aim
    distance = length(with_z(aim, aim.z * f32(_WAYPOINT_HEIGHT_SCALE)))
    seconds_left = distance / graph.nominal_speed + waypoint.seconds_left
    approach_speed = dot(horizontal(ps.velocity), aim) / max(length(horizontal(aim)), _MIN_AIM_LENGTH)
    horizon = max(seconds_left, 0.0)
    credit = min(heuristic.approach_weight, _APPROACH_CAP * horizon) * approach_speed
    credit += min(heuristic.speed_weight, _SPEED_CAP * horizon) * length(horizontal(ps.velocity))
    return seconds_left - credit / graph.nominal_speed + (0.0 if has_waypoint else _NO_WAYPOINT_PENALTY)


@inline
def _flattened(v: Vec) -> Vec:
    return v * vec(f32(1), f32(1), _REFERENCE_HEIGHT_SCALE)


@inline
def _advance_anchor(heuristic: HeuristicData, node: BeamNode, ps: PlayerState, window: int) -> None:
    """Move the node's anchor on to the frame of the reference, within a window, that is most like it."""
    least = f32(NEVER)
    for frame in range(node.anchor, min(node.anchor + window + 1, heuristic.reference_frames)):
        sample = heuristic.reference[frame]
        difference = length(_flattened(ps.origin - sample.origin))
        difference += length(horizontal(ps.velocity - sample.velocity)) * _MATCH_VELOCITY_SECONDS
        if difference <= least:
            least = difference
            node.anchor = frame


@inline
def _tracking_cost(
    heuristic: HeuristicData, graph: GraphData, node: BeamNode, ps: PlayerState, msec: int
) -> float:
    """The time that the reference still needed from the node's anchor, adjusted for how the node differs.

    Being ahead or faster along the reference's direction lowers the cost. Any other difference raises it.
    """
    last = heuristic.reference_frames - 1
    sample = heuristic.reference[node.anchor]
    node.aim = heuristic.reference[min(node.anchor + _AIM_AHEAD_FRAMES, last)].origin - ps.origin
    speed = max(length(horizontal(sample.velocity)), _MIN_REFERENCE_SPEED)
    direction = horizontal(sample.velocity) / speed
    position_error = ps.origin - sample.origin
    velocity_error = ps.velocity - sample.velocity
    ahead = dot(position_error, direction)
    faster = dot(velocity_error, direction)
    seconds_left = (last - node.anchor) * msec / 1000 - ahead / speed
    position_across = _flattened(position_error - direction * ahead)
    velocity_across = _flattened(_flattened(velocity_error - direction * faster))
    penalty = heuristic.tracking_weight * length(position_across)
    penalty += heuristic.velocity_tracking_weight * length(velocity_across)
    credit = min(heuristic.approach_weight, _APPROACH_CAP * max(seconds_left, 0.0)) * faster
    return seconds_left + (penalty - credit) / graph.nominal_speed


@inline
def _exploring_cost(
    heuristic: HeuristicData, graph: GraphData, node: BeamNode, ps: PlayerState, msec: int
) -> float:
    """The cost when there is no reference: by distance or speed, by the cell's history, and by height."""
    cell_row = find_cell(graph, ps)
    if heuristic.distance_weight:
        cost = heuristic.distance_weight * _waypoint_cost(heuristic, graph, node, ps, cell_row)
    else:
        node.aim = ps.velocity
        cost = -heuristic.speed_weight * length(horizontal(ps.velocity)) / graph.nominal_speed
    if cell_row != NO_CELL:
        cell = graph.cells[cell_row]
        for_visits = heuristic.visit_penalty * math.log1p(cell.visits)
        for_lateness = heuristic.lateness_penalty * (msec - cell.msec) / 1000
        cost += for_visits + for_lateness
    return cost - heuristic.height_weight * min(ps.origin.z, heuristic.goal_height) / graph.nominal_speed


@entry("the search's heuristics")
def evaluate(heuristic: HeuristicData, graph: GraphData, controller: Controller, beam: BeamData) -> None:
    """Set the `cost`, `aim` and `anchor` of a beam's nodes, from their states."""
    for row in range(beam.count):
        node = beam.nodes[row]
        ps = beam.states[row]
        in_play = ps.pm_type == PM_NORMAL and ps.origin.z > heuristic.min_height
        if not (in_play and length(ps.origin + ps.velocity) < _ABSURD):
            cost = NEVER
        elif heuristic.reference_frames:
            _advance_anchor(heuristic, node, ps, _MATCH_WINDOW * controller.action_frames)
            cost = _tracking_cost(heuristic, graph, node, ps, controller.msec)
        else:
            cost = _exploring_cost(heuristic, graph, node, ps, beam.msec)
        node.cost = f32(cost)
