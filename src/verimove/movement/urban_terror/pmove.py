"""`Pmove` and `PmoveSingle`: one command, cut into steps, applied to one player."""

from verimove.arithmetic import snap
from verimove.compiled import inline
from verimove.layouts import URBAN_TERROR_PITCH_OFFSET, Command
from verimove.movement.quake3 import frame
from verimove.movement.quake3.context import add_event_with, release_keys
from verimove.movement.quake3.ground import set_water_level
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.quake3.physics import JUMP_KEY, dead_move, level
from verimove.movement.urban_terror import animation, codes, moves
from verimove.movement.urban_terror import weapon_table as table
from verimove.movement.urban_terror.context import UrtContext, has_flag
from verimove.movement.urban_terror.ground import check_duck, ground_trace
from verimove.movement.urban_terror.jumps import check_jump, check_kick
from verimove.movement.urban_terror.ladders import check_ladder, ladder_move
from verimove.movement.urban_terror.ledges import check_ledge, ledge_move
from verimove.movement.urban_terror.weapons import update_weapon

SHORT_STEP_MSEC = 8
_ONLY_FALLS = 2  # as `pmove_232`


@inline
@reproduces("PM_UpdateViewAngles")
def _update_view_angles(pm: UrtContext, command: Command) -> None:
    """`PM_UpdateViewAngles`, then `AngleVectors`. The game does both in every step, with the same result."""
    ps = pm.ps
    is_corpse = ps.stats[codes.STAT_HEALTH] <= 0 and not moves.is_spectating(pm)
    if is_corpse or ps.pm_type == codes.PM_INTERMISSION or pm.settings.pmove_240:
        frame.keep_view(pm)
    else:
        frame.turn_view(pm, command, URBAN_TERROR_PITCH_OFFSET)
    pm.view_forward = pm.forward
    pm.level_forward = level(pm.forward)
    pm.level_right = level(pm.right)


@inline
def _read_buttons(pm: UrtContext) -> None:
    ps = pm.ps
    frame.cancel_fast_walk(pm)
    ps.eFlags &= ~(codes.EF_TALK | codes.EF_FIRING)
    frame.talk(pm, codes.EF_TALK)
    may_fire = not ps.pm_flags & codes.PMF_RESPAWNED and ps.pm_type != codes.PM_INTERMISSION
    if pm.buttons & codes.BUTTON_ATTACK and may_fire and table.held(ps, table.ROUNDS_BYTE) > 0:
        ps.eFlags |= codes.EF_FIRING
    if ps.stats[codes.STAT_HEALTH] > 0 and not pm.buttons & (codes.BUTTON_ATTACK | codes.BUTTON_USE_ITEM):
        ps.pm_flags &= ~codes.PMF_RESPAWNED


@inline
def _read_keys(pm: UrtContext) -> None:
    ps = pm.ps
    if ps.pm_type not in (codes.PM_DEAD, codes.PM_SPECTATOR):
        if pm.upmove < JUMP_KEY:
            ps.pm_flags &= ~codes.PMF_JUMP_HELD
        else:
            check_kick(pm)
    ps.pm_flags = frame.with_running_direction(pm, ps.pm_flags, codes.PMF_BACKWARDS_RUN)
    is_out_of_play = ps.pm_type >= codes.PM_DEAD and not has_flag(ps, codes.SF_GHOST)
    is_locked = pm.settings.pmove_232 == _ONLY_FALLS or pm.settings.pmove_240 != 0
    if is_out_of_play or is_locked or has_flag(ps, codes.SF_ROOTED):
        release_keys(pm)


@inline
def _move(pm: UrtContext) -> None:
    """Make the one move that suits where the player is."""
    flags = pm.ps.pm_flags
    if flags & codes.PMF_TIME_WATERJUMP:
        moves.water_jump_move(pm)
    elif flags & codes.PMF_ON_LADDER:
        ladder_move(pm)
    elif pm.waterlevel > 1:
        moves.water_move(pm)
    elif has_flag(pm.ps, codes.SF_ON_LEDGE):
        ledge_move(pm)
    elif pm.walking and not check_jump(pm):
        moves.walk_move(pm)
    else:
        moves.air_move(pm)


@inline
@hook(Hook.NORMAL_STEP)
@reproduces("PmoveSingle")
def _normal_step(pm: UrtContext) -> None:
    """The main part of `PmoveSingle`, for a player who is in the world, alive or dead."""
    ps = pm.ps
    set_water_level(pm)
    previous_waterlevel = pm.waterlevel
    check_duck(pm)
    ground_trace(pm)
    if ps.pm_type == codes.PM_DEAD:
        dead_move(pm)
    frame.drop_timers(pm, codes.PMF_ALL_TIMES)
    check_ladder(pm)
    if not ps.pm_flags & codes.PMF_ON_LADDER:
        check_ledge(pm)
    _move(pm)
    ground_trace(pm)
    set_water_level(pm)
    update_weapon(pm)
    animation.torso_animation(pm)
    animation.footsteps(pm)
    animation.water_events(pm, previous_waterlevel)
    pm.velocity = snap(pm.velocity, pm.rules.snap)


@inline
@hook(Hook.PMOVE_SINGLE)
@reproduces("PmoveSingle")
def _pmove_single(pm: UrtContext) -> None:
    """`PmoveSingle`: one step of `pm.msec` milliseconds."""
    ps = pm.ps
    frame.begin_step(pm)
    ps.persistant[codes.PERS_STEP_MSEC] = pm.msec
    pm.forward = pm.view_forward
    _read_buttons(pm)
    _read_keys(pm)
    if pm.settings.pmove_232 == _ONLY_FALLS:
        check_duck(pm)
        ground_trace(pm)
        moves.air_move(pm)
    elif moves.is_spectating(pm) or pm.settings.pmove_240:
        pm.walking = False
        check_duck(pm)
        moves.fly_move(pm)
        frame.drop_timers(pm, codes.PMF_ALL_TIMES)
    elif ps.pm_type == codes.PM_NOCLIP:
        moves.noclip_move(pm)
        frame.drop_timers(pm, codes.PMF_ALL_TIMES)
    elif ps.pm_type != codes.PM_FREEZE:
        _normal_step(pm)


@inline
def _keys_down(pm: UrtContext) -> int:
    """The keys as bits, for spectators to see."""
    keys = codes.KEY_JUMP if pm.ps.pm_flags & codes.PMF_JUMP_HELD else 0
    keys |= codes.KEY_FORWARD if pm.forwardmove > 0 else 0
    keys |= codes.KEY_BACK if pm.forwardmove < 0 else 0
    keys |= codes.KEY_LEFT if pm.rightmove < 0 else 0
    keys |= codes.KEY_RIGHT if pm.rightmove > 0 else 0
    keys |= codes.KEY_SPRINT if pm.buttons & codes.BUTTON_SPRINT else 0
    keys |= codes.KEY_WALK if pm.buttons & codes.BUTTON_WALKING else 0
    return keys | (codes.KEY_DUCK if pm.upmove < 0 else 0)


@inline
def _report_frame(pm: UrtContext) -> None:
    """Store the keys, and send the events of which a frame has at most one."""
    ps = pm.ps
    ps.stats[codes.STAT_BUTTONS] = pm.buttons
    ps.stats[codes.STAT_KEYS] = _keys_down(pm) if ps.stats[codes.STAT_HEALTH] > 0 else 0
    if pm.step_height:
        add_event_with(ps, codes.EV_STEP, pm.step_height)
    if pm.previous_mode >= 0:
        add_event_with(ps, codes.EV_CHANGE_MODE, pm.previous_mode)
    if pm.has_fired:
        add_event_with(ps, codes.EV_FIRE_WEAPON, 0)


@inline
@reproduces("Pmove")
def pmove_frame(pm: UrtContext, command: Command) -> None:
    """`Pmove`: play one command. What a step changes in the command carries into the frame's later steps."""
    left = frame.begin_frame(pm, command)
    if left < 0:
        return
    pm.mask = pm.settings.tracemask
    pm.step_height = 0
    pm.previous_mode = -1
    pm.has_fired = False
    if left:
        _update_view_angles(pm, command)
    while left:
        pm.msec = min(left, SHORT_STEP_MSEC if pm.settings.physics else frame.USUAL_STEP_MSEC)
        left -= pm.msec
        pm.time = command.server_time - left
        _pmove_single(pm)
        frame.keep_jump_held(pm, codes.PMF_JUMP_HELD)
    frame.end_frame(pm)
    _report_frame(pm)
