"""`find` and `survey`, and the route that `find` returns."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verimove import movement
from verimove.arguments import Array, Progress, integer, real, require_type
from verimove.errors import BadInput
from verimove.game import SERVER_CVARS, Game
from verimove.io import StrPath
from verimove.maps import ENTITY_NONE, World
from verimove.movement import Model, Quake3, codes, generator
from verimove.tasks import places
from verimove.tasks.places import Where
from verimove.tasks.reach.beam_search import Budget
from verimove.tasks.reach.cell_graph import CELL_SIZE
from verimove.tasks.reach.game_simulator import GameSimulator
from verimove.tasks.reach.planner import Planner
from verimove.tasks.reach.reach_map import ReachMap
from verimove.tasks.reach.simulator import ARRIVAL_RADIUS, Simulator
from verimove.tasks.reach.start_state import start_alone, start_in_game

MAX_MSEC = 200  # of a frame
_UNREACHABLE = np.full(3, 1e8, np.float32)  # the goal of a survey
_ROUNDING_MARGIN = 0.005  # the kernels measure distances in binary32, and the replay in binary64


@dataclass(frozen=True, eq=False)
class Route:
    """The result of `find`: inputs that end at the goal if it was `found`, and otherwise at the nearest miss.

    `goal` is the point that was searched for, and `distance` is from the route's end to it, in map units.
    `msec` is how long the route takes. `start` (1,) is the first state, `commands` (1, F) are the inputs, and
    `frames` (1, F) are the states after them. `searched` counts the frames that the search played.
    `save(path)` writes the route as a recording.
    """

    found: bool
    goal: Array
    distance: float
    msec: int
    start: Array = field(repr=False)
    commands: Array = field(repr=False)
    frames: Array = field(repr=False)
    searched: int
    save: Callable[[StrPath], None] = field(repr=False)

    __copy__ = copy.deepcopy

    def _summary(self) -> dict[str, Any]:
        """What `verimove reach` reports, under the keys of its JSON."""
        states = np.concatenate([self.start, self.frames[0]])
        grounded = states["groundEntityNum"] != ENTITY_NONE
        jumps = grounded[:-1] & ~grounded[1:] & (self.commands["upmove"][0] > 0)
        return {
            "found": self.found,
            "start": states["origin"][0].tolist(),
            "goal": self.goal.tolist(),
            "end": states["origin"][-1].tolist(),
            "distance": self.distance,
            "frames": self.commands.size,
            "msec": self.msec,
            "top_speed": float(np.hypot(*states["velocity"].T[:2]).max()),
            "jumps": int(jumps.sum()),
            "searched_frames": self.searched,
        }


def find(
    world: World | Game,
    start: Where | None,
    goal: Where,
    model: Model | None = None,
    *,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Route:
    """Search for the quickest inputs that take a player from `start` to within 32 units of `goal`.

    `world` is a map, or a `Game` with one client in play, which is left unchanged. `start` and `goal` are
    three coordinates or an entity's name, and the player starts at rest; with no start, it is at the first
    spawn point, or where the game has it. `start` may also be a player's whole state, such as that of a
    demo's `Moment`. `model` is by default `Quake3()`, or the game's own movement. A frame lasts `msec`
    milliseconds, from 1 to 200.

    The search ends after `budget` seconds, after playing so many `frames`, or when the route has long stopped
    getting shorter. Unless the clock ends it, the same `seed` gives the same route for any number of
    `threads`, which is by default all cores. `progress` is called with the work done and the total.

    Finding no route is not an error: see `Route.found`. Raises `BadInput` for a place that is unknown, in
    solid or outside the map, for a limit that is out of range, and for a game whose client cannot be placed.
    """
    budget, frames, msec = checked_limits(budget, frames, msec)
    rng = generator(seed)
    require_type(world, "world", World, Game)
    point = places.goal(world.world if isinstance(world, Game) else world, goal)
    simulator = _make_simulator(world, start, point, model, msec, threads)
    planner = Planner(simulator, Budget(budget, frames, progress), rng)
    planner.find_route()
    return _replayed_route(simulator, planner.best.trajectory.commands.ravel())


def _replayed_route(simulator: Simulator, commands: Array) -> Route:
    """Replay the commands from the start, and cut them at the first frame in the goal, or at the nearest."""
    states = simulator.replay(commands)
    distances = np.linalg.norm(states["origin"].astype(float) - simulator.goal, axis=1)
    distances[states["pm_type"] != codes.PM_NORMAL] = np.inf
    arrivals = np.flatnonzero(distances[1:] <= ARRIVAL_RADIUS + _ROUNDING_MARGIN)
    end = int(arrivals[0]) + 1 if len(arrivals) else int(distances.argmin())
    commands = commands[None, :end]
    return Route(
        found=len(arrivals) > 0,
        goal=simulator.goal,
        distance=float(distances[end]),
        msec=end * simulator.msec,
        start=simulator.start,
        commands=commands,
        frames=states[None, 1 : end + 1],
        searched=simulator.frames_played,
        save=simulator.recorder(commands),
    )


def survey(
    world: World | Game,
    start: Where | None = None,
    model: Model | None = None,
    *,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> ReachMap:
    """Search for every place that a player can reach from `start`, and for the soonest time at each.

    `world`, `model`, `msec`, `seed`, `threads`, `progress` and the errors are as for `find`. A survey always
    uses up its `budget` of seconds, or its `frames`.
    """
    budget, frames, msec = checked_limits(budget, frames, msec)
    rng = generator(seed)
    simulator = _make_simulator(world, start, _UNREACHABLE, model, msec, threads)
    Planner(simulator, Budget(budget, frames, progress), rng).survey()
    cells = simulator.graph.cells
    cells = cells.take(cells["msec"].argsort(kind="stable"))
    return ReachMap(
        simulator.world.name,
        simulator.world.sha256,
        simulator.start["origin"][0],
        np.array(CELL_SIZE, np.float32),
        *(cells[name].copy() for name in ("point", "msec", "on_ground")),
    )


def checked_limits(budget: float, frames: float, msec: int) -> tuple[float, float, int]:
    """Check these arguments of `find`, and return them as plain numbers. One of the first two may be inf."""
    budget = real(budget, "the budget", None, math.inf)
    frames = math.inf if frames == math.inf else integer(frames, "frames", 1)
    if not (budget > 0 and min(budget, frames) < math.inf):
        raise BadInput(f"the budget ({budget}) must be above 0, and it or the frames finite")
    return budget, frames, integer(msec, "msec", 1, MAX_MSEC)


def _make_simulator(
    world: World | Game, start: Where | None, goal: Array, model: Model | None, msec: int, threads: int | None
) -> Simulator:
    """A simulator whose player is at the start. A game is forked first."""
    require_type(world, "world", World, Game)
    require_type(model, "model", Model, type(None))
    if not isinstance(world, Game):
        model = model or Quake3()
        world = model._in_world(world)
        return Simulator(world, model, start_alone(world, model, start), goal, msec, threads)
    game = world.fork()
    if len(game.clients) != 1:
        raise BadInput(f"a search needs a game with one client, and this one has {len(game.clients)}")
    start_in_game(game, start, msec)
    return GameSimulator(game, model or _movement_of(game), goal, msec, threads)


def _movement_of(game: Game) -> Model:
    """The module's movement, or Quake 3's if that cannot run alone: the game corrects either estimate."""
    cvars = {name: value for name, (value, _) in game._first_cvars.items() if name not in SERVER_CVARS}
    try:
        return movement.from_qvm(game.module, cvars, files=game.files, snap=game.snap)
    except BadInput:
        return Quake3(snap=game.snap)
