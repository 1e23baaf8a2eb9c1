"""`find` and `survey`, and the route that `find` returns."""

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from verimove import maps, movement, verify
from verimove.arguments import Array, Progress, integer, real
from verimove.errors import BadInput
from verimove.game import CVARS, Game
from verimove.io import StrPath
from verimove.movement import generator
from verimove.tasks import places
from verimove.tasks.places import Where
from verimove.tasks.reach import starting
from verimove.tasks.reach.atlas import CELL
from verimove.tasks.reach.crowd import Players
from verimove.tasks.reach.hosted import GamePlayers
from verimove.tasks.reach.reach_map import ReachMap
from verimove.tasks.reach.records import INSIDE
from verimove.tasks.reach.search import Search

MAX_MSEC = 200  # of a frame
_NOWHERE = np.full(3, 1e8, np.float32)  # the goal of a survey


@dataclass(frozen=True, eq=False)
class Route:
    """Inputs that end at the goal if one was `found`, and otherwise where the search came nearest."""

    found: bool
    goal: Array
    distance: float  # from the end to the goal
    msec: int
    start: Array = field(repr=False)  # (1,) of PLAYER_STATE
    commands: Array = field(repr=False)  # (1, F)
    frames: Array = field(repr=False)  # (1, F): the states of the replay
    searched: int  # frames
    save: Callable[[StrPath], None] = field(repr=False)  # writes it as a recording

    def __copy__(self) -> "Route":
        return copy.deepcopy(self)


def find(
    world: maps.World | Game,
    start: Where | None,
    goal: Where,
    model: movement.Model | None = None,
    *,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Route:
    """Search for `budget` seconds, or until so many `frames` have been played. docs/reach.md has the rest."""
    (budget, frames, msec) = checked_limits(budget, frames, msec)
    rng = generator(seed)
    point = places.goal(world.world if isinstance(world, Game) else world, goal)
    players, game = _players(world, start, point, model, msec, threads)
    search = Search(players, budget, frames, rng, progress)
    search.find()
    commands = search.best.trail.commands.ravel()
    states = players.replay(commands)
    gaps = np.linalg.norm(states["origin"].astype(float) - point, axis=1)
    gaps[states["pm_type"] != movement.codes.PM_NORMAL] = np.inf
    arrivals = np.flatnonzero(gaps[1:] <= INSIDE + 0.005)
    end = int(arrivals[0]) + 1 if len(arrivals) else int(gaps.argmin())
    commands = commands[None, :end]
    if game:
        game.run(commands)
        save = functools.partial(verify.save_game, game=game)
    else:
        save = functools.partial(
            verify.save, model=players.model, world=players.world, states=players.start, commands=commands
        )
    played = players.start, commands, states[None, 1 : end + 1]
    return Route(len(arrivals) > 0, point, float(gaps[end]), end * msec, *played, players.played, save)


def survey(
    world: maps.World | Game,
    start: Where | None = None,
    model: movement.Model | None = None,
    *,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> ReachMap:
    """All that a player was found to reach, and how soon. The keywords are those of `find`."""
    (budget, frames, msec) = checked_limits(budget, frames, msec)
    rng = generator(seed)
    players, _ = _players(world, start, _NOWHERE, model, msec, threads)
    search = Search(players, budget, frames, rng, progress)
    search.survey()
    cells = search.atlas.cells.take(search.atlas.cells["msec"].argsort(kind="stable"))
    return ReachMap(
        players.world.name,
        players.world.sha256,
        players.start["origin"][0],
        np.array(CELL, np.float32),
        *(cells[name].copy() for name in ("point", "msec", "on_ground")),
    )


def checked_limits(budget: float, frames: float, msec: int) -> tuple[float, float, int]:
    """As plain numbers. The budget or the frames may be infinite."""
    budget = real(budget, "the budget", None, math.inf)
    frames = math.inf if frames == math.inf else integer(frames, "frames", 1)
    if not (budget > 0 and min(budget, frames) < math.inf):
        raise BadInput(f"the budget ({budget}) must be above 0, and it or the frames finite")
    return budget, frames, integer(msec, "msec", 1, MAX_MSEC)


def _players(
    world: maps.World | Game,
    start: Where | None,
    goal: Array,
    model: movement.Model | None,
    msec: int,
    threads: int | None,
) -> tuple[Players, Game | None]:
    """And for a game, a fork of it with its client at the start."""
    if not isinstance(world, Game):
        model = model or movement.Quake3()
        point = places.start(world, "spawn" if start is None else start)
        return Players(world, model, starting.new_player(world, model, point), goal, msec, threads), None
    game = world.fork()
    if len(game.clients) != 1:
        raise BadInput(f"a search needs a game with one client, and this one has {len(game.clients)}")
    if start is not None:
        starting.bring(game, places.start(game.world, start), msec)
    elif not starting.come_to_rest(game, msec):
        raise BadInput(f"{game.module.source}: its client does not come to rest in play, so give a start")
    return GamePlayers(game, model or _movement_of(game), goal, msec, threads), game


def _movement_of(game: Game) -> movement.Model:
    """The game has the last word, so Quake 3's movement can stand in for one that needs its game."""
    cvars = {name: value for name, (value, _) in game.first_cvars.items() if name not in CVARS}
    try:
        return movement.from_qvm(game.module, cvars, files=game.files)
    except BadInput:
        return movement.Quake3()
