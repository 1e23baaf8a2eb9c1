"""A game's doors, lifts and other brush entities as a tracer's solids, for queries from outside the game."""

import numpy as np

from verimove.compiled import kernel
from verimove.game.constants import MAX_ENTITIES
from verimove.game.state import ServerContext
from verimove.game.syscalls.entities import entity_numbered
from verimove.lowlevel.bounds import address_of
from verimove.lowlevel.structs import allocate
from verimove.lowlevel.vectors import f32, splat, with_lane
from verimove.maps import TraceScratch, World
from verimove.maps.collision import AABB_LIMIT, LANES, ModelInstance, Tracer, pack_aabbs, set_transform


class SolidsScratch(TraceScratch):
    """A thread's scratch space, whose tracer has room for the solids of any game."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        # The solids move, so their quantised AABBs cover everything, and only their own AABBs cull them.
        corners = np.full((MAX_ENTITIES, 3), AABB_LIMIT)
        self.arrays["solid_aabbs"] = pack_aabbs(
            -corners, corners, np.arange(MAX_ENTITIES), np.array([MAX_ENTITIES])
        )[0]
        self.arrays["solids"] = allocate(ModelInstance, MAX_ENTITIES)
        for name in ("solids", "solid_aabbs"):
            self.tracer[name] = address_of(self.arrays[name])


@kernel
def copy_solids(server: ServerContext, tracer: Tracer, mask: int) -> None:
    """Make the linked brush entities with contents of `mask` the solids of a `SolidsScratch`'s tracer."""
    hot = server.state.hot
    count = 0
    for number in range(min(hot.entity_count, MAX_ENTITIES)):
        if not hot.entity_sectors[number]:
            continue
        entity = entity_numbered(server, number)
        if entity.bmodel and entity.contents & mask and 0 < entity.modelindex < server.level.model_count:
            solid = tracer.solids[count]
            root = server.level.models[entity.modelindex].root
            set_transform(solid, root, entity.currentOrigin, entity.currentAngles)
            solid.lo = with_lane(entity.absmin, 3, f32(-1))
            solid.hi = with_lane(entity.absmax, 3, f32(1))
            solid.entity = number
            count += 1
    tracer.solid_count = count
    for spare in range(count, count + -count % LANES):  # the broad phase offers whole groups
        tracer.solids[spare].lo = splat(AABB_LIMIT * AABB_LIMIT)
