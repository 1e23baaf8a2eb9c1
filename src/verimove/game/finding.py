"""The entities in a box, in the engine's order, since games depend on it.

Bounds and contents are read from the module's memory each time, because a module may change them unannounced.
"""

import math

from verimove.compiled import apart, inline
from verimove.game.access import Bytes
from verimove.game.records import CUTS, MAX_CLIENTS, MAX_ENTITIES, Company, Server
from verimove.layouts import Entity
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Ptr, Struct, Vec, offset_of
from verimove.lowlevel.vectors import all_lanes, any_lane, f32, splat, vec, with_lane

_ABSMIN = offset_of(Entity, "absmin")
_STEPS_AN_ENTITY = 10
_INFINITY = f32(math.inf)


class _Four(Struct):
    value: Vec


@inline
def attend(server: Server, client: int) -> None:
    """A player's questions follow one another closely, so each has a memory of its surroundings."""
    row = client if 0 <= client < MAX_CLIENTS else MAX_CLIENTS
    server.host.memory = server.memories[row]
    server.company = server.companies[row]


@inline
def _reach(lo: Vec, hi: Vec) -> Vec:
    """How far a box goes up x and y, and then down them."""
    return with_lane(vec(hi.x, hi.y, -lo.x), 3, -lo.y)


@inline
def _passes(company: Company, reach: Vec, lane: int, axis: int, cut: float) -> bool:
    """Whether a box goes past a cut. The company will serve only those that do the same."""
    lane, far = lane + axis, reach[lane + 1] if axis else reach[lane]
    if far > cut:
        company.above[lane] = max(company.above[lane], cut)
        return True
    company.within[lane] = min(company.within[lane], cut)
    return False


@apart
def _gather(server: Server, company: Company, reach: Vec) -> None:
    """In order: a sector's own entities, the last linked first; then its upper half; then its lower."""
    busy = server.annex.busy
    limit = server.host.machine.mask
    # the lower halves that are left for later, five bits each
    count = 0
    waiting = 0
    sector = 0
    view(_Four, company.above).value, view(_Four, company.within).value = splat(-_INFINITY), splat(_INFINITY)
    while True:
        members = server.annex.members + sector * MAX_ENTITIES
        for place in range(busy.counts[sector] - 1, -1, -1):
            company.numbers[count] = members[place]
            company.offsets[count] = busy.entities_at + members[place] * busy.entity_size & limit
            count += 1
        axis = server.level.sectors[sector].axis
        cut = server.level.sectors[sector].cut
        if sector < CUTS and _passes(company, reach, 2, axis, -cut):
            waiting = waiting << 5 | 2 * sector + 2
        if sector < CUTS and _passes(company, reach, 0, axis, cut):
            sector = 2 * sector + 1
        elif waiting:
            sector = waiting & 31
            waiting = waiting >> 5
        else:
            company.moves = server.moves
            company.count = count
            return


@inline
def _corner(one: Entity, which: int) -> Vec:
    """`absmin` or `absmax` in one load, with the next word in its last lane."""
    return view(_Four, view(Bytes, one).first + (_ABSMIN + 12 * which)).value


@inline
def _sift(server: Server, lo: Vec, hi: Vec, mask: int, any_contents: bool, found: Ptr[int]) -> int:
    company = server.company
    memory = server.host.machine.memory
    count = 0
    below = with_lane(lo, 3, -_INFINITY)
    above = with_lane(hi, 3, _INFINITY)
    for place in range(company.count):
        one = view(Entity, memory + company.offsets[place])
        if (any_contents or one.contents & mask) and not any_lane(
            (_corner(one, 0) > above) | (_corner(one, 1) < below)
        ):
            found[count] = company.numbers[place]
            count += 1
    server.host.machine.steps -= _STEPS_AN_ENTITY * company.count
    return count


@inline
def in_box(
    server: Server, lo: Vec, hi: Vec, mask: int, any_contents: bool, ordered: bool, found: Ptr[int]
) -> int:
    """List the entities that touch a box and have some of these contents. `found` has room for all."""
    company = server.company
    reach = _reach(lo, hi)
    same = (reach > view(_Four, company.above).value) & (reach <= view(_Four, company.within).value)
    fresh = not all_lanes(same) or server.moves != company.moves
    if fresh:
        _gather(server, company, reach)
    count = _sift(server, lo, hi, mask, any_contents, found)
    if ordered and count > 1 and not fresh:  # linking again within a sector changes only the order
        _sort(server, found, count)
    return count


@apart
def _sort(server: Server, found: Ptr[int], count: int) -> None:
    """The sectors are in order already."""
    busy = server.annex.busy
    start = 0
    while start < count:
        sector = busy.sector[found[start]] - 1
        end = start + 1
        while end < count and busy.sector[found[end]] - 1 == sector:
            end += 1
        member = server.annex.members + (sector * MAX_ENTITIES + busy.counts[sector])
        while start < end - 1:
            member = member + -1
            for place in range(start, end):
                if found[place] == member[0]:
                    found[place], found[start] = found[start], found[place]
                    start += 1
                    break
            server.host.machine.steps -= end - start
        start = end
