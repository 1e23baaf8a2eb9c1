"""One sub-step of a frame: its buttons, its clock, the view, and its choice of move."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.pmove_memory import PmoveMemory
from verimove.oracles.urt.values import UserCmd
from verimove.oracles.urt.vector_math import f32, signed, vector

_FASTEST_WALK = 64
_AMMO_BITS = 0xFF00  # of a weapon's word
_SHORTEST_MSEC = 1
_LONGEST_MSEC = 200
_PML_BYTES = 140  # the globals from the forward vector to the earlier water level
_LOWEST_PITCH = -18000
_HIGHEST_PITCH = 14000
_PITCH_BIAS = 2000
_DEGREES_PER_UNIT = f32(360 / 65536)
_RADIANS_PER_DEGREE = f32(0.017453292)


def pmove_single(pm: PmoveMemory, frame: int) -> None:
    """PmoveSingle. `frame` is the address of the pmove_t."""
    pm.frame = frame
    pm.sub_steps += 1
    pm.touch_count = 0
    pm.water_type = 0
    pm.water_level = 0
    _read_buttons(pm)
    _advance_clock(pm)
    update_view_axes(pm)
    if pm.forward_move or pm.right_move:
        pm.flags = _with_bit(pm.flags, codes.PMF_BACKWARDS_RUN, pm.forward_move < 0)
    ghost = pm.more_flags & codes.GHOST
    restrained = pm.restraint == codes.RESTRAINT_FALL_ONLY
    lifeless = pm.type >= codes.PM_DEAD and not ghost
    if lifeless or pm.more_flags & codes.FROZEN or restrained or pm.skip_view:
        pm.forward_move = 0
        pm.right_move = 0
        pm.up_move = 0
    if restrained:
        _call_each(pm, functions.POSTURE, functions.GROUND, functions.AIR)
    elif pm.type == codes.PM_SPECTATOR or ghost or pm.skip_view:
        _call_each(pm, functions.POSTURE, functions.FLY, functions.TIMERS)
    elif pm.type == codes.PM_NOCLIP:
        _call_each(pm, functions.NOCLIP, functions.TIMERS)
    elif pm.type != codes.PM_FREEZE:
        _move_with_collision(pm)


def _with_bit(word: int, bit: int, wanted: object) -> int:
    return word | bit if wanted else word & ~bit


def _call_each(pm: PmoveMemory, *callees: functions.ModuleFunction) -> None:
    for callee in callees:
        pm.call(callee)


def _read_buttons(pm: PmoveMemory) -> None:
    if max(abs(pm.forward_move), abs(pm.right_move)) > _FASTEST_WALK:
        pm.buttons &= ~codes.BUTTON_WALKING
    pm.entity_flags = _with_bit(pm.entity_flags, codes.EF_TALK, pm.buttons & codes.BUTTON_TALK)
    if pm.buttons & codes.BUTTON_TALK:
        pm.buttons = codes.BUTTON_TALK
        pm.forward_move = 0
        pm.right_move = 0
        pm.up_move = 0
    may_fire = not pm.flags & codes.PMF_RESPAWNED and pm.type != codes.PM_INTERMISSION
    fires = may_fire and pm.buttons & codes.BUTTON_ATTACK and pm.weapons[pm.weapon] & _AMMO_BITS
    pm.entity_flags = _with_bit(pm.entity_flags, codes.EF_FIRING, fires)
    if pm.health > 0 and not pm.buttons & (codes.BUTTON_ATTACK | codes.BUTTON_USE):
        pm.flags &= ~codes.PMF_RESPAWNED


def _advance_clock(pm: PmoveMemory) -> None:
    pm.call(functions.MEMSET, pm.address("forward"), 0, _PML_BYTES)
    msec = min(max(signed(pm.command_time - pm.time), _SHORTEST_MSEC), _LONGEST_MSEC)
    pm.time = pm.command_time
    pm.msec = msec
    pm.last_msec = msec
    pm.frame_time = msec * f32(0.001)
    pm.earlier_position = pm.position
    pm.earlier_velocity = pm.velocity


def _move_with_collision(pm: PmoveMemory) -> None:
    pm.call(functions.WATER_LEVEL)
    pm.earlier_water_level = pm.water_level
    _call_each(pm, functions.POSTURE, functions.GROUND)
    if pm.type == codes.PM_DEAD:
        pm.call(functions.SLOW_THE_DEAD)
    pm.call(functions.TIMERS)
    pm.call(functions.FIND_LADDER, 0)
    if not pm.flags & codes.PMF_ON_LADDER:
        was_hanging = pm.more_flags & codes.ON_LEDGE
        if pm.call(functions.FIND_LEDGE) and was_hanging:
            pm.flags |= codes.PMF_MUST_DUCK
        if pm.more_flags & codes.ON_LEDGE and not was_hanging:
            pm.call(functions.EVENT, codes.EV_LEDGE_GRAB)
    _call_each(pm, _move_function(pm), functions.GROUND, functions.WATER_LEVEL)
    pm.call(functions.WEAPON_FIRST, 1)
    _call_each(pm, functions.WEAPON_SECOND, functions.WEAPON_THIRD)
    _call_each(pm, functions.ANIMATE_TORSO, functions.FOOTSTEPS, functions.WATER_EVENTS)
    pm.call(functions.SNAP, pm.address("velocity"))


def _move_function(pm: PmoveMemory) -> functions.ModuleFunction:
    if pm.flags & codes.PMF_TIME_WATERJUMP:
        return functions.WATER_JUMP
    if pm.flags & codes.PMF_ON_LADDER:
        return functions.LADDER
    if pm.water_level > 1:
        return functions.SWIM
    if pm.more_flags & codes.ON_LEDGE:
        return functions.LEDGE
    return functions.WALK if pm.walking else functions.AIR


def update_view_angles(pm: PmoveMemory, state: int, command: UserCmd) -> None:
    """PM_UpdateViewAngles. The module only ever passes the pmove_t's own state."""
    if pm.type == codes.PM_INTERMISSION:
        return
    if not (pm.type == codes.PM_SPECTATOR or pm.more_flags & codes.GHOST or pm.health > 0):
        return
    deltas = pm.delta_angles
    pairs = zip(command.angles, deltas, strict=True)
    pitch, yaw, roll = (signed(angle + delta, 16) for angle, delta in pairs)
    clamped = min(max(pitch, _LOWEST_PITCH), _HIGHEST_PITCH)
    if clamped != pitch:
        pm.delta_angles = [clamped - command.angles[0], *deltas[1:]]
    pm.view_angles = vector(clamped + _PITCH_BIAS, yaw, roll) * _DEGREES_PER_UNIT


def update_view_axes(pm: PmoveMemory) -> None:
    """The part of PmoveSingle that updates the view angles, applies AngleVectors, and checks for a kick."""
    if not pm.skip_view:
        pm.call(functions.VIEW_ANGLES, pm.state, pm.command)
    pitch, yaw, roll = pm.view_angles * _RADIANS_PER_DEGREE
    sy, cy = _sine_and_cosine(pm, yaw)
    sp, cp = _sine_and_cosine(pm, pitch)
    sr, cr = _sine_and_cosine(pm, roll)
    pm.forward = vector(cp * cy, cp * sy, -sp)
    pm.right = vector(cr * sy - sr * sp * cy, -sr * sp * sy - cr * cy, -sr * cp)
    pm.up = vector(cr * sp * cy + sr * sy, cr * sp * sy - sr * cy, cr * cp)
    pm.call(functions.KICK)


def _sine_and_cosine(pm: PmoveMemory, radians: f32) -> tuple[f32, f32]:
    return pm.call(functions.SIN, radians), pm.call(functions.COS, radians)
