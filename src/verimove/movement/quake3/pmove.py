"""`Pmove` and `PmoveSingle`: one command, cut into steps, applied to one player."""

from verimove.arithmetic import DEGREES_PER_STEP, less, look_up_sin_cos, sin_cos_degrees, snap, wrap
from verimove.compiled import inline
from verimove.layouts import CONTENTS_BODY, Command, PlayerState
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import view_axes
from verimove.movement.clock import MAX_FRAME_MSEC
from verimove.movement.quake3 import animation, codes, moves
from verimove.movement.quake3.context import PmoveContext
from verimove.movement.quake3.ground import check_duck, ground_trace, set_water_level
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.quake3.moves import JUMP_KEY, NO_MOVE, STEP_SLIDE, STEP_SLIDE_GRAVITY, WATER_JUMP
from verimove.movement.quake3.slidemove import slide_move, step_up, with_gravity
from verimove.movement.quake3.weapons import update_weapon

MAX_PITCH = 16000  # in the command's 65536ths of a turn
USUAL_STEP_MSEC = 66  # the longest step, unless pmove_fixed is set
_MAX_STEP_MSEC = 200
_WALKING_PACE = 64  # a key past this cancels BUTTON_WALKING


@inline
def _in_intermission(ps: PlayerState) -> bool:
    return ps.pm_type == codes.PM_INTERMISSION or ps.pm_type == codes.PM_SPINTERMISSION


@inline
@hook(Hook.SINE_LOOKUP)
def _sin_cos(pm: PmoveContext, angle: int) -> tuple[float, float]:
    return look_up_sin_cos(pm.sines, angle)


@inline
@reproduces("PM_UpdateViewAngles")
def _update_view_angles(pm: PmoveContext, command: Command) -> None:
    """`PM_UpdateViewAngles`, then `AngleVectors`. The game does both in every step, with the same result."""
    ps = pm.ps
    trig = pm.rules.trig
    if _in_intermission(ps) or (ps.stats[codes.STAT_HEALTH] <= 0 and ps.pm_type != codes.PM_SPECTATOR):
        held = ps.viewangles
        pm.forward, pm.right, _ = view_axes(
            sin_cos_degrees(held.x, trig), sin_cos_degrees(held.y, trig), sin_cos_degrees(held.z, trig)
        )
        return
    pitch = wrap(command.angles[0] + ps.delta_angles[0], 16)
    yaw = wrap(command.angles[1] + ps.delta_angles[1], 16)
    roll = wrap(command.angles[2] + ps.delta_angles[2], 16)
    if abs(pitch) > MAX_PITCH:
        pitch = MAX_PITCH if pitch > 0 else -MAX_PITCH
        ps.delta_angles[0] = pitch - command.angles[0]
    ps.viewangles = vec(f32(pitch), f32(yaw), f32(roll)) * DEGREES_PER_STEP
    pm.forward, pm.right, _ = view_axes(_sin_cos(pm, pitch), _sin_cos(pm, yaw), _sin_cos(pm, roll))


@inline
def _release_keys(pm: PmoveContext) -> None:
    pm.forwardmove = 0
    pm.rightmove = 0
    pm.upmove = 0


@inline
def _read_keys(pm: PmoveContext) -> None:
    """The start of `PmoveSingle`: set the flags that follow from the keys and buttons."""
    ps = pm.ps
    flags = ps.pm_flags
    if max(abs(pm.forwardmove), abs(pm.rightmove)) > _WALKING_PACE:
        pm.buttons &= ~codes.BUTTON_WALKING
    ps.eFlags &= ~(codes.EF_TALK | codes.EF_FIRING)
    if pm.buttons & codes.BUTTON_ATTACK and ps.ammo[ps.weapon] and not flags & codes.PMF_RESPAWNED:
        ps.eFlags |= 0 if ps.pm_type in (codes.PM_INTERMISSION, codes.PM_NOCLIP) else codes.EF_FIRING
    if ps.stats[codes.STAT_HEALTH] > 0 and not pm.buttons & (codes.BUTTON_ATTACK | codes.BUTTON_USE_HOLDABLE):
        flags &= ~codes.PMF_RESPAWNED
    if pm.buttons & codes.BUTTON_TALK:
        ps.eFlags |= codes.EF_TALK
        pm.buttons = codes.BUTTON_TALK
        _release_keys(pm)
    if pm.upmove < JUMP_KEY:
        flags &= ~codes.PMF_JUMP_HELD
    if pm.forwardmove < 0:
        flags |= codes.PMF_BACKWARDS_RUN
    elif pm.forwardmove or pm.rightmove:
        flags &= ~codes.PMF_BACKWARDS_RUN
    ps.pm_flags = flags
    if ps.pm_type >= codes.PM_DEAD:
        _release_keys(pm)


@inline
def _end_timer(ps: PlayerState) -> None:
    ps.pm_flags &= ~codes.PMF_ALL_TIMES
    ps.pm_time = 0


@inline
@reproduces("PM_DropTimers")
def _drop_timers(ps: PlayerState, msec: int) -> None:
    """`PM_DropTimers`: count down the movement's timer and the animations' timers."""
    if ps.pm_time > msec:
        ps.pm_time -= msec
    elif ps.pm_time:
        _end_timer(ps)
    ps.legsTimer -= min(max(ps.legsTimer, 0), msec)
    ps.torsoTimer -= min(max(ps.torsoTimer, 0), msec)


@inline
@reproduces("PM_WaterJumpMove")
def _finish_water_jump_move(pm: PmoveContext) -> None:
    """The end of `PM_WaterJumpMove`: gravity acts a second time, and the jump ends at its top."""
    pm.velocity = with_gravity(pm, pm.velocity)
    if less(pm.velocity.z, f32(0)):
        _end_timer(pm.ps)


@inline
@reproduces("PM_StepSlideMove")
def _step_slide_move(pm: PmoveContext, motion: int) -> None:
    """`PM_StepSlideMove`, or as much of it as `motion`, the result of a function of moves.py, asks for."""
    start = pm.origin
    velocity = pm.velocity
    if motion != NO_MOVE and slide_move(pm, motion >= STEP_SLIDE_GRAVITY) and motion >= STEP_SLIDE:
        step_up(pm, start, velocity, motion >= STEP_SLIDE_GRAVITY)
    if motion == WATER_JUMP:
        _finish_water_jump_move(pm)


@inline
@hook(Hook.NORMAL_STEP)
@reproduces("PmoveSingle")
def _normal_step(pm: PmoveContext) -> None:
    """The main part of `PmoveSingle`, for a player who is in the world, alive or dead."""
    ps = pm.ps
    pm.previous_origin_z = pm.origin.z
    pm.previous_velocity_z = pm.velocity.z
    set_water_level(pm)
    previous_waterlevel = pm.waterlevel
    check_duck(pm)
    ground_trace(pm)
    if ps.pm_type == codes.PM_DEAD:
        moves.dead_move(pm)
    _drop_timers(ps, pm.msec)
    _step_slide_move(pm, moves.choose_move(pm))
    animation.animate(pm)
    ground_trace(pm)
    set_water_level(pm)
    update_weapon(pm)
    animation.torso_animation(ps)
    animation.footsteps(pm)
    animation.water_events(ps, previous_waterlevel, pm.waterlevel)
    pm.velocity = snap(pm.velocity, pm.rules.snap)


@inline
@hook(Hook.PMOVE_SINGLE)
@reproduces("PmoveSingle")
def _pmove_single(pm: PmoveContext) -> None:
    """`PmoveSingle`: one step of `pm.msec` milliseconds."""
    ps = pm.ps
    pm.numtouch = 0
    pm.frametime = f32(pm.msec) * f32(0.001)
    _read_keys(pm)
    if ps.pm_type == codes.PM_SPECTATOR:
        pm.ground_plane = False
        pm.walking = False
        check_duck(pm)
        _step_slide_move(pm, moves.fly_move(pm))
        _drop_timers(ps, pm.msec)
    elif ps.pm_type == codes.PM_NOCLIP:
        moves.noclip_move(pm)
        _drop_timers(ps, pm.msec)
    elif not (ps.pm_type == codes.PM_FREEZE or _in_intermission(ps)):
        _normal_step(pm)


@inline
@reproduces("Pmove")
def pmove_frame(pm: PmoveContext, command: Command) -> None:
    """`Pmove`: play one command. What a step changes in the command carries into the frame's later steps."""
    ps = pm.ps
    settings = pm.settings
    end = command.server_time
    pm.waterlevel = 0
    pm.watertype = 0
    pm.numtouch = 0
    pm.xyspeed = f32(0)
    pm.has_box = False
    if end < ps.commandTime:
        return
    left = MAX_FRAME_MSEC if end > wrap(ps.commandTime + MAX_FRAME_MSEC, 32) else end - ps.commandTime
    ps.commandTime = end
    ps.pmove_framecount = (ps.pmove_framecount + 1) & 63  # the network sends six bits of it
    if left == 0:
        return
    pm.buttons = command.buttons
    pm.weapon = command.weapon
    pm.forwardmove = command.forwardmove
    pm.rightmove = command.rightmove
    pm.upmove = command.upmove
    pm.mask = settings.tracemask if ps.stats[codes.STAT_HEALTH] > 0 else settings.tracemask & ~CONTENTS_BODY
    pm.origin = ps.origin
    pm.velocity = ps.velocity
    _update_view_angles(pm, command)
    while left:
        msec = min(left, settings.step_msec)
        pm.msec = min(msec, _MAX_STEP_MSEC)
        left -= msec
        _pmove_single(pm)
        if ps.pm_flags & codes.PMF_JUMP_HELD:
            pm.upmove = 20  # past JUMP_KEY, so that the key stays held in the next step
    ps.origin = pm.origin
    ps.velocity = pm.velocity
