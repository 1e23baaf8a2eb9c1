"""The clock, the view, the keys and the timers of a frame, as far as Quake 3 and its mods agree.

Flags are parameters wherever a mod has moved them.
"""

from verimove.arithmetic import DEGREES_PER_STEP, less, look_up_sin_cos, sin_cos_degrees, wrap
from verimove.compiled import inline
from verimove.layouts import Command, PlayerState
from verimove.lowlevel.vectors import f32, vec
from verimove.maps import view_axes
from verimove.movement.clock import MAX_FRAME_MSEC
from verimove.movement.quake3 import codes
from verimove.movement.quake3.context import PmoveContext, release_keys
from verimove.movement.quake3.hooks import Hook, hook, reproduces
from verimove.movement.quake3.slidemove import with_gravity

MAX_PITCH = 16000  # in the command's 65536ths of a turn
USUAL_STEP_MSEC = 66  # the longest step, unless a setting makes it shorter
_WALKING_PACE = 64  # a key past this cancels BUTTON_WALKING


@inline
def begin_frame(pm: PmoveContext, command: Command) -> int:
    """Take in a command and its time. Return the milliseconds to play, or -1 if it is old."""
    ps = pm.ps
    end = command.server_time
    pm.waterlevel = 0
    pm.watertype = 0
    pm.numtouch = 0
    pm.xyspeed = f32(0)
    pm.has_box = False
    if end < ps.commandTime:
        return -1
    msec = MAX_FRAME_MSEC if end > wrap(ps.commandTime + MAX_FRAME_MSEC, 32) else end - ps.commandTime
    ps.commandTime = end
    ps.pmove_framecount = (ps.pmove_framecount + 1) & 63  # the network sends six bits of it
    pm.buttons = command.buttons
    pm.weapon = command.weapon
    pm.forwardmove = command.forwardmove
    pm.rightmove = command.rightmove
    pm.upmove = command.upmove
    pm.origin = ps.origin
    pm.velocity = ps.velocity
    return msec


@inline
def end_frame(pm: PmoveContext) -> None:
    """Store the origin and the velocity in the state."""
    pm.ps.origin = pm.origin
    pm.ps.velocity = pm.velocity


@inline
def begin_step(pm: PmoveContext) -> None:
    """Start a step of `pm.msec` milliseconds."""
    pm.numtouch = 0
    pm.frametime = f32(pm.msec) * f32(0.001)
    pm.previous_origin_z = pm.origin.z
    pm.previous_velocity_z = pm.velocity.z


@inline
def keep_jump_held(pm: PmoveContext, held_flag: int) -> None:
    """After a step, keep a held jump key down for the next, although a refused jump has zeroed it."""
    if pm.ps.pm_flags & held_flag:
        pm.upmove = 20


# The view.


@inline
@hook(Hook.SINE_LOOKUP)
def _sin_cos(pm: PmoveContext, angle: int) -> tuple[float, float]:
    return look_up_sin_cos(pm.sines, angle)


@inline
def keep_view(pm: PmoveContext) -> None:
    """Set the view's axes from the angles in the state."""
    held = pm.ps.viewangles
    trig = pm.rules.trig
    pm.forward, pm.right, _ = view_axes(
        sin_cos_degrees(held.x, trig), sin_cos_degrees(held.y, trig), sin_cos_degrees(held.z, trig)
    )


@inline
def turn_view(pm: PmoveContext, command: Command, pitch_offset: int) -> None:
    """Set the view's angles and axes from the command. The pitch stops short of straight up and down."""
    ps = pm.ps
    pitch = wrap(command.angles[0] + ps.delta_angles[0], 16) + pitch_offset
    yaw = wrap(command.angles[1] + ps.delta_angles[1], 16)
    roll = wrap(command.angles[2] + ps.delta_angles[2], 16)
    if abs(pitch) > MAX_PITCH:
        pitch = MAX_PITCH if pitch > 0 else -MAX_PITCH
        ps.delta_angles[0] = pitch - pitch_offset - command.angles[0]
    ps.viewangles = vec(f32(pitch), f32(yaw), f32(roll)) * DEGREES_PER_STEP
    pm.forward, pm.right, _ = view_axes(_sin_cos(pm, pitch), _sin_cos(pm, yaw), _sin_cos(pm, roll))


# The keys.


@inline
def cancel_fast_walk(pm: PmoveContext) -> None:
    """A player who presses a key fully runs audibly, whatever the walking button says."""
    if max(abs(pm.forwardmove), abs(pm.rightmove)) > _WALKING_PACE:
        pm.buttons &= ~codes.BUTTON_WALKING


@inline
def talk(pm: PmoveContext, talking_flag: int) -> None:
    """If the player is typing, set that bit of `eFlags`, and drop all other keys and buttons."""
    if pm.buttons & codes.BUTTON_TALK:
        pm.ps.eFlags |= talking_flag
        pm.buttons = codes.BUTTON_TALK
        release_keys(pm)


@inline
def with_running_direction(pm: PmoveContext, flags: int, backwards_flag: int) -> int:
    """The flags with the one for running backwards set or cleared. With no key down it stays as it is."""
    if pm.forwardmove < 0:
        return flags | backwards_flag
    return flags & ~backwards_flag if pm.forwardmove or pm.rightmove else flags


# The timers.


@inline
def _end_timer(ps: PlayerState, timed_flags: int) -> None:
    ps.pm_flags &= ~timed_flags
    ps.pm_time = 0


@inline
@reproduces("PM_DropTimers")
def drop_timers(pm: PmoveContext, timed_flags: int) -> None:
    """`PM_DropTimers`: count down the movement's timer, whose end clears these flags, and the animations'."""
    ps = pm.ps
    msec = pm.msec
    if ps.pm_time > msec:
        ps.pm_time -= msec
    elif ps.pm_time:
        _end_timer(ps, timed_flags)
    ps.legsTimer -= min(max(ps.legsTimer, 0), msec)
    ps.torsoTimer -= min(max(ps.torsoTimer, 0), msec)


@inline
@reproduces("PM_WaterJumpMove")
def finish_water_jump_move(pm: PmoveContext, timed_flags: int) -> None:
    """The end of `PM_WaterJumpMove`: gravity acts a second time, and the timer ends at the jump's top."""
    pm.velocity = with_gravity(pm, pm.velocity)
    if less(pm.velocity.z, f32(0)):
        _end_timer(pm.ps, timed_flags)
