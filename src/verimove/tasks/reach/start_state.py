"""Where a search starts: with a player at rest at a place, or with a given state, also in a game."""

import math

import numpy as np

from verimove import maps, movement
from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.game import Game
from verimove.movement import PLAYER_STATE, at_rest, codes, give_state, standing_at
from verimove.tasks import places
from verimove.tasks.places import Where

_MAX_SETTLING_MSEC = 4000
_POLL_MSEC = 200


def start_alone(world: maps.World, model: movement.Model, start: Where | None) -> Array:
    """The state (1,) at the start. At a place it is a new player's, who does not slide and can jump."""
    if (state := _given_state(start)) is not None:
        return state
    point = places.start(world, "spawn" if start is None else start)
    return standing_at(model.spawn(world, origin=point), point)


def start_in_game(game: Game, start: Where | None, msec: int) -> None:
    """Give a game's one client a state, or let it come to rest at or below a place, or where it is."""
    if start is None:
        if not _come_to_rest(game, msec):
            raise BadInput(f"{game.module.source}: its client does not come to rest in play, so give a start")
        return
    if (state := _given_state(start)) is not None:
        give_state(game, state)
        return
    point = places.start(game.world, start)
    _come_to_rest(game, msec)
    give_state(game, standing_at(game.players, point))
    placed = game.snapshot()
    if not _come_to_rest(game, msec):  # as over a void
        game.restore(placed)


def _given_state(start: Where | None) -> Array | None:
    """A checked copy (1,) of a start that is a player's state, or None if it is a place."""
    if getattr(start, "dtype", None) != PLAYER_STATE:
        return None
    state = np.array(start).ravel()
    if len(state) != 1:
        raise BadInput(f"a search starts from one state, not from {len(state)}")
    for name in ("origin", "velocity"):
        places.point(state[name][0], f"the start's {name}")
    if state["pm_type"][0] != codes.PM_NORMAL:
        raise BadInput(
            f"a search needs a player in ordinary play, and the start's pm_type is {state['pm_type'][0]}"
        )
    return state


def _come_to_rest(game: Game, msec: int) -> bool:
    """Let a game's one client idle until it stands still and is in play. Return whether that happened."""
    for _ in range(_MAX_SETTLING_MSEC // _POLL_MSEC):
        player = game.players
        player["commandTime"] = game.time
        player["viewangles"][:, 0] = 0
        player = game.run(movement.idle(player, math.ceil(_POLL_MSEC / msec), msec))
        if player["pm_type"][0] == codes.PM_NORMAL and at_rest(player)[0]:
            return True
    return False
