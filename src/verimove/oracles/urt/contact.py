"""Meeting other entities."""

from verimove.oracles.urt import codes, functions
from verimove.oracles.urt.arithmetic import with_z
from verimove.oracles.urt.game import Game

PRESSED = 10  # the least move that counts as a key held down
_MOST_TOUCHED = 32
_KICK_HEIGHT = 30
_KICK_REACH = 30


def touch(game: Game, entity: int) -> None:
    count = game.touch_count
    touched = game.touched
    if entity != codes.WORLD and count != _MOST_TOUCHED and entity not in touched[:count]:
        touched[count] = entity
        game.touched = touched
        game.touch_count = count + 1


def kick(game: Game) -> None:
    """Rising forwards into a player, once between landings. This is also where the jump key comes up."""
    if game.water_level > 1 or game.type in (codes.SPECTATOR, codes.DEAD):
        return
    if game.up_move < PRESSED:
        game.flags &= ~codes.JUMP_HELD
        return
    barred = game.restraint or game.more_flags & codes.HAS_KICKED or game.buttons & codes.NO_KICK
    if barred or game.forward_move < PRESSED or game.velocity[2] <= 0:
        return
    start = with_z(game.position, game.position[2] + _KICK_HEIGHT)
    hit = game.trace(start, start + game.forward * _KICK_REACH, codes.SOLID | codes.BODY | codes.CORPSE)
    if hit.contents & codes.BODY:
        game.more_flags |= codes.HAS_KICKED
        game.call(functions.EVENT_WITH, codes.KICKED, hit.entity, game.state)
