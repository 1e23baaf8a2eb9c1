"""Traces, contents and contacts that meet the entities as well as the world."""

from typing import Annotated

from verimove.compiled import apart, inline, kernel
from verimove.game import queries
from verimove.game.access import argument, at, claim, mark, words_at
from verimove.game.finding import attend, in_box
from verimove.game.linking import entity
from verimove.game.queries import TraceCall
from verimove.game.records import MAX_ENTITIES, Refusal, Server, refuse
from verimove.layouts import CONTENTS_BODY, ENTITY_NONE, Entity
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import any_lane, f32, zero
from verimove.maps.collision import Hit, Hull, Placement, miss, placed, shape_hull, trace_box

# Of svFlags. ioquake3 rejects the handle of such an entity's model, and so ends the game at any query.
_CAPSULE = 0x400
_BOX_STEPS = 200
_MODEL_STEPS = 20_000


class _Found(Struct):
    numbers: Annotated[Ptr[int], Inline(MAX_ENTITIES)]


@apart
def _place(server: Server, placement: Placement, one: Entity) -> bool:
    if not 0 <= one.modelindex < server.level.model_count:
        refuse(server, Refusal.MODEL)
        return False
    server.host.machine.steps -= _MODEL_STEPS
    placed.place(placement, server.level.models[one.modelindex].root, one.currentOrigin, one.currentAngles)
    return True


@kernel
def _trace_entity(server: Server, hit: Hit, one: Entity, hull: Hull, start: Vec, end: Vec, mask: int) -> None:
    placement = local(Placement)
    miss(hit, end)
    if one.bmodel:
        if _place(server, placement, one):
            placed.trace_placed(server.host.tracer, hit, placement, hull, start, end, mask)
    elif one.svFlags & _CAPSULE:
        refuse(server, Refusal.CAPSULE)
    elif mask & CONTENTS_BODY:
        server.host.machine.steps -= _BOX_STEPS
        trace_box(hit, one.currentOrigin, one.mins, one.maxs, hull, start, end)


@apart
def _clip(server: Server, hit: Hit, found: Ptr[int], count: int, hull: Hull, call: TraceCall) -> None:
    machine = server.host.machine
    passed = call.passed
    mask = call.mask
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    other = local(Hit)
    owner = entity(server, passed).ownerNum
    owner = -1 if owner == ENTITY_NONE else owner
    for index in range(count):
        one = entity(server, found[index])
        if hit.allsolid or machine.steps < 0:
            return
        if passed == ENTITY_NONE or not (
            found[index] == passed or one.ownerNum == passed or one.ownerNum == owner
        ):
            _trace_entity(server, other, one, hull, start, end, mask)
            placed.take_nearer(hit, other, one.number)


@inline
def _trace(server: Server, arguments: int, capsule: bool) -> None:
    host = server.host
    machine = server.host.machine
    call = queries.trace_call(server.host.machine, arguments)
    start = queries.vector_at(machine, call.start)
    end = queries.vector_at(machine, call.end)
    own = local(Hit)
    mine = local(Hit)
    attend(server, call.passed)
    if capsule:
        hit = own
        hull = queries.hull_of(host, local(Hull), call, True)
        queries.walk_world(host, hit, hull, start, end, call.mask)
    else:
        hit = queries.trace_world(host, own, call, start, end)
        hull = host.hull
    if hit.fraction != f32(0):
        found = local(_Found).numbers
        lo, hi = placed.move_bounds(start, end, hull.mins, hull.maxs)
        count = in_box(server, lo, hi, call.mask, False, True, found)
        only_itself = count == 1 and found[0] == call.passed != ENTITY_NONE
        if count and not only_itself:
            copy(mine, hit)  # the world's answer may be one that is remembered
            hit = mine
            _clip(server, hit, found, count, hull, call)
    result = at(server, call.result)
    queries.report_trace(machine, call, hit)
    mark(server, result, queries.TRACE_BYTES)


@apart
def trace(server: Server, arguments: int) -> None:
    _trace(server, arguments, False)


@apart
def trace_capsule(server: Server, arguments: int) -> None:
    _trace(server, arguments, True)


@apart
def contents(server: Server, arguments: int) -> int:
    point = queries.vector(server.host.machine, arguments)
    passed = argument(server, arguments, 1)
    attend(server, passed)
    found = local(_Found).numbers
    placement = local(Placement)
    result = queries.world_contents(server.host, point)
    for index in range(in_box(server, point, point, 0, True, False, found)):
        one = entity(server, found[index])
        if found[index] == passed or server.host.machine.steps < 0:
            continue
        if one.bmodel:
            if _place(server, placement, one):
                result |= placed.contents_placed(server.host.tracer, placement, point)
        elif one.svFlags & _CAPSULE:
            refuse(server, Refusal.CAPSULE)
        else:
            inner = point - one.currentOrigin
            result |= 0 if any_lane((inner > one.maxs) | (inner < one.mins)) else CONTENTS_BODY
    return result


@apart
def contact(server: Server, mins: Vec, maxs: Vec, one: Entity, capsule: bool) -> bool:
    hit = local(Hit)
    _trace_entity(server, hit, one, shape_hull(local(Hull), mins, maxs, capsule), zero(), zero(), -1)
    return hit.startsolid


@apart
def list_entities(server: Server, arguments: int) -> int:
    machine = server.host.machine
    found = local(_Found).numbers
    most = argument(server, arguments, 3)
    lo = queries.vector(machine, arguments)
    hi = queries.vector(machine, arguments + 4)
    count = in_box(server, lo, hi, 0, True, True, found)
    count = min(count, most) if most >= 0 else count
    target = argument(server, arguments, 2)
    for index in range(count if claim(server, target, 4 * count) else 0):
        words_at(server, target)[index] = found[index]
    return count
