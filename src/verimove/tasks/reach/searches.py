"""`find` and `survey`: from a user's arguments to a `Problem`, and from its search to a result."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from verimove import movement
from verimove.arguments import Progress, flag, integer, real, require_type, seconds_and_frames
from verimove.errors import BadInput
from verimove.game import SERVER_CVARS, Game
from verimove.io import StrPath
from verimove.maps import World
from verimove.movement import Model, Quake3, generator
from verimove.tasks import timers
from verimove.tasks.places import Where
from verimove.tasks.reach import earlier_run
from verimove.tasks.reach.actions import NO_ACTIONS
from verimove.tasks.reach.archive import CELL_SIZE
from verimove.tasks.reach.calibration import calibrate
from verimove.tasks.reach.checkpoint import KEEPINGS, Checkpoint, Keeping
from verimove.tasks.reach.earlier_run import EarlierRun
from verimove.tasks.reach.goals import MAX_STAGES, Goals, goal_shapes, is_missing_item, timed_goals
from verimove.tasks.reach.jobs import Outcome, Trajectory, Worker
from verimove.tasks.reach.planner import Budget, Planner
from verimove.tasks.reach.pools import DaskPool, Pool, ThreadPool
from verimove.tasks.reach.problem import MAX_ROUTE_MSEC, InputLimits, Problem
from verimove.tasks.reach.reach_map import ReachMap
from verimove.tasks.reach.route import Route, replayed_route
from verimove.tasks.reach.start_state import start_alone, start_in_game
from verimove.threads import MAX_THREADS, thread_count

MAX_MSEC = 200  # of a frame
_LEAST_TURN_RATE = 10  # degrees a second; less than this is under two of a command's steps in a short frame


class _Means(NamedTuple):
    """What a search may spend, and on which machines."""

    budget: Budget
    seed: int
    threads: int
    scheduler: str | None
    checkpoint: Keeping
    notice: Callable[[str], object]


class _Replayed:
    """The best `trajectory` so far that has held in a replay. `report` is told of each one's route."""

    def __init__(self, problem: Problem, planner: Planner, report: Callable[[Route], object] | None) -> None:
        self._problem = problem
        self._planner = planner
        self._report = report
        self._latest: Trajectory | None = None
        self.trajectory: Trajectory | None = None

    def update(self) -> None:
        """Replay the planner's best route, if that is new."""
        best = self._planner.incumbent.steadiest
        if best and best is not self._latest:
            self._latest = best
            if (route := replayed_route(self._problem, best, self._planner.work)).found:
                self.trajectory = best
                if self._report:
                    self._report(route)


def find(
    world: World | Game,
    start: Where | None = None,
    goal: Where | None = None,
    model: Model | None = None,
    *,
    via: Sequence[Where] = (),
    timed: bool = False,
    course: str | int | None = None,
    improve: StrPath | Route | None = None,
    turn_rate: float = math.inf,
    whole_keys: bool = False,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    checkpoint: Keeping = "off",
    best_so_far: Callable[[Route], object] | None = None,
    progress: Progress = lambda done, total: None,
    notice: Callable[[str], object] = lambda text: None,
) -> Route:
    """Search for the quickest inputs that take a player from `start` to `goal`, by way of each of `via`.

    `world` is a map, or a `Game` with one client in play, which is left unchanged. Places are three
    coordinates or an entity's name. A trigger or an item must be touched, and a point must be within 32 units
    with nothing in between. The player starts at rest; with no start, it is at the first spawn point, or
    where the game has it. `start` may also be a player's whole state, such as that of a demo's `Moment`.
    `model` is by default `Quake3()`, or the game's own movement. A frame lasts `msec` milliseconds, from 1 to
    200.

    With `timed`, what counts is the game's own timer on one `course`, which is named or numbered if the map
    has several. The game must have started with the `timer_cvars` of its module. There is then no `start`,
    and any goals lie between the timer's start and its finish.

    `improve` is a demo's or a recording's file, or a `Route`, to start from. The view turns at most
    `turn_rate` degrees a second. With `whole_keys`, each key is up or fully down.

    The search ends after `budget` seconds, after playing so many `frames`, or when the route has long stopped
    getting shorter. If the frames end it, the same `seed` gives the same route for any number of `threads`,
    which is by default all cores, and on the Dask cluster at the address `scheduler`. Unless `checkpoint` is
    "off", the search is saved in the cache every few seconds until it ends. With "resume" the same call then
    goes on from there, and with "fresh" it starts anew.

    `best_so_far` is called as often with any better route, `progress` with the work done and the total, and
    `notice` with a line for the user.

    Finding no route is not an error: see `Route.found`. Raises `BadInput` for a place that is unknown, in
    solid or outside the map, for a limit that is out of range, for a game whose client cannot be placed, for
    a timer or a course that is missing, and for an earlier run that misses a goal or whose file is of
    another map.
    """
    budget, frames, msec = checked_limits(budget, frames, msec, turn_rate)
    means = _means(Budget(budget, frames, progress), seed, threads, scheduler, checkpoint, notice)
    limits = InputLimits(float(turn_rate), flag(whole_keys, "whole_keys"))
    model = _model_for(world, model)
    the_map = world.world if isinstance(world, Game) else model._in_world(world)
    places = [*([via] if isinstance(via, str) else via), *([] if goal is None else [goal])]
    goals, timer = _goals(world, the_map, places, flag(timed, "timed"), course, notice)
    if timed and start is not None:
        raise BadInput("a timed run begins at the game's own spawn point, so it takes no start")
    earlier = _earlier_run(improve, the_map, model)
    if earlier and start is None and not isinstance(world, Game):
        start = earlier.states[:1]
    problem = _problem(world, start, model, goals, msec, limits, timer)
    if (fixed := problem.fixed_msec) and msec % fixed:
        notice(f"this game moves players in steps of {fixed} ms, so a frame lasts a multiple of that")
    planner = Planner(problem, generator(seed))
    worker = Worker(problem)
    if earlier:
        earlier = _start_from(earlier, problem, planner, worker, notice)
    replayed = _Replayed(problem, planner, best_so_far)
    _search(problem, planner, means, replayed.update)
    return _result(problem, planner, worker, earlier, replayed.trajectory)


def survey(
    world: World | Game,
    start: Where | None = None,
    model: Model | None = None,
    *,
    turn_rate: float = math.inf,
    whole_keys: bool = False,
    budget: float = 30,
    frames: float = math.inf,
    msec: int = 8,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    checkpoint: Keeping = "off",
    progress: Progress = lambda done, total: None,
    notice: Callable[[str], object] = lambda text: None,
) -> ReachMap:
    """Search for every place that a player can reach from `start`, and for the soonest time at each.

    `world`, `model`, `turn_rate`, `whole_keys`, `msec`, `seed`, `threads`, `scheduler`, `checkpoint`,
    `progress`, `notice` and the errors are as for `find`. A survey always uses up its `budget` of seconds, or
    its `frames`.
    """
    budget, frames, msec = checked_limits(budget, frames, msec, turn_rate)
    means = _means(Budget(budget, frames, progress), seed, threads, scheduler, checkpoint, notice)
    limits = InputLimits(float(turn_rate), flag(whole_keys, "whole_keys"))
    problem = _problem(world, start, _model_for(world, model), Goals(()), msec, limits, None)
    planner = Planner(problem, generator(seed))
    _search(problem, planner, means, lambda: None)
    return ReachMap._of_cells(problem, planner.explorer.archive.niches, CELL_SIZE)


def checked_limits(budget: float, frames: float, msec: int, turn_rate: float) -> tuple[float, float, int]:
    """Check these arguments of `find`, and return the first three as plain numbers."""
    budget, frames = seconds_and_frames(budget, frames)
    real(turn_rate, "the turn rate, in degrees a second,", _LEAST_TURN_RATE, math.inf)
    return budget, frames, integer(msec, "msec", 1, MAX_MSEC)


def _means(
    budget: Budget,
    seed: int,
    threads: int | None,
    scheduler: str | None,
    checkpoint: Keeping,
    notice: Callable[[str], object],
) -> _Means:
    if checkpoint not in KEEPINGS:
        raise BadInput(f"checkpoint must be one of {', '.join(KEEPINGS)}, not {checkpoint!r:.40}")
    require_type(scheduler, "scheduler", str, type(None))
    return _Means(budget, seed, thread_count(threads, MAX_THREADS), scheduler, checkpoint, notice)


def _model_for(world: World | Game, model: Model | None) -> Model:
    """A game's is the module's movement, or Quake 3's if that cannot run alone."""
    require_type(world, "world", World, Game)
    require_type(model, "model", Model, type(None))
    if model or not isinstance(world, Game):
        return model or Quake3()
    cvars = {name: value for name, (value, _) in world._first_cvars.items() if name not in SERVER_CVARS}
    try:
        return movement.from_qvm(world.module, cvars, files=world.files, snap=world.snap)
    except BadInput:
        return Quake3(snap=world.snap)


def _goals(
    world: World | Game,
    the_map: World,
    places: list[Where],
    timed: bool,
    course: str | int | None,
    notice: Callable[[str], object],
) -> tuple[Goals, "timers.Timer | None"]:
    if len(places) > MAX_STAGES - 2:
        raise BadInput(f"a route has up to {MAX_STAGES - 2} goals, not {len(places)}")
    stages = [goal_shapes(the_map, each, notice) for each in places]
    for place, shapes in zip(places, stages, strict=True):
        if isinstance(world, Game) and is_missing_item(shapes, world.entities):
            raise BadInput(f"{the_map.source}: its {place} is left out of this game")
    if not timed:
        if course is not None or not stages:
            raise BadInput("a search needs a goal, or else to be timed; only a timed one has a course")
        return Goals(tuple(stages)), None
    if not isinstance(world, Game):
        raise BadInput("a timed run needs a game, since the timer is the module's")
    for name, value in timers.timer_cvars(world.module).items():
        if world.cvars.get(name) != value:
            raise BadInput(f"a timed run needs a game that started with {name} {value}: see `timer_cvars`")
    chosen = timers.choose_course(the_map, world.module, None if course is None else str(course))
    return timed_goals(the_map, chosen, stages), timers.Timer(world, chosen)


def _earlier_run(improve: StrPath | Route | None, world: World, model: Model) -> EarlierRun | None:
    if isinstance(improve, Route):
        states = np.append(improve.start, improve.frames[0])
        return EarlierRun("the earlier route", states, improve.commands[0], improve.timer_msec)
    return None if improve is None else earlier_run.read_earlier_run(improve, world, model)


def _start_from(
    earlier: EarlierRun, problem: Problem, planner: Planner, worker: Worker, notice: Callable[[str], object]
) -> EarlierRun:
    """Make a run the planner's guide, and its first route if it can be played. Returns it with its time."""
    planner.guide = earlier_run.as_guide(earlier, problem)
    if earlier.commands is None:
        return earlier
    own = earlier_run.own_actions(earlier, problem)
    if own is None or not (played := worker.replay(own).if_it_arrives()):
        notice(f"{earlier.source}: its commands miss the goal under these options, so it is only followed")
        return earlier
    planner.incumbent.offer(Outcome(0, played))
    if problem.limits.turn_rate < math.inf:  # which may have changed it
        return earlier
    planner.guide = played
    return earlier._replace(timer_msec=replayed_route(problem, played, 0).timer_msec)


def _problem(
    world: World | Game,
    start: Where | None,
    model: Model,
    goals: Goals,
    msec: int,
    limits: InputLimits,
    timer: "timers.Timer | None",
) -> Problem:
    """Put the player at the start. A game is forked first."""
    game = None
    if isinstance(world, Game):
        game = world.fork()
        if len(game.clients) != 1:
            raise BadInput(f"a search needs a game with one client, and this one has {len(game.clients)}")
        if not (timer and timer.is_running(game)):
            start_in_game(game, start, msec)
        if timer:
            timer.arm(game)
        world, state = game.world, game.players
    else:
        world = model._in_world(world)
        state = start_alone(world, model, start)
    return Problem(world, model, state, goals, msec, limits, calibrate(model, state, msec), game, timer)


def _search(problem: Problem, planner: Planner, means: _Means, report: Callable[[], None]) -> None:
    """Run the planner, from its checkpoint if it has one. If it is interrupted, it reports what it has."""
    budget = means.budget
    guide = planner.guide and planner.guide.samples["origin"].tobytes()
    checkpoint = Checkpoint(problem, (budget.seconds, budget.frames, means.seed, guide), means.checkpoint)
    if checkpoint.resume(planner):
        means.notice(f"going on with a search that was stopped after {planner.seconds:.0f} s")
    pool: Pool = DaskPool(problem, means.scheduler) if means.scheduler else ThreadPool(problem, means.threads)
    try:
        planner.run(pool, budget, lambda: checkpoint.save_if_due(planner, report))
    except KeyboardInterrupt:
        report()
        raise
    checkpoint.remove()


def _result(
    problem: Problem,
    planner: Planner,
    worker: Worker,
    earlier: EarlierRun | None,
    fallback: Trajectory | None,
) -> Route:
    incumbent = planner.incumbent
    trajectory = incumbent.steadiest or worker.replay(
        incumbent.nearest.actions if incumbent.nearest else NO_ACTIONS
    )
    route = replayed_route(problem, trajectory, planner.work)
    if not route.found and fallback:
        trajectory = fallback
        route = replayed_route(problem, trajectory, planner.work)
    if not route.found:
        return dataclasses.replace(route, untried=[*route.untried, *_untried(problem, planner)])
    if not (earlier and planner.guide):
        return route
    gains = earlier_run.sections(planner.guide.samples, trajectory.samples, problem.msec)
    by_timer = earlier.timer_msec if problem.goals.timed else None
    return dataclasses.replace(
        route, earlier_msec=by_timer or math.ceil(planner.guide.arrival) * problem.msec, gains=gains
    )


def _untried(problem: Problem, planner: Planner) -> list[str]:
    """What might give a route that the search did not find."""
    untried = [f"{name}, which no player came to" for name in planner.explorer.untouched()]
    if not problem.game:
        if not getattr(problem.model, "triggers", False):
            untried.append("jump pads and teleporters, which were off")
        untried.append("weapons, items, doors and lifts, which need a whole game")
    else:
        untried.append("other players, console commands, and more than one grenade at a time")
    if problem.limits != InputLimits():
        untried.append("inputs past the limits on turning and keys")
    return [
        *untried,
        f"frames that do not last {problem.msec} ms",
        f"routes of over {MAX_ROUTE_MSEC // 60_000} minutes",
    ]
