"""The kernel that plays manoeuvres frame by frame, and notes what happens to each player."""

from typing import Annotated

from verimove.compiled import entry, inline
from verimove.layouts import ANGLES, CONTENTS_LAVA, CONTENTS_SLIME, ENTITY_NONE, Command, PlayerState
from verimove.lowlevel.pointers import copy, local
from verimove.lowlevel.structs import Inline, Int64, Ptr, Struct, Vec, Vec3
from verimove.lowlevel.vectors import all_lanes, maximum, minimum
from verimove.maps import length
from verimove.movement import NONE_REFUSED, Details, MoveJob, WorkShare, play_frame, shared_range
from verimove.movement.quake3 import codes
from verimove.tasks.audit.manoeuvres import LEAST_BOUNCE, Manoeuvre, Steering, aim, begin, level, steer

# How a manoeuvre ends. The first three are at a place. One that HANGS has no footing, and does not fall.
STANDS, SWIMS, HANGS, DIES, FALLS_OUT, KEEPS_FLYING = range(6)
MAX_MSEC = 12_000  # of a manoeuvre
_GOES_ON = -1
_SWIMMING = 2  # the water level from which PM_WaterMove moves a player
_HARMFUL = CONTENTS_LAVA | CONTENTS_SLIME
_STALL_MSEC = 128  # a player who moves less than a unit in this time has stalled
_STALLS_TO_HANG = 3  # the top of a jump can look like one
_STALLS_TO_GIVE_UP = 24  # a player who is caught keeps its velocity, and may come free as that changes
_MAX_BRAKING_MSEC = 2000  # on the ground. On sloping ice a player never stops
_WATER_JUMP_SPEED = 200  # upwards; no player swims so fast
_THROW_SPEED = 200  # a greater change of velocity in one frame, unless a jump or a collision made it
_MAX_STEP = 64  # by which a frame's move may exceed its speed, unless it is a teleport
STEP_HEIGHT = 18
_MOST_ACCELERATE = 16  # on the ground, in any known mod
_BOUNCE_SLACK = 0.1  # the share by which a vertical overbounce may differ from the speed of its fall


class Zone(Struct):
    """The origins at which a player touches something that the model does not play."""

    mins: Vec
    maxs: Vec
    is_final: bool  # whether the manoeuvre ends there, as the player would be killed or taken away


class Bounce(Struct):
    """An overbounce."""

    frame: int  # the count of frames up to and with it, or 0 if there was none
    takeoff: Vec3  # where the player last stood before it
    origin: Vec3
    velocity: Vec3  # after it
    fall_speed: float
    has_jumped: bool


class Outcome(Struct):
    """What came of a manoeuvre."""

    ending: int
    frames: int
    takeoff: Vec3  # where the player last stood or swam
    descent: Vec3  # where it was when last above that floor
    touched_zone: bool
    bounce: Bounce  # the first


class Course(Struct):
    """What is the same for all manoeuvres on a map."""

    move_all: Int64
    zones: Ptr[Zone]
    tickets: Ptr[int]
    zone_count: int
    threads: int
    msec: int
    pitch_offset: int
    bottom: float  # an origin below this is under everything in the map


class _Watch(Struct):
    """What is kept from frame to frame to tell how a manoeuvre goes."""

    states: Annotated[Ptr[PlayerState], Inline(2)]  # before and after a frame, by turns
    details: Annotated[Ptr[Details], Inline(1)]
    anchor: Vec  # the origin when the clock of stalls last started
    anchor_msec: int
    stalls: int  # in a row
    braking_msec: int  # so far, on the ground
    has_jumped: bool  # since it last stood
    throws: int


@inline
def _is_grounded(ps: PlayerState) -> bool:
    return ps.groundEntityNum != ENTITY_NONE


@inline
def _is_overbounce(before: PlayerState, after: PlayerState, command: Command, seconds: float) -> bool:
    """Whether a frame turned the speed of a fall upwards, or along the ground.

    This goes by the result, and not by the state between, which a module's sub-steps would hide.
    """
    fall = -before.velocity.z
    if fall < LEAST_BOUNCE or command.upmove > 0 or after.jumppad_ent:
        return False
    old = length(level(before.velocity))
    new = length(level(after.velocity))
    if new == 0:
        return abs(after.velocity.z - fall) < _BOUNCE_SLACK * fall
    pushed = _MOST_ACCELERATE * after.speed * seconds if command.forwardmove else 0.0
    is_level = abs(after.velocity.z) < fall / 4
    return is_level and new > old + pushed and new * new > old * old + fall * fall / 4


@inline
def _is_thrown(before: PlayerState, after: PlayerState, command: Command, seconds: float) -> bool:
    """Whether a jump pad or a teleporter acted in a frame."""
    if length(after.origin - before.origin) > _MAX_STEP + length(before.velocity) * seconds:
        return True
    if after.jumppad_ent != before.jumppad_ent:
        return after.jumppad_ent != 0
    return command.upmove <= 0 and length(after.velocity) > length(before.velocity) + _THROW_SPEED


@inline
def _enters_final_zone(course: Course, outcome: Outcome, before: PlayerState, after: PlayerState) -> bool:
    """Note any zone that a frame's move touched, and return whether one was final."""
    low = minimum(before.origin, after.origin)
    high = maximum(before.origin, after.origin)
    for index in range(course.zone_count):
        zone = course.zones[index]
        if all_lanes((low <= zone.maxs) & (high >= zone.mins)):
            outcome.touched_zone = True
            if zone.is_final:
                return True
    return False


@inline
def _note_stalls(watch: _Watch, steering: Steering, ps: PlayerState) -> None:
    """A player who is stopped by a wall jumps if it may, and otherwise gives up."""
    if steering.elapsed_msec < watch.anchor_msec + _STALL_MSEC:
        return
    watch.stalls = watch.stalls + 1 if length(ps.origin - watch.anchor) < 1 else 0
    watch.anchor = ps.origin
    watch.anchor_msec = steering.elapsed_msec
    if watch.stalls and _is_grounded(ps):
        steering.is_braking |= steering.must_jump or not steering.jumps_left
        steering.must_jump = True


@inline
def _ending(course: Course, watch: _Watch, steering: Steering, ps: PlayerState, details: Details) -> int:
    """How the manoeuvre has ended, or _GOES_ON."""
    ending = _GOES_ON
    is_still = steering.is_braking and length(level(ps.velocity)) < 1
    if ps.pm_type != codes.PM_NORMAL or (details.waterlevel >= _SWIMMING and details.watertype & _HARMFUL):
        return DIES
    if not ps.origin.z >= course.bottom:
        return FALLS_OUT
    if details.waterlevel >= _SWIMMING:
        if (steering.is_braking or watch.stalls) and ps.velocity.z < _WATER_JUMP_SPEED:
            ending = SWIMS
    elif _is_grounded(ps):
        watch.braking_msec += course.msec if steering.is_braking else 0
        if steering.is_braking and (length(ps.velocity) < 1 or watch.braking_msec > _MAX_BRAKING_MSEC):
            ending = STANDS
    elif watch.stalls >= (_STALLS_TO_HANG if is_still else _STALLS_TO_GIVE_UP):
        ending = HANGS
    if ending == _GOES_ON and steering.elapsed_msec + course.msec > MAX_MSEC:
        return KEEPS_FLYING if watch.throws or ps.velocity.z < -LEAST_BOUNCE else HANGS
    return DIES if ending != _GOES_ON and details.waterlevel and details.watertype & _HARMFUL else ending


@inline
def _note_frame(
    course: Course,
    watch: _Watch,
    steering: Steering,
    manoeuvre: Manoeuvre,
    outcome: Outcome,
    before: PlayerState,
    after: PlayerState,
    command: Command,
) -> None:
    """Keep count of jumps, throws and overbounces."""
    seconds = course.msec / 1000
    if _is_overbounce(before, after, command, seconds) and not outcome.bounce.frame:
        bounce = outcome.bounce
        bounce.frame = outcome.frames
        bounce.takeoff = outcome.takeoff
        bounce.origin = before.origin
        bounce.velocity = after.velocity
        bounce.fall_speed = -before.velocity.z
        bounce.has_jumped = watch.has_jumped
    if _is_grounded(before) and not _is_grounded(after):
        watch.has_jumped = command.upmove > 0
        if watch.has_jumped:
            steering.jumps_left = max(steering.jumps_left - 1, 0)
            steering.must_jump = False
    if _is_thrown(before, after, command, seconds):
        watch.throws += 1
        steering.is_coasting = True
        if watch.throws == manoeuvre.steered_throw:
            aim(steering, after, manoeuvre.later_target)
    elif steering.is_coasting and (_is_grounded(after) or watch.stalls):
        steering.is_coasting = False
        steering.is_braking = True


@inline
def _play(
    job: MoveJob,
    course: Course,
    watch: _Watch,
    manoeuvre: Manoeuvre,
    outcome: Outcome,
    commands: Ptr[Command],
    stride: int,
) -> int:
    """Play from `watch.states[0]`. Return which of those states is the last, or -1 if the model refuses."""
    steering = local(Steering)
    details = watch.details[0]
    details.waterlevel = 0
    first = watch.states[0]
    begin(steering, manoeuvre, first)
    watch.anchor = outcome.takeoff = outcome.descent = first.origin
    watch.anchor_msec = watch.stalls = watch.braking_msec = watch.throws = 0
    watch.has_jumped = False
    outcome.ending = _GOES_ON
    while outcome.ending == _GOES_ON:
        turn = outcome.frames & 1
        before = watch.states[turn]
        after = watch.states[1 - turn]
        slot = commands + outcome.frames * stride
        command = slot[0]
        copy(command, commands[max(outcome.frames - 1, 0) * stride])
        steer(steering, manoeuvre, before, details.waterlevel >= _SWIMMING, course.msec, command)
        command.angles[0] = command.angles[0] - course.pitch_offset & ANGLES - 1
        if not play_frame(
            job, course.move_all, watch.states + turn, slot, watch.states + (1 - turn), watch.details
        ):
            return -1
        may_jump = steering.jumps_left and not (steering.must_jump or steering.is_braking)
        if may_jump and _is_grounded(before) and not _is_grounded(after) and command.upmove == 0:
            steering.must_jump = True  # it has run off an edge, so the frame is played again with a jump
            continue
        outcome.frames += 1
        steering.elapsed_msec += course.msec
        _note_frame(course, watch, steering, manoeuvre, outcome, before, after, command)
        _note_stalls(watch, steering, after)
        if (_is_grounded(after) and after.velocity.z > -LEAST_BOUNCE) or details.waterlevel >= _SWIMMING:
            outcome.takeoff = after.origin
        if after.origin.z >= outcome.takeoff.z - STEP_HEIGHT:
            outcome.descent = after.origin
        is_gone = _enters_final_zone(course, outcome, before, after)
        outcome.ending = DIES if is_gone else _ending(course, watch, steering, after, details)
    return outcome.frames & 1


@entry("the audits' manoeuvres")
def play_all(
    job: MoveJob,
    course: Course,
    states: Ptr[PlayerState],
    manoeuvres: Ptr[Manoeuvre],
    outcomes: Ptr[Outcome],
    count: int,
    commands: Ptr[Command],
    stride: int,
) -> int:
    """Play this thread's share of the manoeuvres, each on its state in place. The outcomes start as zeros.

    `commands` has room for the longest manoeuvre if `stride` is 1, and for one command if it is 0.
    Return NONE_REFUSED, or a player that the model cannot play.
    """
    watch = local(_Watch)
    for row in shared_range(local(WorkShare), course.tickets, course.threads, job.thread, count, 1):
        copy(watch.states[0], states[row])
        last = _play(job, course, watch, manoeuvres[row], outcomes[row], commands, stride)
        if last < 0:
            return row
        copy(states[row], watch.states[last])
    return NONE_REFUSED
