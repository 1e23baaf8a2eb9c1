"""One sub-step: its buttons, its clock, and its choice of mode."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import f32, signed
from verimove.oracles.urt.game import Game
from verimove.oracles.urt.view import basis

_FASTEST_WALK = 64
_SHORTEST_MSEC = 1
_LONGEST_MSEC = 200
_SCRATCH_BYTES = 140  # the globals from the forward vector to the earlier water level


def sub_step(game: Game, frame: int) -> None:
    game.frame = frame
    game.sub_steps += 1
    game.touch_count = game.water_type = game.water_level = 0
    _read_buttons(game)
    _advance_clock(game)
    basis(game)
    if game.forward_move or game.right_move:
        game.flags = _with(game.flags, codes.BACKWARDS, game.forward_move < 0)
    ghost = game.more_flags & codes.GHOST
    restrained = game.restraint == codes.FALLING_ONLY
    lifeless = game.type >= codes.DEAD and not ghost
    if lifeless or game.more_flags & codes.FROZEN or restrained or game.skip_view:
        game.forward_move = game.right_move = game.up_move = 0
    if restrained:
        _each(game, functions.POSTURE, functions.GROUND, functions.AIR)
    elif game.type == codes.SPECTATOR or ghost or game.skip_view:
        _each(game, functions.POSTURE, functions.FLY, functions.TIMERS)
    elif game.type == codes.NOCLIP:
        _each(game, functions.NOCLIP, functions.TIMERS)
    elif game.type != codes.MOTIONLESS:
        _move_a_body(game)


def _with(word: int, bit: int, wanted: object) -> int:
    return word | bit if wanted else word & ~bit


def _each(game: Game, *callees: functions.Function) -> None:
    for callee in callees:
        game.call(callee)


def _read_buttons(game: Game) -> None:
    if max(abs(game.forward_move), abs(game.right_move)) > _FASTEST_WALK:
        game.buttons &= ~codes.WALK
    game.entity_flags = _with(game.entity_flags, codes.TALKING, game.buttons & codes.TALK)
    if game.buttons & codes.TALK:
        game.buttons = codes.TALK
        game.forward_move = game.right_move = game.up_move = 0
    may_fire = not game.flags & codes.RESPAWNED and game.type != codes.INTERMISSION
    fires = may_fire and game.buttons & codes.ATTACK and game.weapons[game.weapon] >> 8 & 255
    game.entity_flags = _with(game.entity_flags, codes.FIRING, fires)
    if game.health > 0 and not game.buttons & (codes.ATTACK | codes.USE):
        game.flags &= ~codes.RESPAWNED


def _advance_clock(game: Game) -> None:
    game.call(functions.MEMSET, game.address("forward"), 0, _SCRATCH_BYTES)
    msec = min(max(signed(game.command_time - game.time), _SHORTEST_MSEC), _LONGEST_MSEC)
    game.time = game.command_time
    game.msec = msec
    game.last_msec = msec
    game.frame_time = msec * f32(0.001)
    game.earlier_position = game.position
    game.earlier_velocity = game.velocity


def _move_a_body(game: Game) -> None:
    game.call(functions.WATER_LEVEL)
    game.earlier_water_level = game.water_level
    _each(game, functions.POSTURE, functions.GROUND)
    if game.type == codes.DEAD:
        game.call(functions.SLOW_THE_DEAD)
    game.call(functions.TIMERS)
    game.call(functions.FIND_LADDER, 0)
    if not game.flags & codes.ON_LADDER:
        was_hanging = game.more_flags & codes.ON_LEDGE
        if game.call(functions.FIND_LEDGE) and was_hanging:
            game.flags |= codes.MUST_CROUCH
        if game.more_flags & codes.ON_LEDGE and not was_hanging:
            game.call(functions.EVENT, codes.GRABBED_LEDGE)
    _each(game, _mode(game), functions.GROUND, functions.WATER_LEVEL)
    game.call(functions.WEAPON_FIRST, 1)
    _each(game, functions.WEAPON_SECOND, functions.WEAPON_THIRD)
    _each(game, functions.ANIMATE_TORSO, functions.FOOTSTEPS, functions.WATER_EVENTS)
    game.call(functions.SNAP, game.address("velocity"))


def _mode(game: Game) -> functions.Function:
    if game.flags & codes.WATER_JUMP:
        return functions.WATER_JUMP
    if game.flags & codes.ON_LADDER:
        return functions.LADDER
    if game.water_level > 1:
        return functions.SWIM
    if game.more_flags & codes.ON_LEDGE:
        return functions.LEDGE
    return functions.WALK if game.walking else functions.AIR
