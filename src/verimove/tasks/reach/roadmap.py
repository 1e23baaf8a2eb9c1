"""The roadmap: a graph of the map's free space, which a flood fill with a crouching player's box makes.

It knows walls, floors, pads, teleporters and deadly triggers, and nothing of what a player can jump. So it
only suggests a way. Its cells are small near floors, and ever larger in open air.
"""

import functools
import math
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from verimove import maps
from verimove.arguments import Array
from verimove.compiled import entry, inline, kernel
from verimove.layouts import MASK_PLAYERSOLID, MASK_WATER
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Elsewhere, Inline, Int64, Ptr, Struct, UInt8, Vec, Vec3, allocate
from verimove.lowlevel.vectors import all_lanes, f32, floor, maximum, minimum, vec, with_z
from verimove.maps import TRIGGER_DEADLY, TRIGGER_PUSH, TRIGGER_TELEPORT, TraceScratch, World
from verimove.maps.collision import Hull, TraceHit, Tracer, init_hull, trace_bsp
from verimove.tasks import places
from verimove.tasks.reach.actions import NO_ROW
from verimove.tasks.reach.grid import RowIndex, Table, find_or_add_row, find_row, grid_key
from verimove.tasks.reach.sweeps import MIN_WALK_NORMAL, STEP_HEIGHT, is_clear, sweep, sweep_model

# The kinds of cell. Each is a cube of the size in `_CELL_SIZES`.
ON_FLOOR, NEAR_FLOOR, NEAR_WALL, OPEN, WIDE_OPEN, AT_TELEPORTER = range(6)
_CELL_SIZES = 32.0, 32.0, 64.0, 128.0, 256.0, 32.0
_KIND_BITS = 3
_NEIGHBOURS = 10  # eight around a cell, one above and one below
_OFFSETS = ((1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0))
_OFFSETS_AND_HEIGHT = (*_OFFSETS, (0, 0, 1), (0, 0, -1))
_JUMP_HEIGHT = f32(64)  # to which a player gets by a jump and a step
_AIR_HOPS = 3, 8, 24, 255  # the flood goes so far from any floor in each of its passes
_LETHAL_DAMAGE = 5  # a frame; a trigger that hurts less may be meant to be crossed
_MAX_BARRIERS = 512
_LIFTS = 1, 9, 17, 25, 33  # that are tried, to get a player clear of a floor
_ARC_SECONDS = np.arange(0, 6, 0.04)  # at which the flight from a pad is sampled
_GRAVITY = 800


class RoadmapCell(Struct):
    """A cube of the map, and a point in it at which a player fits."""

    key: Int64
    point: Vec3
    teleporter: int  # the barrier that a cell AT_TELEPORTER touches
    kind: UInt8
    air_hops: UInt8  # edges from the nearest cell that is near a floor, as the flood came
    is_expanded: bool


class RoadmapData(Struct):
    """A `Roadmap`'s cells as kernels see them."""

    index: RowIndex
    cells: Ptr[RoadmapCell]


class _Barrier(Struct):
    """A teleporter or a deadly trigger."""

    low: Vec3  # this and the next bound the origins that touch it
    high: Vec3
    origin: Vec3
    root: int
    teleports: bool


class _Neighbours(Struct):
    rows: Annotated[Ptr[int], Inline(_NEIGHBOURS)]  # each is one more than a row, or 0


class _Flood(Struct):
    roadmap: RoadmapData
    neighbours: Ptr[_Neighbours]
    tracer: Annotated[Tracer, Elsewhere()]
    barriers: Ptr[_Barrier]
    barrier_count: int
    low: Vec3  # of the map
    high: Vec3


@inline
def _cell_key(point: Vec, kind: int) -> int:
    return grid_key(point * f32(1 / _CELL_SIZES[kind])) << _KIND_BITS | kind


@kernel
def find_cell(roadmap: RoadmapData, point: Vec, on_ground: bool) -> int:
    """The smallest cell that a point is in, or NO_ROW."""
    for attempt in range(AT_TELEPORTER):
        kind = attempt if on_ground or attempt > NEAR_FLOOR else NEAR_FLOOR - attempt
        row = find_row(roadmap.index, _cell_key(point, kind))
        if row != NO_ROW:
            return row
    return NO_ROW


@kernel
def _barrier_met(flood: _Flood, start: Vec, end: Vec) -> tuple[int, Vec]:
    """The first barrier on a move, or NO_ROW; and where the move ends."""
    hit = local(TraceHit)
    met = NO_ROW
    for index in range(flood.barrier_count):
        barrier = flood.barriers[index]
        if all_lanes((minimum(start, end) <= barrier.high) & (maximum(start, end) >= barrier.low)):
            sweep_model(
                flood.tracer, hit, barrier.root, start - barrier.origin, end - barrier.origin, True, f32(0)
            )
            if not is_clear(hit):
                met = index
                end = start if hit.startsolid else hit.endpos + barrier.origin
    return met, end


@inline
def _is_open(flood: _Flood, point: Vec, kind: int) -> bool:
    """Whether a point's cube of this kind is well clear of everything."""
    if find_row(flood.roadmap.index, _cell_key(point, kind)) != NO_ROW:
        return True
    size = f32(_CELL_SIZES[kind])
    centre = (floor(point / size) + vec(f32(0.5), f32(0.5), f32(0.5))) * size
    half = size / f32(2) + f32(_CELL_SIZES[ON_FLOOR])
    reach = size / f32(2)
    for index in range(flood.barrier_count):
        barrier = flood.barriers[index]
        if all_lanes((centre - reach <= barrier.high) & (centre + reach >= barrier.low)):
            return False
    hull = init_hull(local(Hull), vec(-half, -half, -half - _JUMP_HEIGHT), vec(half, half, half), False)
    hit = local(TraceHit)
    trace_bsp(flood.tracer, hit, 0, hull, centre, centre, MASK_PLAYERSOLID)
    return not hit.startsolid


@inline
def _kind_at(flood: _Flood, point: Vec) -> int:
    hit = local(TraceHit)
    sweep(flood.tracer, hit, point, with_z(point, point.z - _JUMP_HEIGHT))
    if hit.fraction < 1:
        if hit.normal.z >= MIN_WALK_NORMAL and _barrier_met(flood, point, hit.endpos)[0] == NO_ROW:
            return ON_FLOOR if point.z - hit.endpos.z < 1 else NEAR_FLOOR
        return NEAR_WALL
    if find_row(flood.roadmap.index, _cell_key(point, NEAR_WALL)) != NO_ROW or not _is_open(
        flood, point, OPEN
    ):
        return NEAR_WALL
    return WIDE_OPEN if _is_open(flood, point, WIDE_OPEN) else OPEN


@kernel
def _cell_at(flood: _Flood, point: Vec, teleporter: int, air_hops: int) -> int:
    """The cell of a free point, which is added if it is new. NO_ROW if a wall parts the two."""
    kind = AT_TELEPORTER if teleporter != NO_ROW else _kind_at(flood, point)
    count = flood.roadmap.index.count
    row = find_or_add_row(flood.roadmap.index, _cell_key(point, kind))
    if row == NO_ROW:
        return NO_ROW
    cell = flood.roadmap.cells[row]
    if row == count:
        cell.point = point
        cell.kind = kind
        cell.teleporter = teleporter
        cell.air_hops = 0 if kind <= NEAR_FLOOR else min(air_hops, _AIR_HOPS[-1])
        cell.is_expanded = kind == AT_TELEPORTER
    elif kind == NEAR_WALL:  # a player's box and a wall cannot both fit in a smaller cube
        hit = local(TraceHit)
        sweep(flood.tracer, hit, point, cell.point)
        return row if is_clear(hit) and _barrier_met(flood, point, cell.point)[0] == NO_ROW else NO_ROW
    return row


@inline
def _walk(flood: _Flood, hit: TraceHit, start: Vec, end: Vec) -> Vec:
    """Where a player on a floor gets to: up any step on the way, and down to the floor if that is near."""
    sweep(flood.tracer, hit, start, with_z(start, start.z + f32(2) * STEP_HEIGHT))
    raised = hit.endpos
    sweep(flood.tracer, hit, raised, with_z(end, raised.z))
    if hit.fraction < 1:
        ahead = hit.endpos
        sweep(flood.tracer, hit, start, end)
        if hit.fraction == 1:
            return end
        raised = ahead
    else:
        raised = hit.endpos
    sweep(flood.tracer, hit, raised, with_z(raised, start.z - f32(2) * STEP_HEIGHT))
    return hit.endpos


@inline
def _expand(flood: _Flood, row: int) -> None:
    """Move from a cell's point towards the middle of each cube around it."""
    cell = flood.roadmap.cells[row]
    hit = local(TraceHit)
    size = f32(_CELL_SIZES[cell.kind])
    start = cell.point
    middle = (floor(start / size) + vec(f32(0.5), f32(0.5), f32(0.5))) * size
    for index in range(_NEIGHBOURS):
        x, y, z = _OFFSETS_AND_HEIGHT[index]
        offset = vec(f32(x), f32(y), f32(z)) * size
        end = with_z(start, middle.z + offset.z) if z else with_z(middle + offset, start.z)
        if cell.kind == ON_FLOOR and not z:
            end = _walk(flood, hit, start, end)
        else:
            sweep(flood.tracer, hit, start, end)
            end = hit.endpos
        barrier, end = _barrier_met(flood, start, end)
        is_deadly = barrier != NO_ROW and not flood.barriers[barrier].teleports
        if not (hit.startsolid or is_deadly) and all_lanes((end >= flood.low) & (end <= flood.high)):
            flood.neighbours[row].rows[index] = 1 + _cell_at(flood, end, barrier, cell.air_hops + 1)
    cell.is_expanded = True


@entry("the search's roadmap")
def _fill(flood: _Flood, seeds: Ptr[Vec3], seed_count: int, seed_rows: Ptr[int]) -> None:
    """Add the seeds' cells, and flood from them until the table is full: along the floors first."""
    index = flood.roadmap.index
    for seed in range(seed_count):
        seed_rows[seed] = _cell_at(flood, seeds[seed], NO_ROW, 0)
    for most_hops in _AIR_HOPS:
        row = 0
        while row < index.count < index.capacity:
            cell = flood.roadmap.cells[row]
            if not cell.is_expanded and cell.air_hops <= most_hops:
                _expand(flood, row)
            row += 1


class Roadmap:
    """Up to `capacity` cells of a world, from a `start` and some other `seeds`. `data` is its `RoadmapData`.

    `sources` and `targets` are the rows of the ends of each edge, and `is_carried` says whether a pad or a
    teleporter moves the player along it. `triggers` names their game; with None, they do nothing.
    """

    def __init__(self, world: World, seeds: Array, capacity: int, triggers: maps.GameName | None) -> None:
        self.world = world
        effects = maps.map_triggers(world, triggers) if triggers else np.zeros(0, maps.MapTrigger.dtype)
        lethal = (effects["kind"] == TRIGGER_DEADLY) & (effects["damage"] >= _LETHAL_DAMAGE)
        barriers = effects[lethal | (effects["kind"] == TRIGGER_TELEPORT)][:_MAX_BARRIERS]
        exits = _lifted_clear(world, barriers["target"])
        arcs = [_flight(world, pad) for pad in effects[effects["kind"] == TRIGGER_PUSH][:_MAX_BARRIERS]]
        exits[barriers["kind"] != TRIGGER_TELEPORT] = seeds[0]
        points = np.concatenate([seeds, exits, *arcs]).astype(np.float32)
        self._table = Table(RoadmapCell, capacity + len(points))
        neighbours, seed_rows = self._flood(barriers, points)
        self.is_whole = bool(self.cells["is_expanded"].all())
        exit_rows, *arc_rows = np.split(
            seed_rows[len(seeds) :], np.cumsum([len(exits), *map(len, arcs)])[:-1]
        )
        self._link(neighbours, exit_rows, arc_rows)

    def _flood(self, barriers: Array, seeds: Array) -> tuple[Array, Array]:
        world = self.world
        table = np.zeros(len(barriers), _Barrier.dtype)
        table["low"] = barriers["mins"] - places.CROUCHED_MAXS
        table["high"] = barriers["maxs"] - maps.PLAYER_MINS
        table["origin"] = barriers["origin"]
        table["root"] = world._clip_map.roots[barriers["model"]]
        table["teleports"] = barriers["kind"] == TRIGGER_TELEPORT
        neighbours = np.zeros((self._table.data["capacity"][0], _NEIGHBOURS), np.int32)
        scratch = TraceScratch(world)
        flood = allocate(_Flood, 1)
        flood["roadmap"] = self.data
        flood[["neighbours", "tracer", "barriers"]] = tuple(
            map(address_of, (neighbours, scratch.tracer, table))
        )
        flood["barrier_count"] = len(table)
        flood["low"], flood["high"] = places.open_bounds(world)
        seed_rows = np.zeros(len(seeds), np.int32)
        _fill.compiled_for(world._variant).call(flood, seeds, len(seeds), seed_rows)
        self._table.data[:] = flood["roadmap"]["index"]
        return neighbours[: len(self.cells)] - 1, seed_rows

    def _link(self, neighbours: Array, exit_rows: Array, arc_rows: list[Array]) -> None:
        """A sweep holds both ways, but the only way on from a teleporter is to its exit."""
        count = len(neighbours)
        rows = np.arange(count, dtype=np.int32)
        is_edge = (neighbours != NO_ROW) & (neighbours != rows[:, None])
        starts = np.concatenate([[0], is_edge.sum(1).cumsum()])
        swept = csr_array((np.ones(starts[-1], np.int8), neighbours[is_edge], starts), (count, count))
        at_teleporter = self.cells["kind"] == AT_TELEPORTER
        entrances = np.flatnonzero(at_teleporter)
        ends = np.concatenate(
            [
                [entrances, exit_rows[self.cells["teleporter"][entrances]]],
                *([arc[:-1], arc[1:]] for arc in arc_rows),
            ],
            axis=1,
        )
        ends = np.unique(ends[:, (ends != NO_ROW).all(0) & (ends[0] != ends[1])], axis=1)
        mark = 4 * _NEIGHBOURS  # more than the sweeps between two cells can add up to
        carried = csr_array((np.full(ends.shape[1], mark, np.int8), (ends[1], ends[0])), (count, count))
        by_target = (swept + swept.T + carried).tocoo()
        is_carried = by_target.data >= mark
        kept = is_carried | ~at_teleporter[by_target.col]
        self.sources, self.targets = (
            by_target.col[kept].astype(np.int32),
            by_target.row[kept].astype(np.int32),
        )
        self.is_carried = is_carried[kept]

    @property
    def cells(self) -> Array:
        """The `RoadmapCell`s."""
        return self._table.rows

    @property
    def table(self) -> Table:
        """The cells with their index, which is all that a lookup needs."""
        return self._table

    @property
    def data(self) -> Array:
        """Its `RoadmapData`."""
        return roadmap_data(self._table)

    @functools.cached_property
    def points(self) -> Array:
        """Of the cells."""
        return np.ascontiguousarray(self.cells["point"])

    @functools.cached_property
    def floors(self) -> Array:
        """The points of the cells in which a player stands."""
        return np.asarray(self.points[self.cells["kind"] == ON_FLOOR])

    @functools.cached_property
    def is_supported(self) -> Array:
        """Whether a player in each cell has a floor to jump from, or water to swim in."""
        return np.asarray(
            (self.cells["kind"] <= NEAR_FLOOR) | (self.world.contents(self.points) & MASK_WATER != 0)
        )


def roadmap_data(table: Table) -> Array:
    """The `RoadmapData` of a table of cells."""
    data = np.zeros(1, RoadmapData.dtype)
    data["index"] = table.data
    data["cells"] = table.data["rows"]
    return data


def _lifted_clear(world: World, points: Array) -> Array:
    """Destinations often lie a little in the floor."""
    lifts = np.outer(_LIFTS, (0, 0, 1))
    tried = np.nan_to_num(points).clip(-maps.WORLD_EDGE, maps.WORLD_EDGE)[:, None] + lifts
    fits = ~world.trace(tried, tried, maps.PLAYER_MINS, places.CROUCHED_MAXS).startsolid
    return np.asarray(tried[np.arange(len(points)), fits.argmax(1)])


def _flight(world: World, pad: Array) -> Array:
    """Points on the way of a player whom a pad throws, until it meets something."""
    with np.errstate(all="ignore"):
        offset = pad["target"] - pad["source"]
    if not (0 < offset[2] < maps.WORLD_EDGE and np.isfinite(offset).all()):
        return np.zeros((0, 3))
    rising = math.sqrt(2 * offset[2] / _GRAVITY)
    start = _lifted_clear(world, ((pad["mins"] + pad["maxs"]) / 2)[None])[0]
    points = start + np.outer(_ARC_SECONDS, (*offset[:2] / rising, _GRAVITY * rising))
    points[:, 2] -= _GRAVITY / 2 * _ARC_SECONDS**2
    hits = world.trace(points[:-1], points[1:], maps.PLAYER_MINS, places.CROUCHED_MAXS)
    stops = (hits.fraction < 1) | hits.startsolid | (points[1:, 2] < world.model_bounds[0, 0, 2])
    return np.asarray(points[: stops.argmax() + 1 if stops.any() else None])
