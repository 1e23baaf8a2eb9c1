"""One of Urban Terror's players in the middle of a frame, and the two ways in which that game rounds."""

from typing import Annotated

from verimove import maps
from verimove.arguments import Array
from verimove.arithmetic import less
from verimove.compiled import inline, kernel
from verimove.layouts import CONTENTS_BODY, CONTENTS_CORPSE, CONTENTS_PLAYERCLIP, CONTENTS_SOLID, PlayerState
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Elsewhere, Struct, Vec, allocate
from verimove.lowlevel.vectors import dot, f32, zero
from verimove.maps import collision
from verimove.maps.collision import Hull, TraceHit
from verimove.movement.quake3.context import PmoveContext
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.urban_terror import codes
from verimove.movement.urban_terror.directions import DIRECTIONS, DirectionTable
from verimove.movement.urban_terror.weapon_table import (
    MODE_BYTE,
    WEAPON_BYTE,
    Mode,
    Weapon,
    WeaponTable,
    held,
    weapon_table,
)

MASK_WALLS = CONTENTS_SOLID | CONTENTS_PLAYERCLIP
_MASK_SHOT = CONTENTS_SOLID | CONTENTS_BODY | CONTENTS_CORPSE
_UNDERCLIP = f32(0.999001)
_ITEM_SLOTS = 16


@inline
@reproduces("PM_ClipVelocity")
def clip_velocity(velocity: Vec, normal: Vec, overclip: float) -> Vec:
    """`PM_ClipVelocity`. Where Quake 3 divides by the overclip, this multiplies by a rounded reciprocal."""
    into = dot(velocity, normal)
    return velocity - normal * (into * overclip if less(into, f32(0)) else into * _UNDERCLIP)


@inline
def normalize(v: Vec) -> tuple[Vec, float]:
    """`VectorNormalize`. Its length is the square root itself, which Quake 3's is not."""
    return maps.normalize(v)[0], maps.length(v)


class Settings(Struct):
    """The cvars, and what the game puts in the `pmove_t`, where a word with no name has its offset."""

    tracemask: int
    physics: int  # steps of 8 ms, or of 66 if it is 0
    g_walljumps: int
    g_stamina: int
    pmove_32: int  # the debug level, which only prints
    pmove_36: int  # no weapon fires
    pmove_232: int  # no weapon fires and nobody kicks; at 2, the player only falls
    pmove_240: int  # the player flies, with the view and the keys locked
    pmove_244: int  # speed does not change the stamina


class Tables(Struct):
    """The game's constant data."""

    weapons: WeaponTable
    directions: DirectionTable


def make_tables() -> Array:
    """Fill in a `Tables`."""
    tables = allocate(Tables, 1)
    tables["weapons"] = weapon_table()
    tables["directions"]["rows"] = DIRECTIONS
    return tables


class UrtContext(PmoveContext):
    """Quake 3's context, with what Urban Terror adds to it.

    A move on the ground or in the air leaves its own `forward` there, for the rest of that step.
    """

    clip_velocity = staticmethod(clip_velocity)
    normalize = staticmethod(normalize)

    view_forward: Vec  # what `forward` is at the start of each step
    level_forward: Vec  # the horizontal directions of the view's axes
    level_right: Vec
    tables: Annotated[Tables, Elsewhere()]
    settings: Settings
    time: int  # at the end of this step
    hit_wall: bool  # this slide has hit a wall that can be jumped from
    is_playable: bool  # false once the game would have read outside its tables, or divided by zero
    # What is sent as an event when the frame ends.
    step_height: int
    previous_mode: int  # of a weapon whose mode has changed, and otherwise -1
    has_fired: bool


@kernel
@hook(Hook.TRACE_BOX)
def trace_box(
    pm: PmoveContext, hit: TraceHit, mins: Vec, maxs: Vec, start: Vec, end: Vec, mask: int
) -> TraceHit:
    """`pm->trace` with another box or mask than the player's. Fill and return `hit`."""
    hull = collision.init_hull(local(Hull), mins, maxs, False)
    collision.trace_any_box(pm.tracer, pm.cache.near, hit, hull, start, end, mask)
    return hit


@inline
@hook(Hook.OPTIMISATION)
def _has_no_bodies(pm: UrtContext) -> bool:
    return not (pm.tracer.solid_count or pm.tracer.nodes[0].contents & CONTENTS_BODY)


@inline
def finds_body(pm: UrtContext, hit: TraceHit, start: Vec, end: Vec) -> bool:
    """Whether the player's box meets a body first on this way. Until a frame has a box, it is a point."""
    if _has_no_bodies(pm):
        return False
    mins = pm.hull.mins if pm.has_box else zero()
    maxs = pm.hull.maxs if pm.has_box else zero()
    return trace_box(pm, hit, mins, maxs, start, end, _MASK_SHOT).contents & CONTENTS_BODY != 0


@inline
def has_flag(ps: PlayerState, flags: int) -> bool:
    """Whether any of these bits of `stats[STAT_FLAGS]` is set."""
    return ps.stats[codes.STAT_FLAGS] & flags != 0


@inline
def set_flag(ps: PlayerState, flags: int) -> None:
    """Set these bits of `stats[STAT_FLAGS]`."""
    ps.stats[codes.STAT_FLAGS] |= flags


@inline
def clear_flag(ps: PlayerState, flags: int) -> None:
    """Clear these bits of `stats[STAT_FLAGS]`."""
    ps.stats[codes.STAT_FLAGS] &= ~flags


@inline
def held_weapon(pm: UrtContext) -> Weapon:
    """The numbers of the weapon in hand."""
    return pm.tables.weapons.rows[held(pm.ps, WEAPON_BYTE)]


@inline
def held_mode(pm: UrtContext) -> Mode:
    """The numbers of the mode that the weapon in hand is set to."""
    return held_weapon(pm).modes[held(pm.ps, MODE_BYTE)]


@inline
def has_item(ps: PlayerState, item: int) -> bool:
    """Whether the player carries an item, such as the vest."""
    found = False
    for slot in range(_ITEM_SLOTS):
        if ps.ammo[slot] & 255 == item:
            found = True
    return found
