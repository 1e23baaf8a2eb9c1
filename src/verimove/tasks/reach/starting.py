"""An ordinary player at rest at the start: made by a model, or brought there in a game."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import Game
from verimove.movement import at_rest, codes
from verimove.tasks import places

_RESTING_MSEC = 4000
_GLANCE_MSEC = 200
_CLOSE = 0.25
_THROW = 120  # about as far as a teleport's push carries a player
_LIFTS = 0, 20, 56
_CORRECTIONS = 4
_UP = np.array([0, 0, 1])  # a teleport lifts the player by this


def new_player(world: maps.World, model: movement.Model, point: Array) -> Array:
    """Without the moment after a spawn, in which a player slides and cannot jump."""
    player = model.spawn(world, origin=point)
    player["pm_flags"] &= ~(codes.PMF_RESPAWNED | codes.PMF_TIME_KNOCKBACK)
    player["pm_time"] = 0
    return player


def come_to_rest(game: Game, msec: int) -> bool:
    for _ in range(_RESTING_MSEC // _GLANCE_MSEC):
        player = game.players
        player["commandTime"] = game.time
        player["viewangles"][:, 0] = 0
        player = game.run(movement.idle(player, -(-_GLANCE_MSEC // msec), msec))
        if player["pm_type"][0] == codes.PM_NORMAL and at_rest(player)[0]:
            return True
    return False


def bring(game: Game, point: Array, msec: int) -> None:
    """To rest on the ground at or below the point, by calls that a recording can hold.

    A module's `setviewpos` throws the player forward, so this finds where to be thrown from.
    """
    before = best = game.snapshot()
    below = point - (0, 0, 1 << 16)
    floor = game.world.trace(point, below, maps.PLAYER_MINS, places.CROUCHED_MAXS).endpos[2]
    least = math.inf
    heeded = False
    for origin, yaw in _throws(point):
        for _ in range(_CORRECTIONS):
            if least < _CLOSE or not places.is_free(game.world, origin + _UP, crouched=True):
                break
            game.restore(before)
            game.command(game.clients[0], f"setviewpos {places.text(origin).replace(',', ' ')} {yaw}")
            heeded |= bool((abs(game.players["origin"][0] - origin) <= 2).all())
            if not (heeded and come_to_rest(game, msec)):
                break
            rest = game.players["origin"][0]
            miss = rest - (*point[:2], np.clip(rest[2], floor, point[2] + 1))
            if (error := float(np.linalg.norm(miss))) < least:
                least = error
                best = game.snapshot()
            origin = origin - miss * (1, 1, 0)
    game.restore(best)
    if not heeded:
        raise BadInput(
            f"{game.module.source}: a start needs the module's setviewpos command, and this one has none or "
            "refused it; leave out the start, and the game chooses a spawn point by its seed"
        )
    if least > places.GOAL_RADIUS:
        raise BadInput(
            f"{game.world.source}: in a game, nobody comes to rest at the start {places.text(point)}"
        )


def _throws(point: Array) -> Iterator[tuple[Array, int]]:
    """From some way off, or from the point itself, which a wall may keep the player at."""
    for lift, back, yaw in itertools.product(_LIFTS, (_THROW, 0), range(0, 360, 45)):
        way = np.array([math.cos(math.radians(yaw)), math.sin(math.radians(yaw)), 0])
        yield point + lift * _UP - back * way, yaw
