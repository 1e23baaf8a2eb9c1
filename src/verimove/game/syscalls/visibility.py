"""The system calls about what can be seen from where.

Each BSP leaf lies in a cluster, and the map's PVS (potentially visible set) says which clusters may see each
other. Each leaf also lies in an area. Two areas are connected while a door between them, a portal, is open.
"""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.game.constants import MAX_AREAS, Refusal
from verimove.game.state import LeafVisibility, Level, ServerContext
from verimove.game.syscalls.vm_memory import mark_dirty, refuse
from verimove.layouts import Entity
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Inline, Ptr, Struct, Vec
from verimove.lowlevel.vectors import dot, f32
from verimove.maps import MAX_DEPTH
from verimove.maps.collision import LEAF, NON_AXIAL, box_on_plane_side

_MAX_TOTAL_ENT_LEAFS = 128  # the engine looks at no more of the leaves that an entity touches
_MAX_ENT_CLUSTERS = 16  # and it lists no more of their clusters
_NO_CLUSTER = -1
NO_AREA = -1
_PORTAL_COUNT_BYTES = 2
_STEPS_PER_NODE = 10
_STEPS_PER_AREA_PAIR = 4


class _Stack(Struct):
    numbers: Annotated[Ptr[int], Inline(MAX_DEPTH + 2)]


class EntityLeaves(Struct):
    """Where an entity is, as svEntity_t has it. Only a door should have two areas."""

    area: int
    other_area: int
    cluster_count: int
    clusters: Annotated[Ptr[int], Inline(_MAX_ENT_CLUSTERS)]
    last_cluster: int  # of all that it touches, if `clusters` is full; or else 0


@kernel
def in_pvs(server: ServerContext, start: Vec, end: Vec, use_portals: bool) -> bool:
    """SV_inPVS, or without `use_portals` SV_inPVSIgnorePortals."""
    viewer = leaf_at(server, start)
    target = leaf_at(server, end)
    if not cluster_sees(server.level, viewer.cluster, target.cluster):
        return False
    return not use_portals or areas_connected(server, viewer.area, target.area)


@kernel
def leaf_at(server: ServerContext, point: Vec) -> LeafVisibility:
    """CM_PointLeafnum."""
    nodes = server.host.tracer.nodes
    number = 0
    while nodes[number].kind != LEAF:
        node = nodes[number]
        distance = (dot(node.plane, point) if node.kind == NON_AXIAL else point[node.kind]) - node.plane.w
        number = node.back if distance < f32(0) else node.front
        server.host.machine.steps -= _STEPS_PER_NODE
    return server.level.leaves[number - server.level.first_leaf]


@inline
def cluster_sees(level: Level, viewer: int, target: int) -> bool:
    """As in CM_ClusterPVS, a viewer outside the map has the row of cluster 0. Nothing outside is seen."""
    if not level.cluster_count:
        return True
    if not 0 <= target < 8 * level.pvs_row_bytes:
        return False
    row = viewer if 0 <= viewer < level.cluster_count else 0
    byte = level.pvs[row * level.pvs_row_bytes + (target >> 3)]
    return (byte >> (target & 7)) & 1 != 0


@kernel
def areas_connected(server: ServerContext, one: int, other: int) -> bool:
    """CM_AreasConnected."""
    hot = server.state.hot
    if one < 0 or other < 0:
        return False
    if max(one, other) >= server.level.area_count:
        refuse(server, Refusal.AREA)
        return False
    if not hot.flood_is_valid:
        _flood_areas(server)
    return hot.flood_numbers[one] == hot.flood_numbers[other]


@kernel
def _flood_areas(server: ServerContext) -> None:
    """CM_FloodAreaConnections: give all areas that are connected the number of the first of them."""
    flood_numbers = server.state.hot.flood_numbers
    area_count = server.level.area_count
    stack = local(_Stack).numbers
    server.host.machine.steps -= _STEPS_PER_AREA_PAIR * area_count * area_count
    for area in range(area_count):
        flood_numbers[area] = area
    for first in range(area_count):
        if flood_numbers[first] != first:
            continue
        stack[0] = first
        depth = 1
        while depth:
            depth -= 1
            portals = server.state.portals + stack[depth] * MAX_AREAS
            for other in range(first + 1, area_count):
                if portals[other] > 0 and flood_numbers[other] != first:
                    flood_numbers[other] = first
                    stack[depth] = other
                    depth += 1
    server.state.hot.flood_is_valid = True


@kernel
def adjust_area_portal(server: ServerContext, door: Entity, opens: bool) -> None:
    """SV_AdjustAreaPortalState: count one more or one fewer open door between a door's two areas."""
    leaves = local(EntityLeaves)
    find_leaves(server, door, leaves)
    one = leaves.area
    other = leaves.other_area
    if other < 0:
        return
    forward = server.state.portals + (one * MAX_AREAS + other)
    backward = server.state.portals + (other * MAX_AREAS + one)
    if not opens and forward[0] == 0:
        refuse(server, Refusal.AREA)
        return
    open_doors = forward[0] + (1 if opens else -1)
    forward[0] = open_doors
    backward[0] = open_doors
    mark_dirty(server, forward, _PORTAL_COUNT_BYTES)
    mark_dirty(server, backward, _PORTAL_COUNT_BYTES)
    server.state.hot.flood_is_valid = False


@kernel
def find_leaves(server: ServerContext, entity: Entity, found: EntityLeaves) -> None:
    """The areas and clusters that SV_LinkEntity finds from an entity's bounds, with CM_BoxLeafnums."""
    level = server.level
    stack = local(_Stack).numbers
    stack[0] = 0
    depth = 1
    leaves = 0
    found.area = NO_AREA
    found.other_area = NO_AREA
    found.cluster_count = 0
    while depth:
        depth -= 1
        node = server.host.tracer.nodes[stack[depth]]
        server.host.machine.steps -= _STEPS_PER_NODE
        if node.kind == LEAF:
            leaf = level.leaves[stack[depth] - level.first_leaf]
            if leaf.cluster != _NO_CLUSTER:
                found.last_cluster = leaf.cluster
            leaves += 1
            if leaves <= _MAX_TOTAL_ENT_LEAFS:
                _add_leaf(found, leaf)
            continue
        front, back = box_on_plane_side(node, entity.absmin, entity.absmax)
        if back:
            stack[depth] = node.back
            depth += 1
        if front:
            stack[depth] = node.front
            depth += 1
    if found.cluster_count < _MAX_ENT_CLUSTERS:
        found.last_cluster = 0


@inline
def _add_leaf(found: EntityLeaves, leaf: LeafVisibility) -> None:
    if leaf.area >= 0 and found.area in (NO_AREA, leaf.area):
        found.area = leaf.area
    elif leaf.area >= 0:
        found.other_area = leaf.area
    if leaf.cluster != _NO_CLUSTER and found.cluster_count < _MAX_ENT_CLUSTERS:
        found.clusters[found.cluster_count] = leaf.cluster
        found.cluster_count += 1
