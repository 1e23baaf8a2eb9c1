"""Which entities are in which sector of the world."""

from verimove.compiled import apart, inline, kernel
from verimove.game.access import at, mark
from verimove.game.records import CUTS, MAX_ENTITIES, Refusal, Sector, Server, refuse
from verimove.layouts import CONTENTS_BODY, CONTENTS_SOLID, Entity
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Ptr, UInt8, Vec
from verimove.lowlevel.vectors import all_lanes, any_lane, f32, vec, where
from verimove.maps import length

ENTITY_BYTES = Entity.dtype.itemsize
_BRUSH_MODEL = 0xFFFFFF
_STAR, _ZERO = b"*0"


@inline
def entity(server: Server, number: int) -> Entity:
    """Any number will do: Defrag asks for entity -1."""
    busy = server.annex.busy
    return view(Entity, at(server, busy.entities_at + number * busy.entity_size))


@inline
def _byte(value: float) -> int:
    return int(value) if f32(1) <= value < f32(255) else 255 if f32(255) <= value < f32(1 << 31) else 1


@kernel
def unlink(server: Server, one: Entity) -> bool:
    """False if it has no valid number."""
    busy = server.annex.busy
    number = one.number
    if not 0 <= number < MAX_ENTITIES:
        refuse(server, Refusal.ENTITY)
        return False
    one.linked = 0
    mark(server, one, ENTITY_BYTES)
    if busy.sector[number]:
        sector = busy.sector[number] - 1
        busy.sector[number] = 0
        members = server.annex.members + sector * MAX_ENTITIES
        last = busy.counts[sector] - 1
        place = last
        carried = members[last]
        while carried != number:  # what moves is linked again and again, and so is near the end
            place -= 1
            members[place], carried = carried, members[place]
        busy.counts[sector] = last
        server.moves = server.moves + 1
        mark(server, members + place, 2 * (last - place) + 1)
        server.host.machine.steps -= 2 * (last - place)
    return True


@inline
def _sector_of(sectors: Ptr[Sector], last: int, lo: Vec, hi: Vec) -> int:
    """The smallest that holds a box. The search starts from the entity's last, if that still does."""
    number = last if all_lanes((lo > sectors[last].lo) & (hi < sectors[last].hi) & (lo <= hi)) else 0
    while number < CUTS:
        sector = sectors[number]
        low, high = (lo.y, hi.y) if sector.axis else (lo.x, hi.x)
        if not (low > sector.cut or high < sector.cut):
            break
        number = 2 * number + (1 if low > sector.cut else 2)
    return number


@apart
def link(server: Server, one: Entity) -> None:
    before = server.annex.busy.sector[one.number & MAX_ENTITIES - 1]
    moves = server.moves
    if not unlink(server, one):
        return
    busy = server.annex.busy
    number = one.number
    mins = one.mins
    maxs = one.maxs
    if one.bmodel:
        one.solid = _BRUSH_MODEL
    elif one.contents & (CONTENTS_SOLID | CONTENTS_BODY):
        one.solid = _byte(maxs.z + f32(32)) << 16 | _byte(-mins.z) << 8 | _byte(maxs.x)
    else:
        one.solid = 0
    if one.bmodel and any_lane(~(one.currentAngles == f32(0))):
        radius = length(where(abs(mins) > abs(maxs), abs(mins), abs(maxs)))
        mins = vec(-radius, -radius, -radius)
        maxs = vec(radius, radius, radius)
    lo = one.currentOrigin + mins - f32(1)
    hi = one.currentOrigin + maxs + f32(1)
    one.absmin = lo
    one.absmax = hi
    one.linked = 1
    one.linkcount = one.linkcount + 1
    sector = _sector_of(server.level.sectors, max(before - 1, 0), lo, hi)
    place = server.annex.members + (sector * MAX_ENTITIES + busy.counts[sector])
    place[0], busy.counts[sector], busy.sector[number] = number, busy.counts[sector] + 1, sector + 1
    mark(server, place, 2)
    server.moves = moves + (before != sector + 1)


@kernel
def set_brush_model(server: Server, one: Entity, name: Ptr[UInt8]) -> None:
    model = 0
    digit = 1
    while 0 <= name[digit] - _ZERO < 10 and digit < 9:
        model = 10 * model + name[digit] - _ZERO
        digit = digit + 1
    if name[0] != _STAR or model >= server.level.model_count:
        refuse(server, Refusal.MODEL)
        return
    one.modelindex = model
    one.bmodel = 1
    one.contents = -1
    one.mins = server.level.models[model].mins
    one.maxs = server.level.models[model].maxs
    mark(server, one, ENTITY_BYTES)
    link(server, one)
