"""Finding the triggers that a player touches, as `G_TouchTriggers` does.

The broad phase cuts each axis into slabs. A slab has a bit for each run of triggers that a player in it may
touch, so three loads show that none is near, however many the map has.
"""

from typing import Annotated

import numpy as np

from verimove.compiled import inline
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec, allocate
from verimove.lowlevel.vectors import any_lane, f32, maximum, minimum, splat, vec, zero
from verimove.maps.bsp import WORLD_EDGE
from verimove.maps.collision.clip_map import ModelInstance, TraceHit, Tracer
from verimove.maps.collision.entity_clip import trace_transformed
from verimove.maps.collision.trace_work import Hull, init_hull
from verimove.maps.spawning import GameName
from verimove.maps.triggers import MapTrigger, map_triggers
from verimove.maps.world import World

_RANGE = 40, 40, 52  # the game tests only the entities that are within this of a player's origin
_SLABS = 128
_RUNS = 63  # the bits of an int64, less its sign
_ALL_CONTENTS = -1


class TriggerTable(Struct):
    """A map's triggers as kernels read them."""

    corner: Vec  # where the first slabs begin; they and the last ones reach outwards without end
    slabs_per_unit: Vec
    triggers: Ptr[MapTrigger]
    instances: Ptr[ModelInstance]  # the brushes of each
    count: Int64
    run_length: Int64
    slabs: Annotated[Ptr[Int64], Inline(3 * _SLABS)]


class PreparedTriggers:
    """The `TriggerTable` of a world in a game, at `address`. This keeps it and its arrays alive."""

    def __init__(self, world: World, game: GameName) -> None:
        self._triggers = triggers = map_triggers(world, game)
        self._instances = world._instances(triggers["model"], triggers["origin"], None)
        self._table = table = allocate(TriggerTable, 1)
        self.address = address_of(table)
        table["triggers"] = address_of(triggers)
        table["instances"] = address_of(self._instances)
        table["count"] = len(triggers)
        table["run_length"] = run_length = -(-len(triggers) // _RUNS)
        if not len(triggers):
            return
        reach = np.array(_RANGE, np.float32) + 1  # which covers the rounding of the game's sums
        ends = np.clip([triggers["absmin"] - reach, triggers["absmax"] + reach], -WORLD_EDGE, WORLD_EDGE)
        width = (np.ptp(ends, (0, 1)) + 1) / (_SLABS - 4)  # so that the outermost slabs are empty
        table["corner"][0, :3] = corner = ends.min((0, 1)) - 2 * width
        table["slabs_per_unit"][0, :3] = scale = 1 / width
        first, last = np.clip((ends - corner) * scale, 0, _SLABS - 1).astype(int)
        slabs = table["slabs"].reshape(3, _SLABS)
        for index, axis in np.ndindex(first.shape):
            slabs[axis, first[index, axis] : last[index, axis] + 1] |= 1 << index // run_length


@inline
def runs_near(table: TriggerTable, origin: Vec) -> int:
    """A bit for each run of `run_length` triggers, which is set if a player at `origin` may touch one."""
    slab = (origin - table.corner) * table.slabs_per_unit
    slab = minimum(maximum(slab, zero()), splat(f32(_SLABS - 1)))  # a NaN becomes 0
    slabs = table.slabs
    return slabs[int(slab.x)] & slabs[_SLABS + int(slab.y)] & slabs[2 * _SLABS + int(slab.z)]


@inline
def touches_trigger(tracer: Tracer, table: TriggerTable, index: int, origin: Vec, box: Hull) -> bool:
    """`SV_AreaEntities` and then `SV_EntityContact`, for one trigger and a player's box at `origin`."""
    trigger = table.triggers[index]
    reach = vec(f32(_RANGE[0]), f32(_RANGE[1]), f32(_RANGE[2]))
    if any_lane((trigger.absmin > origin + reach) | (trigger.absmax < origin - reach)):
        return False
    hit = local(TraceHit)
    hull = init_hull(local(Hull), origin + box.mins, origin + box.maxs, False)
    trace_transformed(tracer, hit, table.instances[index], hull, zero(), zero(), _ALL_CONTENTS)
    return hit.startsolid
