"""The system calls that test against entities as well as the world: traces, contents and contacts."""

from typing import Annotated

from verimove.compiled import apart, inline, kernel
from verimove.game.constants import MAX_ENTITIES, WORD_BYTES, Refusal
from verimove.game.state import ServerContext
from verimove.game.syscalls import queries
from verimove.game.syscalls.entities import area_entities, entity_numbered, select_caches
from verimove.game.syscalls.queries import TraceCall
from verimove.game.syscalls.vm_memory import argument, at, begin_write, mark_dirty, refuse, words_at
from verimove.layouts import CONTENTS_BODY, ENTITY_NONE, Entity
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, f32, zero
from verimove.maps import QUAKE3E, collision
from verimove.maps.collision import Hull, ModelInstance, TraceHit

_SVF_CAPSULE = 0x400  # ioquake3 rejects the model of such an entity, and so ends the game at any query of it
_ALL_CONTENTS = -1
_NO_OWNER = -1
_BOX_STEPS = 200
_MODEL_STEPS = 20_000


class _EntityList(Struct):
    numbers: Annotated[Ptr[int], Inline(MAX_ENTITIES)]


@apart
def trace(server: ServerContext, arguments: int) -> None:
    """SV_Trace of a box."""
    _trace(server, arguments, False)


@apart
def trace_capsule(server: ServerContext, arguments: int) -> None:
    """SV_Trace of a capsule."""
    _trace(server, arguments, True)


@inline
def _trace(server: ServerContext, arguments: int, capsule: bool) -> None:
    host = server.host
    machine = host.machine
    call = queries.trace_call(machine, arguments)
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    world_hit = local(TraceHit)
    nearest_hit = local(TraceHit)
    select_caches(server, call.pass_entity)
    if capsule:
        hit = world_hit
        hull = queries.hull_of(host, local(Hull), call, True)
        queries.trace_uncached(host, hit, hull, start, end, call.mask)
    else:
        hit = queries.trace_world(host, world_hit, call, start, end)
        hull = host.hull
    if hit.fraction != f32(0):
        found = local(_EntityList).numbers
        lo, hi = collision.move_bounds(start, end, hull.mins, hull.maxs)
        count = area_entities(server, lo, hi, call.mask, False, True, found)
        only_itself = count == 1 and found[0] == call.pass_entity != ENTITY_NONE
        if count and not only_itself:
            copy(nearest_hit, hit)  # the world's answer may lie in the trace cache, which must not change
            hit = nearest_hit
            _clip_to_entities(server, hit, found, count, hull, call)
    result = at(server, call.result)
    queries.report_trace(machine, call, hit)
    mark_dirty(server, result, queries.TRACE_BYTES)


@apart
def _clip_to_entities(
    server: ServerContext, hit: TraceHit, found: Ptr[int], count: int, hull: Hull, call: TraceCall
) -> None:
    """SV_ClipMoveToEntities. The trace passes through `pass_entity`, what it owns, and its owner's others."""
    machine = server.host.machine
    pass_entity = call.pass_entity
    if QUAKE3E and not 0 <= pass_entity < MAX_ENTITIES:
        pass_entity = ENTITY_NONE
    mask = call.mask
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    entity_hit = local(TraceHit)
    owner = entity_numbered(server, pass_entity).ownerNum
    if owner == ENTITY_NONE:
        owner = _NO_OWNER
    for index in range(count):
        entity = entity_numbered(server, found[index])
        if hit.allsolid or machine.steps < 0:
            return
        related = found[index] == pass_entity or entity.ownerNum == pass_entity or entity.ownerNum == owner
        if pass_entity == ENTITY_NONE or not related:
            trace_entity(server, entity_hit, entity, hull, start, end, mask)
            collision.merge_entity_hit(hit, entity_hit, entity.number)


@kernel
def trace_entity(
    server: ServerContext, hit: TraceHit, entity: Entity, hull: Hull, start: Vec, end: Vec, mask: int
) -> None:
    """CM_TransformedBoxTrace against the model that SV_ClipHandleForEntity gives."""
    model = local(ModelInstance)
    collision.clear_hit(hit, end)
    if entity.bmodel:
        if _place_model(server, model, entity):
            collision.trace_transformed(server.host.tracer, hit, model, hull, start, end, mask)
    elif entity.svFlags & _SVF_CAPSULE:
        refuse(server, Refusal.CAPSULE)
    elif mask & CONTENTS_BODY:
        server.host.machine.steps -= _BOX_STEPS
        collision.trace_box_entity(hit, entity.currentOrigin, entity.mins, entity.maxs, hull, start, end)


@apart
def _place_model(server: ServerContext, model: ModelInstance, entity: Entity) -> bool:
    """Fill `model` with an entity's brush model where it now is. Returns False if that is refused."""
    if not 0 <= entity.modelindex < server.level.model_count:
        refuse(server, Refusal.MODEL)
        return False
    server.host.machine.steps -= _MODEL_STEPS
    root = server.level.models[entity.modelindex].root
    collision.set_transform(model, root, entity.currentOrigin, entity.currentAngles)
    return True


@apart
def point_contents(server: ServerContext, arguments: int) -> int:
    """SV_PointContents."""
    point = queries.vector(server.host.machine, arguments)
    pass_entity = argument(server, arguments, 1)
    select_caches(server, pass_entity)
    found = local(_EntityList).numbers
    model = local(ModelInstance)
    contents = queries.world_contents(server.host, point)
    for index in range(area_entities(server, point, point, 0, True, False, found)):
        entity = entity_numbered(server, found[index])
        if found[index] == pass_entity or server.host.machine.steps < 0:
            continue
        if entity.bmodel:
            if _place_model(server, model, entity):
                contents |= collision.contents_transformed(server.host.tracer, model, point)
        elif entity.svFlags & _SVF_CAPSULE:
            refuse(server, Refusal.CAPSULE)
        else:
            relative = point - entity.currentOrigin
            if not any_lane((relative > entity.maxs) | (relative < entity.mins)):
                contents |= CONTENTS_BODY
    return contents


@apart
def entity_contact(server: ServerContext, mins: Vec, maxs: Vec, entity: Entity, capsule: bool) -> bool:
    """SV_EntityContact: whether a box or a capsule, in the world's coordinates, touches an entity."""
    hit = local(TraceHit)
    hull = collision.init_hull(local(Hull), mins, maxs, capsule)
    trace_entity(server, hit, entity, hull, zero(), zero(), _ALL_CONTENTS)
    return hit.startsolid


@apart
def entities_in_box(server: ServerContext, arguments: int) -> int:
    """G_ENTITIES_IN_BOX, whose arguments are two corners, a list to fill, and the list's length."""
    lo = queries.vector(server.host.machine, arguments)
    hi = queries.vector(server.host.machine, arguments + WORD_BYTES)
    target = argument(server, arguments, 2)
    most = argument(server, arguments, 3)
    found = local(_EntityList).numbers
    count = area_entities(server, lo, hi, 0, True, True, found)
    if most >= 0:
        count = min(count, most)
    if begin_write(server, target, WORD_BYTES * count):
        for index in range(count):
            words_at(server, target)[index] = found[index]
    return count
