"""What a server would send to one client, as in `sv_snapshot.c`: entities, config strings and commands."""

from typing import Annotated

import numpy as np

from verimove.arguments import Array
from verimove.compiled import entry, inline
from verimove.game import constants
from verimove.game.constants import (
    CONFIG_BYTES,
    MAX_AREA_BYTES,
    MAX_CONFIG_STRINGS,
    MAX_ENTITIES,
    MAX_SNAPSHOT_ENTITIES,
)
from verimove.game.game import Game
from verimove.game.state import Level, ServerContext
from verimove.game.syscalls import visibility
from verimove.game.syscalls.entities import entity_numbered
from verimove.game.syscalls.visibility import EntityLeaves, areas_connected, cluster_sees
from verimove.game.text import from_c_string
from verimove.layouts import Entity, PlayerState
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Ptr, Struct, UInt8, Vec, allocate
from verimove.lowlevel.vectors import dot, f32, vec

_SVF_NOCLIENT = 0x1
_SVF_CLIENTMASK = 0x2
_SVF_BROADCAST = 0x20
_SVF_PORTAL = 0x40
_SVF_SINGLECLIENT = 0x100
_SVF_NOTSINGLECLIENT = 0x800
_CLIENT_MASK_BITS = 32


class _Viewpoint(Struct):
    """The player's eye, or the camera of a portal that it sees."""

    origin: Vec
    area: int
    cluster: int
    next_entity: int  # the first that has not been tested from here


class _Visible(Struct):
    """The result of `_find_visible`, and its scratch space."""

    viewpoints: Annotated[Ptr[_Viewpoint], Inline(MAX_ENTITIES + 1)]  # a stack
    is_added: Annotated[Ptr[bool], Inline(MAX_ENTITIES)]
    area_mask: Annotated[Ptr[UInt8], Inline(MAX_AREA_BYTES)]  # a bit is set for each area that is hidden


class ClientView:
    """Watches a `game` for the client in the slot `client`. It takes the game's messages as they come."""

    def __init__(self, game: Game, client: int) -> None:
        self._game = game
        self._client = client
        self._instance = game._instance
        self._visible = allocate(_Visible, 1)
        self._entities = allocate(Entity, MAX_SNAPSHOT_ENTITIES)
        self._strings = np.zeros((MAX_CONFIG_STRINGS, CONFIG_BYTES), np.uint8)  # as last asked for
        self._in_use = np.zeros(MAX_CONFIG_STRINGS, bool)  # most are empty, and far apart in memory
        self._changed = np.zeros(MAX_CONFIG_STRINGS, np.int32)
        self._modification_counts = b""

    @property
    def is_connected(self) -> bool:
        """Whether the client is there."""
        return self._game._server.is_connected(self._client)

    @property
    def frame_msec(self) -> int:
        """The length of the server's frame."""
        return self._game._server.frame_msec

    def snapshot(self) -> tuple[Array, Array, bytes]:
        """SV_BuildClientSnapshot: the state, the entities and the area mask.

        The entities are in no order, and are overwritten by the next call.
        """
        state = self._instance.player_states([self._client])
        count = _find_visible.call(self._instance.context_array, state, self._visible, self._entities)
        return state, self._entities[:count], self._visible["area_mask"].tobytes()

    def baselines(self) -> Array:
        """SV_CreateBaseline: the entities that are linked, but for those that no client is sent."""
        entities = self._instance.entities()
        entities["number"] = np.arange(len(entities))
        entities = entities[1 : MAX_ENTITIES - 1]
        is_sent = (entities["linked"] != 0) & (entities["svFlags"] & _SVF_NOCLIENT == 0)
        return entities.compress(is_sent)

    def changed_config_strings(self) -> dict[int, str]:
        """The config strings that have changed since the last call, by index."""
        count = _update_strings.call(self._instance.context_array, self._strings, self._in_use, self._changed)
        return {each: from_c_string(self._strings[each].tobytes()) for each in self._changed[:count].tolist()}

    def cvars_have_changed(self) -> bool:
        """Whether any cvar has been set since the last call."""
        before = self._modification_counts
        self._modification_counts = self._instance.state["modification_counts"].tobytes()
        return bool(self._modification_counts != before)

    def cvar(self, name: str) -> str:
        """A cvar's value, which is empty if there is no such cvar."""
        return self._instance.cvars.string(name)

    def new_commands(self) -> list[str]:
        """The server commands that have been sent to the client since the last call."""
        if not self._instance.context.message_count:
            return []
        messages = self._game.messages
        self._game.clear_messages()
        receivers = self._client, constants.ALL_CLIENTS
        return [each.text for each in messages if each.kind == "command" and each.client in receivers]


@entry("a client's config strings")
def _update_strings(server: ServerContext, copies: Ptr[UInt8], in_use: Ptr[bool], changed: Ptr[int]) -> int:
    """Bring the copies of the config strings up to date. List those that changed, and return how many."""
    count = 0
    for index in range(MAX_CONFIG_STRINGS):
        text = server.state.config_strings + index * CONFIG_BYTES
        if not (text[0] or in_use[index]):
            continue
        in_use[index] = text[0] != 0
        known = copies + index * CONFIG_BYTES
        differs = False
        for place in range(CONFIG_BYTES):
            if known[place] != text[place]:
                known[place] = text[place]
                differs = True
            if not text[place]:
                break
        if differs:
            changed[count] = index
            count += 1
    return count


@entry("a client's snapshot")
def _find_visible(server: ServerContext, ps: PlayerState, visible: _Visible, sent: Ptr[Entity]) -> int:
    """SV_AddEntitiesVisibleFromPoint: copy the entities that a player is sent, and return how many.

    The engine calls itself at each portal. Here the viewpoints that wait are on a stack.
    """
    for number in range(MAX_ENTITIES):
        visible.is_added[number] = number == ps.clientNum  # a client makes its own entity from its state
    for index in range(MAX_AREA_BYTES):
        visible.area_mask[index] = 0xFF
    _look_from(server, visible, visible.viewpoints[0], ps.origin + vec(f32(0), f32(0), f32(ps.viewheight)))
    depth = 1
    count = 0
    while depth:
        viewpoint = visible.viewpoints[depth - 1]
        number = viewpoint.next_entity
        if number >= min(server.state.hot.entity_count, MAX_ENTITIES - 1):
            depth -= 1
            continue
        viewpoint.next_entity += 1
        entity = entity_numbered(server, number)
        if not entity.linked or visible.is_added[number] or not _is_for_client(entity, ps.clientNum):
            continue
        is_broadcast = entity.svFlags & _SVF_BROADCAST != 0
        if not (is_broadcast or _is_in_view(server, viewpoint, entity)):
            continue
        visible.is_added[number] = True
        if count < MAX_SNAPSHOT_ENTITIES:
            copy(sent[count], entity)
            sent[count].number = number
            count += 1
        if not is_broadcast and _is_open_portal(entity, viewpoint.origin):
            _look_from(server, visible, visible.viewpoints[depth], entity.origin2)
            depth += 1
    return count


@inline
def _look_from(server: ServerContext, visible: _Visible, viewpoint: _Viewpoint, origin: Vec) -> None:
    """Begin a viewpoint, and uncover the areas that are connected to it (CM_WriteAreaBits)."""
    leaf = visibility.leaf_at(server, origin)
    viewpoint.origin = origin
    viewpoint.area = leaf.area
    viewpoint.cluster = leaf.cluster
    viewpoint.next_entity = 0
    area_count = server.level.area_count
    if leaf.area == visibility.NO_AREA:
        for index in range((area_count + 7) >> 3):
            visible.area_mask[index] = 0
    for area in range(area_count):
        if areas_connected(server, leaf.area, area):
            visible.area_mask[area >> 3] &= ~(1 << (area & 7))


@inline
def _is_for_client(entity: Entity, client: int) -> bool:
    flags = entity.svFlags
    if flags & _SVF_NOCLIENT:
        return False
    if flags & (_SVF_NOTSINGLECLIENT if entity.singleClient == client else _SVF_SINGLECLIENT):
        return False
    if flags & _SVF_CLIENTMASK:
        return 0 <= client < _CLIENT_MASK_BITS and (entity.singleClient >> client) & 1 != 0
    return True


@inline
def _is_in_view(server: ServerContext, viewpoint: _Viewpoint, entity: Entity) -> bool:
    """Whether no closed door hides an entity, and it touches a cluster of the viewpoint's PVS."""
    leaves = local(EntityLeaves)
    visibility.find_leaves(server, entity, leaves)
    area = viewpoint.area
    if not (areas_connected(server, area, leaves.area) or areas_connected(server, area, leaves.other_area)):
        return False
    for index in range(leaves.cluster_count):
        if cluster_sees(server.level, viewpoint.cluster, leaves.clusters[index]):
            return True
    return leaves.last_cluster != 0 and _sees_unlisted_clusters(server.level, viewpoint.cluster, leaves)


@inline
def _sees_unlisted_clusters(level: Level, viewer: int, leaves: EntityLeaves) -> bool:
    """The engine's test is off by one: it hides an entity only if the first cluster seen is its very last."""
    first = max(leaves.clusters[leaves.cluster_count - 1], 0)
    for cluster in range(first, min(leaves.last_cluster + 1, 8 * level.pvs_row_bytes)):
        if cluster_sees(level, viewer, cluster):
            return cluster != leaves.last_cluster
    return True


@inline
def _is_open_portal(entity: Entity, eye: Vec) -> bool:
    """A portal's `generic1`, unless it is 0, is the farthest that one can see through it from."""
    if not entity.svFlags & _SVF_PORTAL:
        return False
    offset = entity.origin - eye
    reach = f32(entity.generic1)
    return not (entity.generic1 != 0 and dot(offset, offset) > reach * reach)
