"""What can be seen from where: the map's clusters, and the areas that doors join and part."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.game.access import mark
from verimove.game.records import MAX_AREAS, Leaf, Level, Refusal, Server, refuse
from verimove.layouts import Entity
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import dot, f32
from verimove.maps import MAX_DEPTH
from verimove.maps.collision import LEAF, SLANTED, sides_touched

_MOST_LEAVES = 128  # that the engine notes of one entity
_STEPS_A_SPLIT = 10


class _Waiting(Struct):
    numbers: Annotated[Ptr[int], Inline(MAX_DEPTH + 2)]


@kernel
def _leaf_at(server: Server, point: Vec) -> Leaf:
    nodes = server.host.tracer.nodes
    number = 0
    while nodes[number].kind != LEAF:
        node = nodes[number]
        height = (dot(node.plane, point) if node.kind == SLANTED else point[node.kind]) - node.plane.w
        number = node.back if height < f32(0) else node.front
        server.host.machine.steps -= _STEPS_A_SPLIT
    return server.level.leaves[number - server.level.first_leaf]


@kernel
def _flood(server: Server) -> None:
    """Give all areas that are joined the number of the first."""
    floods = server.annex.busy.floods
    portals = server.annex.portals
    areas = server.level.areas
    waiting = local(_Waiting).numbers
    server.host.machine.steps -= 4 * areas * areas
    for area in range(areas):
        floods[area] = area
    for first in range(areas):
        waiting[0], count = first, int(floods[first] == first)
        while count:
            count -= 1
            row = portals + waiting[count] * MAX_AREAS
            for other in range(first + 1, areas):
                if row[other] > 0 and floods[other] != first:
                    floods[other] = first
                    waiting[count] = other
                    count += 1
    server.annex.busy.flooded = True


@kernel
def connected(server: Server, one: int, other: int) -> bool:
    if one < 0 or other < 0:
        return False
    if max(one, other) >= server.level.areas:
        refuse(server, Refusal.AREA)
        return False
    if not server.annex.busy.flooded:
        _flood(server)
    return server.annex.busy.floods[one] == server.annex.busy.floods[other]


@inline
def _sees(level: Level, one: int, other: int) -> bool:
    """From outside the map, the engine looks with the eyes of cluster 0. Nothing outside is seen."""
    if not level.clusters:
        return True
    row = one if 0 <= one < level.clusters else 0
    return (
        0 <= other < 8 * level.row_bytes
        and level.sight[row * level.row_bytes + (other >> 3)] >> (other & 7) & 1 != 0
    )


@kernel
def visible(server: Server, start: Vec, end: Vec, heed_doors: bool) -> bool:
    one = _leaf_at(server, start)
    other = _leaf_at(server, end)
    return _sees(server.level, one.cluster, other.cluster) and (
        not heed_doors or connected(server, one.area, other.area)
    )


@inline
def _areas_of(server: Server, door: Entity) -> tuple[int, int]:
    """The engine finds a door's two areas as it links it, from the same bounds. One that it lacks is -1."""
    level = server.level
    waiting = local(_Waiting).numbers
    count = 1
    leaves = 0
    one = -1
    other = -1
    waiting[0] = 0
    while count and leaves < _MOST_LEAVES:
        count -= 1
        node = server.host.tracer.nodes[waiting[count]]
        server.host.machine.steps -= _STEPS_A_SPLIT
        if node.kind == LEAF:
            area = level.leaves[waiting[count] - level.first_leaf].area
            leaves = leaves + 1
            if area >= 0:
                one, other = (area, other) if one in (-1, area) else (one, area)
            continue
        front, back = sides_touched(node, door.absmin, door.absmax)
        waiting[count] = node.back
        waiting[count + back] = node.front
        count += back + front
    return one, other


@kernel
def adjust_portal(server: Server, door: Entity, opens: bool) -> None:
    one, other = _areas_of(server, door)
    if other < 0:
        return
    there = server.annex.portals + (one * MAX_AREAS + other)
    back = server.annex.portals + (other * MAX_AREAS + one)
    if not opens and there[0] == 0:
        refuse(server, Refusal.AREA)
        return
    there[0] = back[0] = there[0] + (1 if opens else -1)
    mark(server, there, 2)
    mark(server, back, 2)
    server.annex.busy.flooded = False
