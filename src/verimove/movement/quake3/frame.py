"""Pmove: one command, cut into steps, applied to one player."""

from verimove.arithmetic import DEGREES_PER_STEP, less, snap, turn, turn_of, wrap
from verimove.compiled import inline
from verimove.layouts import CONTENTS_BODY, Command, PlayerState
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import view_axes
from verimove.movement.clock import MAX_FRAME_MSEC
from verimove.movement.quake3 import codes
from verimove.movement.quake3.animation import gesture, move_legs, rest_torso, splash
from verimove.movement.quake3.mover import Mover
from verimove.movement.quake3.slide import fall, slide_along, step_up
from verimove.movement.quake3.stance import STANDING_EYES, choose_box, find_ground, find_water_level
from verimove.movement.quake3.steering import (
    FALL,
    JUMP_KEY,
    STAY,
    STEP,
    VAULT,
    drag_corpse,
    fly,
    pass_through,
    steer,
)
from verimove.movement.quake3.weapons import handle_weapon

MAX_PITCH = 16000
_MAX_STEP_MSEC = 200
_WALKING_PACE = 64


@inline
def _in_intermission(ps: PlayerState) -> bool:
    return ps.pm_type == codes.PM_INTERMISSION or ps.pm_type == codes.PM_SPINTERMISSION


@inline
def _turn_of(pm: Mover, angle: int) -> tuple[float, float]:
    return turn_of(pm.turns, angle)


@inline
def _look(pm: Mover, command: Command) -> None:
    """The game does this in every step, and each time gets the same."""
    ps = pm.ps
    trig = pm.rules.trig
    if _in_intermission(ps) or (ps.stats[codes.STAT_HEALTH] <= 0 and ps.pm_type != codes.PM_SPECTATOR):
        held = ps.viewangles
        pm.forward, pm.right, _ = view_axes(turn(held.x, trig), turn(held.y, trig), turn(held.z, trig))
        return
    pitch = wrap(command.angles[0] + ps.delta_angles[0], 16)
    yaw = wrap(command.angles[1] + ps.delta_angles[1], 16)
    roll = wrap(command.angles[2] + ps.delta_angles[2], 16)
    if abs(pitch) > MAX_PITCH:
        pitch = MAX_PITCH if pitch > 0 else -MAX_PITCH
        ps.delta_angles[0] = pitch - command.angles[0]
    ps.viewangles = vec(f32(pitch), f32(yaw), f32(roll)) * DEGREES_PER_STEP
    pm.forward, pm.right, _ = view_axes(_turn_of(pm, pitch), _turn_of(pm, yaw), _turn_of(pm, roll))


@inline
def _read_keys(pm: Mover) -> None:
    ps = pm.ps
    flags = pm.ps.pm_flags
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
        pm.forwardmove = 0
        pm.rightmove = 0
        pm.upmove = 0
    if pm.upmove < JUMP_KEY:
        flags &= ~codes.PMF_JUMP_HELD
    if pm.forwardmove < 0:
        flags |= codes.PMF_BACKWARDS_RUN
    elif pm.forwardmove or pm.rightmove:
        flags &= ~codes.PMF_BACKWARDS_RUN
    ps.pm_flags = flags
    if ps.pm_type >= codes.PM_DEAD:
        pm.forwardmove = pm.rightmove = pm.upmove = 0


@inline
def _end_timer(ps: PlayerState) -> None:
    ps.pm_flags &= ~codes.PMF_ALL_TIMES
    ps.pm_time = 0


@inline
def _count_down(ps: PlayerState, msec: int) -> None:
    if ps.pm_time > msec:
        ps.pm_time -= msec
    elif ps.pm_time:
        _end_timer(ps)
    ps.legsTimer -= min(max(ps.legsTimer, 0), msec)
    ps.torsoTimer -= min(max(ps.torsoTimer, 0), msec)


@inline
def _move(pm: Mover, way: int) -> None:
    start = pm.origin
    velocity = pm.velocity
    if way != STAY and slide_along(pm, way >= FALL) and way >= STEP:
        step_up(pm, start, velocity, way >= FALL)
    if way == VAULT:  # a water jump has gravity twice, and ends at its top
        pm.velocity = fall(pm, pm.velocity)
        if less(pm.velocity.z, f32(0)):
            _end_timer(pm.ps)


@inline
def _play(pm: Mover) -> None:
    """A step of a player who is in the world, alive or dead."""
    ps = pm.ps
    pm.start_height = pm.origin.z
    pm.start_climb = pm.velocity.z
    find_water_level(pm)
    first_level = pm.waterlevel
    choose_box(pm)
    find_ground(pm)
    if ps.pm_type == codes.PM_DEAD and pm.walking:
        drag_corpse(pm)
    _count_down(ps, pm.msec)
    _move(pm, steer(pm))
    gesture(pm)
    find_ground(pm)
    find_water_level(pm)
    handle_weapon(pm)
    rest_torso(ps)
    move_legs(pm)
    splash(ps, first_level, pm.waterlevel)
    pm.velocity = snap(pm.velocity, pm.rules.snap)


@inline
def _step(pm: Mover) -> None:
    ps = pm.ps
    pm.numtouch = 0
    pm.seconds = f32(pm.msec) * f32(0.001)
    _read_keys(pm)
    if ps.pm_type == codes.PM_SPECTATOR:
        pm.on_plane = pm.walking = False
        choose_box(pm)
        _move(pm, fly(pm))
        _count_down(ps, pm.msec)
    elif ps.pm_type == codes.PM_NOCLIP:
        ps.viewheight = STANDING_EYES
        pass_through(pm)
        _count_down(ps, pm.msec)
    elif not (ps.pm_type == codes.PM_FREEZE or _in_intermission(ps)):
        _play(pm)


@inline
def play_frame(pm: Mover, command: Command) -> None:
    """What a step changes in the command carries into the frame's later steps."""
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
    ps.pmove_framecount = (ps.pmove_framecount + 1) & 63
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
    _look(pm, command)
    while left:
        msec = min(left, settings.step_msec)
        pm.msec = min(msec, _MAX_STEP_MSEC)
        left = left - msec
        _step(pm)
        if ps.pm_flags & codes.PMF_JUMP_HELD:
            pm.upmove = 20
    ps.origin = pm.origin
    ps.velocity = pm.velocity
