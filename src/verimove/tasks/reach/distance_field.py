"""A distance field: the estimated time from each cell of the roadmap to one goal, by Dijkstra's algorithm."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from verimove import maps
from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import f32, with_z
from verimove.maps import length
from verimove.tasks import places
from verimove.tasks.reach.actions import NEVER, NO_ROW
from verimove.tasks.reach.roadmap import AT_TELEPORTER, Roadmap, RoadmapData, find_cell, roadmap_data

_HEIGHT_SCALE = f32(0.5)  # how much a height counts beside a level distance
_FALL_COST = 0.3  # units of level distance that a unit of falling is worth
_CARRIED_COST = 0.5  # likewise for a unit along a pad's flight
_LEAST_LENGTH = 1  # of an edge, since SciPy takes a weight of 0 for no edge
_SEED_RADIUS = 96  # of the cells around a goal from which the paths are grown
_LIFTS = 0, -32, 32  # at which a cell is looked for, since the flood leaves holes between its sizes of cell
_WAYPOINT_DOUBLINGS = 3  # a cell's waypoint is 2 ** this many edges along its path


class Terrain(NamedTuple):
    """How many units of walking a field would go to avoid one unit of each."""

    climbing: float  # higher than a jump goes
    flying: float  # with no floor near
    teleporting: float  # this is for each use of a teleporter, many of which only put a player back


class Waypoint(Struct):
    """Where to head from a cell, and how long the way to the goal is.

    From an origin in the cell, it takes `seconds` plus `pace` for each unit between the origin and `point`.
    """

    point: Vec3
    seconds: float  # NEVER if no way is known
    pace: float


class FieldData(Struct):
    """A `DistanceField` as kernels see it."""

    roadmap: RoadmapData
    waypoints: Ptr[Waypoint]  # for each cell
    most_seconds: float  # from any cell that has a way


class DistanceField:
    """The ways over a `roadmap` to any of a goal's `shapes`, for a player who goes at a `speed`."""

    def __init__(self, roadmap: Roadmap, shapes: Array, terrain: Terrain, speed: float) -> None:
        self._table = roadmap.table
        points = roadmap.points
        count = len(points)
        nearest, seeds, seed_lengths = _seeds(roadmap, shapes)
        lengths = np.concatenate([_edge_lengths(roadmap, terrain), seed_lengths + _LEAST_LENGTH])
        starts = np.append(roadmap.targets.searchsorted(np.arange(count + 1)), len(lengths)).astype(np.int32)
        backwards = csr_array(
            (lengths, np.append(roadmap.sources, seeds).astype(np.int32), starts), (count + 1,) * 2
        )
        distances, successors = dijkstra(backwards, indices=count, return_predecessors=True)
        is_last = successors[:count] == count
        stays = is_last | (successors[:count] < 0) | (roadmap.cells["kind"] == AT_TELEPORTER)
        ahead = np.where(stays, np.arange(count), successors[:count])
        for _ in range(_WAYPOINT_DOUBLINGS):
            ahead = ahead[ahead]
        has_way = np.isfinite(distances[:count])
        distances = np.where(has_way, distances[:count], 0)
        self._most_seconds = distances.max() / speed
        self._waypoints = waypoints = np.zeros(count, Waypoint.dtype)
        waypoints["point"] = np.where(is_last[ahead, None], nearest[ahead], points[ahead])
        spans = np.linalg.norm((waypoints["point"] - points) * (1, 1, _HEIGHT_SCALE), axis=1)
        paces = np.maximum(
            (distances - np.where(is_last[ahead], 0, distances[ahead])) / (spans + _SEED_RADIUS), 1
        )
        waypoints["pace"] = paces / speed
        waypoints["seconds"] = np.where(has_way, (distances - paces * spans) / speed, NEVER)

    @property
    def data(self) -> Array:
        """Its `FieldData`."""
        data = np.zeros(1, FieldData.dtype)
        data["roadmap"] = roadmap_data(self._table)
        data["waypoints"] = address_of(self._waypoints)
        data["most_seconds"] = self._most_seconds
        return data

    def seconds(self, origins: Array) -> Array:
        """The estimates from these origins (N, 3), or NEVER."""
        seconds = np.empty(len(origins), np.float32)
        _seconds_from_all.call(self.data, np.ascontiguousarray(origins, np.float32), len(origins), seconds)
        return seconds


def _edge_lengths(roadmap: Roadmap, terrain: Terrain) -> Array:
    """What each edge is worth, in units of walking."""
    east, north, rise = (axis[roadmap.targets] - axis[roadmap.sources] for axis in roadmap.points.T.copy())
    level = np.hypot(east, north)
    supported = roadmap.is_supported
    # The top of a wall is a floor, but gives no help in getting up there.
    climbing = np.where(supported[roadmap.targets] & supported[roadmap.sources], 0.5, terrain.climbing)
    flying = np.where(supported[roadmap.targets], 1, terrain.flying)
    lengths = flying * level + np.maximum(climbing * rise, -_FALL_COST * rise)
    carried = roadmap.is_carried
    teleports = roadmap.cells["kind"][roadmap.sources[carried]] == AT_TELEPORTER
    lengths[carried] = np.where(
        teleports, terrain.teleporting, _CARRIED_COST * np.hypot(level[carried], rise[carried])
    )
    return np.asarray(lengths + _LEAST_LENGTH)


def _seeds(roadmap: Roadmap, shapes: Array) -> tuple[Array, Array, Array]:
    """The goal's nearest point for each cell; the cells from which that is in reach; and their distances.

    If the roadmap does not get so far, those are the cells at its edge, or else the nearest.
    """
    points = roadmap.points
    nearest = np.zeros_like(points)
    distances = np.full(len(points), np.inf, np.float32)
    for shape in shapes:
        within = points.clip(shape["low"], shape["high"])
        to_shape = np.linalg.norm(within - points, axis=1)
        nearest = np.where((to_shape < distances)[:, None], within, nearest)
        distances = np.minimum(distances, to_shape)
    near = np.flatnonzero(distances <= _SEED_RADIUS)
    hits = roadmap.world.trace(points[near], nearest[near], maps.PLAYER_MINS, places.CROUCHED_MAXS)
    seeds = near[hits.fraction == 1]
    if not len(seeds):
        seeds = np.flatnonzero(~roadmap.cells["is_expanded"] | (distances <= distances.min() + _SEED_RADIUS))
    return nearest, seeds, distances[seeds]


@inline
def flattened_length(offset: Vec) -> float:
    """A length in which height counts for less."""
    return length(with_z(offset, offset.z * _HEIGHT_SCALE))


@inline
def seconds_by(waypoint: Waypoint, origin: Vec) -> float:
    """The estimate from an origin, by way of a waypoint."""
    return waypoint.seconds + waypoint.pace * flattened_length(waypoint.point - origin)


@kernel
def cell_with_way(field: FieldData, origin: Vec, on_ground: bool) -> int:
    """The cell of an origin, or one just below or above it, from which a way is known; or NO_ROW."""
    for lift in _LIFTS:
        row = find_cell(field.roadmap, with_z(origin, origin.z + f32(lift)), on_ground)
        if row != NO_ROW and field.waypoints[row].seconds < NEVER:
            return row
    return NO_ROW


@inline
def seconds_from(field: FieldData, origin: Vec, on_ground: bool) -> float:
    """The estimate from an origin, or NEVER."""
    row = cell_with_way(field, origin, on_ground)
    return f32(NEVER) if row == NO_ROW else seconds_by(field.waypoints[row], origin)


@entry("the search's distance fields")
def _seconds_from_all(field: FieldData, origins: Ptr[Vec3], count: int, seconds: Ptr[float]) -> None:
    for index in range(count):
        seconds[index] = seconds_from(field, origins[index], True)
