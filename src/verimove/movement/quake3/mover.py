"""One player in the middle of a frame, and the two questions that it asks of the world."""

from typing import Annotated

from verimove.compiled import inline, kernel
from verimove.layouts import ENTITY_WORLD, MASK_WATER, PlayerState
from verimove.lowlevel.structs import Elsewhere, Inline, Ptr, Struct, Vec
from verimove.maps.collision import (
    Hit,
    Hull,
    Memory,
    Tracer,
    contents_near,
    covers,
    solid_contents,
    trace_nearby,
)
from verimove.movement.job import MAX_TOUCHED

FEET, WAIST, EYES, AHEAD = range(4)  # the places at which a player samples the world's contents


class Rules(Struct):
    """A model's constants and arithmetic. `Quake3` describes them."""

    stop_speed: float
    duck_scale: float
    swim_scale: float
    accelerate: float
    air_accelerate: float
    water_accelerate: float
    fly_accelerate: float
    friction: float
    water_friction: float
    flight_friction: float
    spectator_friction: float
    jump_speed: float
    step_size: float
    min_walk_normal: float
    overclip: float
    snap: int
    trig: int


class Settings(Struct):
    """What the game's caller puts in pmove_t."""

    tracemask: int
    step_msec: int  # the longest step of a frame
    no_footsteps: int
    gauntlet_hit: int


class Mover(Struct):
    origin: Vec
    velocity: Vec
    forward: Vec
    right: Vec
    hull: Hull
    ps: Annotated[PlayerState, Elsewhere()]
    tracer: Annotated[Tracer, Elsewhere()]
    memory: Annotated[Memory, Elsewhere()]
    turns: Ptr[float]
    rules: Rules
    settings: Settings
    mask: int
    # The command, as the frame's steps change it.
    buttons: int
    weapon: int
    forwardmove: int
    rightmove: int
    upmove: int
    # This step.
    msec: int
    seconds: float
    start_height: float
    start_climb: float
    walking: bool
    on_plane: bool  # on ground of any steepness, which is `memory.ground`
    # Results.
    has_box: bool
    waterlevel: int
    watertype: int
    xyspeed: float
    numtouch: int
    touchents: Annotated[Ptr[int], Inline(MAX_TOUCHED)]


@kernel
def trace(pm: Mover, hit: Hit, start: Vec, end: Vec) -> Hit:
    trace_nearby(pm.tracer, pm.memory.near, hit, pm.hull, start, end, pm.mask)
    return hit


@kernel
def contents(pm: Mover, point: Vec, place: int) -> int:
    found = contents_near(pm.tracer, pm.memory.samples[place], point)
    return found | solid_contents(pm.tracer, point) if pm.tracer.solid_count else found


@inline
def is_surely_dry(pm: Mover, point: Vec) -> bool:
    near = pm.memory.near
    return not (near.contents & MASK_WATER or pm.tracer.solid_count) and covers(near, point, point)


@kernel
def _add_touch(pm: Mover, entity: int) -> None:
    index = 0
    while index < pm.numtouch and pm.touchents[index] != entity:
        index += 1
    if index == pm.numtouch < MAX_TOUCHED:
        pm.touchents[index] = entity
        pm.numtouch += 1


@inline
def touch(pm: Mover, entity: int) -> None:
    if entity != ENTITY_WORLD:
        _add_touch(pm, entity)


@inline
def add_event(ps: PlayerState, event: int) -> None:
    ps.events[ps.eventSequence & 1] = event
    ps.eventParms[ps.eventSequence & 1] = 0
    ps.eventSequence += 1
