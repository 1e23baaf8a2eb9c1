"""Where a search starts: an ordinary player at rest, made by a model or brought there in a game."""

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

_MAX_SETTLING_MSEC = 4000
_POLL_MSEC = 200
_CLOSE_ENOUGH = 0.25  # map units from the wanted start
_MAX_DROP = 1 << 16  # to the floor below the start
# TeleportPlayer lifts a player by one unit, and throws it forward. It slides about this far.
_UP = np.array([0, 0, 1])
_SLIDE_DISTANCE = 120
_TELEPORT_TOLERANCE = 2
_TRIED_HEIGHTS = 0, 20, 56  # above the start
_MAX_CORRECTIONS = 4  # of each place to teleport to


def new_player(world: maps.World, model: movement.Model, point: Array) -> Array:
    """A player at the point, without the moment after a spawn in which it slides and cannot jump."""
    player = model.spawn(world, origin=point)
    player["pm_flags"] &= ~(codes.PMF_RESPAWNED | codes.PMF_TIME_KNOCKBACK)
    player["pm_time"] = 0
    return player


def come_to_rest(game: Game, msec: int) -> bool:
    """Let a game's one client idle until it stands still and is in play. Return whether that happened."""
    for _ in range(_MAX_SETTLING_MSEC // _POLL_MSEC):
        player = game.players
        player["commandTime"] = game.time
        player["viewangles"][:, 0] = 0
        player = game.run(movement.idle(player, math.ceil(_POLL_MSEC / msec), msec))
        if player["pm_type"][0] == codes.PM_NORMAL and at_rest(player)[0]:
            return True
    return False


def teleport_to_rest(game: Game, point: Array, msec: int) -> None:
    """Bring a game's one client to rest on the ground at or below a point, in a way that can be recorded.

    The module's `setviewpos` command throws the player forward. So this tries places to be thrown from,
    corrects each by how far the player missed, and leaves the game as the nearest try did.
    """
    before = game.snapshot()
    best = before
    below = point - (0, 0, _MAX_DROP)
    floor = game.world.trace(point, below, maps.PLAYER_MINS, places.CROUCHED_MAXS).endpos[2]
    least_error = math.inf
    command_works = False
    for origin, yaw in _teleport_candidates(point):
        for _ in range(_MAX_CORRECTIONS):
            if least_error < _CLOSE_ENOUGH or not places.is_free(game.world, origin + _UP, crouched=True):
                break
            game.restore(before)
            game.command(game.clients[0], f"setviewpos {places.text(origin).replace(',', ' ')} {yaw}")
            if (abs(game.players["origin"][0] - origin) <= _TELEPORT_TOLERANCE).all():
                command_works = True
            if not (command_works and come_to_rest(game, msec)):
                break
            reached = game.players["origin"][0]
            miss = reached - (*point[:2], np.clip(reached[2], floor, point[2] + 1))
            error = float(np.linalg.norm(miss))
            if error < least_error:
                least_error = error
                best = game.snapshot()
            origin = origin - miss * (1, 1, 0)
    game.restore(best)
    if not command_works:
        raise BadInput(
            f"{game.module.source}: a start needs the module's setviewpos command, and this one has none or "
            "refused it; leave out the start, and the game chooses a spawn point by its seed"
        )
    if least_error > places.GOAL_RADIUS:
        start = places.text(point)
        raise BadInput(f"{game.world.source}: in a game, nobody comes to rest at the start {start}")


def _teleport_candidates(point: Array) -> Iterator[tuple[Array, int]]:
    """Origins and yaws: a slide away from the point, or the point itself, where a wall may stop a slide."""
    for height, distance, yaw in itertools.product(_TRIED_HEIGHTS, (_SLIDE_DISTANCE, 0), range(0, 360, 45)):
        direction = np.array([math.cos(math.radians(yaw)), math.sin(math.radians(yaw)), 0])
        yield point + height * _UP - distance * direction, yaw
