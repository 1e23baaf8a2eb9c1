"""From the keywords to the game that every episode starts from, its timer, and its starts and goals."""

import warnings
from typing import NamedTuple

import numpy as np

from verimove import qvm
from verimove.arguments import require_type
from verimove.errors import BadInput
from verimove.game import Game, is_urban_terror
from verimove.layouts import URBAN_TERROR_PITCH_OFFSET
from verimove.maps import World
from verimove.movement import GameClient, Quake3, standing_at
from verimove.movement.quake3 import codes
from verimove.tasks import timers
from verimove.tasks.environments.batch import Layout
from verimove.tasks.environments.options import GameOptions
from verimove.tasks.environments.task import starts_and_goals
from verimove.tasks.timers import Course, Timer, choose_course, timer_cvars


class GameSetup(NamedTuple):
    """A `game` whose one client is ready to play. It has a `timer` unless its task is to reach a goal."""

    game: Game
    timer: Timer | None
    layout: Layout
    urban_terror: bool


def set_up(options: GameOptions) -> GameSetup:
    """Start a game, or fork the given one. Raises `BadInput` if it cannot serve."""
    if options.game is None:
        module = options.module if isinstance(options.module, qvm.Module) else qvm.load(options.module or "")
        world = options.open_world()
        course = _course(world, module, options)
        game = _new_game(world, module, options, course is not None)
    else:
        require_type(options.game, "game", Game)
        game = options.game.fork()
        course = _course(game.world, game.module, options)
    if len(game.clients) != 1 or game.players["pm_type"][0] != codes.PM_NORMAL:
        raise BadInput(f"{game.module.source}: the game must have one client, who is alive and in play")
    timer = None if course is None else Timer(game, course)
    if timer:
        timer.arm(game)
    urban_terror = is_urban_terror(game.cvars.get("gamename", ""))
    return GameSetup(game, timer, _layout(game, options, timer is not None, urban_terror), urban_terror)


def _course(world: World, module: qvm.Module, options: GameOptions) -> Course | None:
    if options.goal is not None or (options.course is None and not timers.is_timed(world, module)):
        return None
    try:
        return choose_course(world, module, None if options.course is None else str(options.course))
    except BadInput as error:
        raise BadInput(f"{error}. The environment takes a course, or else a goal") from None


def _new_game(world: World, module: qvm.Module, options: GameOptions, is_timed: bool) -> Game:
    cvars = {**(timer_cvars(module) if is_timed else {}), **options.cvars}
    game = Game(module, world, cvars=cvars, files=options.files, stand_in=options.stand_in, record=True)
    GameClient(game, {}, options.msec, warnings.warn).enter([])
    return game


def _layout(game: Game, options: GameOptions, is_timed: bool, urban_terror: bool) -> Layout:
    """A timed run starts where the game has put the player, unless a start is given."""
    starts = game.players
    goals = np.zeros((1, 0, 3), np.float32)
    if options.start is not None or not is_timed:
        placed, goals = starts_and_goals(game.world, Quake3(), options, not is_timed)
        starts = standing_at(starts.repeat(len(placed)), placed["origin"])
    if options.yaw is not None:
        starts["viewangles"] = 0, options.yaw % 360, 0
    random_yaw = options.yaw is None and not is_timed
    return Layout(
        game.world, starts, goals, True, random_yaw, URBAN_TERROR_PITCH_OFFSET if urban_terror else 0
    )
