"""`Pmove` and `PmoveSingle`: one command, cut into steps, applied to one player."""

from verimove.arithmetic import snap
from verimove.compiled import inline
from verimove.layouts import CONTENTS_BODY, Command, PlayerState
from verimove.movement.quake3 import animation, codes, frame, moves
from verimove.movement.quake3.context import PmoveContext, Quake3Context, release_keys
from verimove.movement.quake3.ground import check_duck, ground_trace, set_water_level
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.quake3.moves import NO_MOVE, STEP_SLIDE, STEP_SLIDE_GRAVITY, WATER_JUMP
from verimove.movement.quake3.physics import JUMP_KEY, dead_move
from verimove.movement.quake3.slidemove import slide_move, step_up
from verimove.movement.quake3.weapons import update_weapon

_MAX_STEP_MSEC = 200


@inline
def _in_intermission(ps: PlayerState) -> bool:
    return ps.pm_type == codes.PM_INTERMISSION or ps.pm_type == codes.PM_SPINTERMISSION


@inline
@reproduces("PM_UpdateViewAngles")
def _update_view_angles(pm: PmoveContext, command: Command) -> None:
    """`PM_UpdateViewAngles`, then `AngleVectors`. The game does both in every step, with the same result."""
    ps = pm.ps
    if _in_intermission(ps) or (ps.stats[codes.STAT_HEALTH] <= 0 and ps.pm_type != codes.PM_SPECTATOR):
        frame.keep_view(pm)
    else:
        frame.turn_view(pm, command, 0)


@inline
def _read_keys(pm: PmoveContext) -> None:
    """The start of `PmoveSingle`: set the flags that follow from the keys and buttons."""
    ps = pm.ps
    flags = ps.pm_flags
    frame.cancel_fast_walk(pm)
    ps.eFlags &= ~(codes.EF_TALK | codes.EF_FIRING)
    if pm.buttons & codes.BUTTON_ATTACK and ps.ammo[ps.weapon] and not flags & codes.PMF_RESPAWNED:
        ps.eFlags |= 0 if ps.pm_type in (codes.PM_INTERMISSION, codes.PM_NOCLIP) else codes.EF_FIRING
    if ps.stats[codes.STAT_HEALTH] > 0 and not pm.buttons & (codes.BUTTON_ATTACK | codes.BUTTON_USE_HOLDABLE):
        flags &= ~codes.PMF_RESPAWNED
    frame.talk(pm, codes.EF_TALK)
    if pm.upmove < JUMP_KEY:
        flags &= ~codes.PMF_JUMP_HELD
    ps.pm_flags = frame.with_running_direction(pm, flags, codes.PMF_BACKWARDS_RUN)
    if ps.pm_type >= codes.PM_DEAD:
        release_keys(pm)


@inline
@reproduces("PM_StepSlideMove")
def _step_slide_move(pm: PmoveContext, motion: int) -> None:
    """`PM_StepSlideMove`, or as much of it as `motion`, the result of a function of moves.py, asks for."""
    start = pm.origin
    velocity = pm.velocity
    if motion != NO_MOVE and slide_move(pm, motion >= STEP_SLIDE_GRAVITY) and motion >= STEP_SLIDE:
        step_up(pm, start, velocity, motion >= STEP_SLIDE_GRAVITY)
    if motion == WATER_JUMP:
        frame.finish_water_jump_move(pm, codes.PMF_ALL_TIMES)


@inline
@hook(Hook.NORMAL_STEP)
@reproduces("PmoveSingle")
def _normal_step(pm: Quake3Context) -> None:
    """The main part of `PmoveSingle`, for a player who is in the world, alive or dead."""
    ps = pm.ps
    set_water_level(pm)
    previous_waterlevel = pm.waterlevel
    check_duck(pm)
    ground_trace(pm)
    if ps.pm_type == codes.PM_DEAD:
        dead_move(pm)
    frame.drop_timers(pm, codes.PMF_ALL_TIMES)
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
def _pmove_single(pm: Quake3Context) -> None:
    """`PmoveSingle`: one step of `pm.msec` milliseconds."""
    ps = pm.ps
    frame.begin_step(pm)
    _read_keys(pm)
    if ps.pm_type == codes.PM_SPECTATOR:
        pm.ground_plane = False
        pm.walking = False
        check_duck(pm)
        _step_slide_move(pm, moves.fly_move(pm))
        frame.drop_timers(pm, codes.PMF_ALL_TIMES)
    elif ps.pm_type == codes.PM_NOCLIP:
        moves.noclip_move(pm)
        frame.drop_timers(pm, codes.PMF_ALL_TIMES)
    elif not (ps.pm_type == codes.PM_FREEZE or _in_intermission(ps)):
        _normal_step(pm)


@inline
@reproduces("Pmove")
def pmove_frame(pm: Quake3Context, command: Command) -> None:
    """`Pmove`: play one command. What a step changes in the command carries into the frame's later steps."""
    ps = pm.ps
    left = frame.begin_frame(pm, command)
    if left <= 0:
        return
    pm.mask = pm.tracemask if ps.stats[codes.STAT_HEALTH] > 0 else pm.tracemask & ~CONTENTS_BODY
    _update_view_angles(pm, command)
    while left:
        msec = min(left, pm.step_msec)
        pm.msec = min(msec, _MAX_STEP_MSEC)
        left -= msec
        _pmove_single(pm)
        frame.keep_jump_held(pm, codes.PMF_JUMP_HELD)
    frame.end_frame(pm)
