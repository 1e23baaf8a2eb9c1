"""The queries of the map that the search makes for itself, apart from those of playing frames."""

from verimove.compiled import apart, inline
from verimove.layouts import MASK_PLAYERSOLID
from verimove.lowlevel.pointers import local
from verimove.lowlevel.structs import Vec
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import PLAYER_MAXS, PLAYER_MINS
from verimove.maps.collision import Hull, TraceHit, Tracer, clip_to_solids, init_hull, trace_bsp
from verimove.tasks.places import CROUCHED_MAXS

MIN_WALK_NORMAL = f32(0.7)
STEP_HEIGHT = f32(18)
_HALF_WIDTH = f32(PLAYER_MAXS[0])
_BOTTOM = f32(PLAYER_MINS[2])
_STANDING_TOP = f32(PLAYER_MAXS[2])
_CROUCHED_TOP = f32(CROUCHED_MAXS[2])
_ALL_CONTENTS = -1
_WORLD_ROOT = 0


@inline
def player_hull(hull: Hull, crouched: bool, margin: float) -> Hull:
    """A player's box, larger by a margin on every side."""
    side = _HALF_WIDTH + margin
    top = (_CROUCHED_TOP if crouched else _STANDING_TOP) + margin
    return init_hull(hull, vec(-side, -side, _BOTTOM - margin), vec(side, side, top), False)


@apart
def sweep_model(
    tracer: Tracer, hit: TraceHit, root: int, start: Vec, end: Vec, crouched: bool, margin: float
) -> None:
    """Move a player's box through the world, or through any brush of the inline model with this root."""
    hull = player_hull(local(Hull), crouched, margin)
    trace_bsp(tracer, hit, root, hull, start, end, MASK_PLAYERSOLID if root == _WORLD_ROOT else _ALL_CONTENTS)
    if root == _WORLD_ROOT and tracer.solid_count:
        clip_to_solids(tracer, hit, hull, start, end, MASK_PLAYERSOLID)


@inline
def sweep(tracer: Tracer, hit: TraceHit, start: Vec, end: Vec) -> None:
    """Move a crouching player's box through the world."""
    sweep_model(tracer, hit, _WORLD_ROOT, start, end, True, f32(0))


@inline
def is_clear(hit: TraceHit) -> bool:
    """Whether a sweep met nothing."""
    return hit.fraction == 1 and not hit.startsolid
