"""`verimove reach`."""

import dataclasses
import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from verimove import maps, view
from verimove.arguments import Array
from verimove.cli.demo_start import NO_DEMO, DemoStart
from verimove.cli.game_options import DEFAULT_NEW_GAME, DEFAULT_REPLAY, NewGameOptions, ReplayOptions
from verimove.cli.inputs import check_recording_name
from verimove.cli.move_game import enter_game
from verimove.cli.options import Count, Flag, Json, MapName, MapPath, Whole
from verimove.cli.output import notice, progress_bar, say, say_json, say_written
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput
from verimove.tasks import places
from verimove.tasks.reach import ReachMap, Route, checked_limits, find, survey


def reach(
    *,
    map: MapPath = None,
    name: MapName = None,
    start: Annotated[str | None, Parameter(name="--from", allow_leading_hyphen=True)] = None,
    to: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    demo: DemoStart = NO_DEMO,
    out: Path | None = None,
    plot: Path | None = None,
    budget: float = 30,
    frames: Count | None = None,
    msec: Whole = 8,
    threads: Count | None = None,
    rules: Rules = AS_RECORDED,
    game: Flag = False,
    replay_options: ReplayOptions = DEFAULT_REPLAY,
    new: NewGameOptions = DEFAULT_NEW_GAME,
    json: Json = False,
) -> int:
    """Find inputs that take a player to a goal, or map all that it can reach.

    Parameters
    ----------
    start
        X,Y,Z or an entity's name, where the player starts at rest. The default is a spawn point.
    to
        X,Y,Z or an entity's name, to come within 32 units of. Without it, the result is a reach map.
    out
        Save the route as a recording, or the reach map (.npz).
    plot
        Draw the route, or the nearest miss, in this picture.
    budget
        Seconds to search for. A route that has long stopped getting shorter ends the search sooner.
    frames
        Stop after playing this many frames. The result is then the same in every run.
    msec
        The length of a frame.
    threads
        The default is all cores.
    game
        Search under the whole rules of --qvm: jump pads, teleporters, doors and timers too.
    """
    checked_limits(budget, frames or math.inf, msec)
    _check_outputs(out, plot, to is not None, game)
    if not game and (replay_options.any_module or dataclasses.replace(new, seed=0) != DEFAULT_NEW_GAME):
        raise BadInput("--any-module, --stand-in, --userinfo and --command go with --game")
    if demo.start and start:
        raise BadInput("give --from or --start, not both")
    setting = demo.setting(map, name, rules, game, msec)
    world, rules, moment = setting
    origin = None if start is None else places.start(world, _note_ambiguity(world, start))
    goal = None if to is None else places.goal(world, _note_ambiguity(world, to))
    world_or_game = enter_game(setting, replay_options, new, msec, record=True).game if game else world
    model = None if game else rules.model(files=replay_options.files)
    if moment:
        origin = moment.state if isinstance(world_or_game, maps.World) else world_or_game.players
    with progress_bar("searching") as progress:
        limits: dict[str, Any] = {"budget": budget, "frames": frames or math.inf, "progress": progress}
        limits |= {"msec": msec, "seed": new.seed, "threads": threads}
        search = survey if goal is None else partial(find, goal=goal)
        result = search(world_or_game, origin, model=model, **limits)
    found = isinstance(result, ReachMap) or result.found
    saved = out if found else None
    if saved:
        result.save(saved)
    if plot and isinstance(result, Route):
        view.plot(world, np.column_stack([result.start, result.frames]), plot)
    facts = result._summary()
    if json:
        say_json({"map": world.name, **facts, "out": saved and str(saved)})
    else:
        say_result = _say_map if isinstance(result, ReachMap) else _say_route
        say_result(world, facts)
        say_written(saved, plot)
    return 0 if found else 1


def _check_outputs(out: Path | None, plot: Path | None, has_goal: bool, game: bool) -> None:
    if plot:
        if not has_goal:
            raise BadInput("--plot draws a route, and needs --to; `verimove view` draws a reach map")
        view.picture_format(plot)
    if out:
        if (game or not has_goal) and out.suffix.lower() != ".npz":
            raise BadInput(f"{out}: the name of a reach map, or of a game's recording, ends in .npz")
        check_recording_name(out)


def _note_ambiguity(world: maps.World, where: str) -> str:
    """Tell the user if several entities have this name, and return it."""
    count = places.named(world, where).matches if places.is_name(where) else 1
    if count > 1:
        notice(f"{world.name} has {count} of {where}; this is the first, and {where}:{count - 1} the last")
    return where


def _rounded(point: Array) -> str:
    return places.text(np.round(point, 1))


def _say_route(world: maps.World, facts: dict[str, Any]) -> None:
    start, goal, end = (_rounded(facts[name]) for name in ("start", "goal", "end"))
    took = f"{facts['msec'] / 1000:.3f} s"
    if facts["found"]:
        say(f"A route on {world.name} from {start} to {goal}: {took}, {facts['frames']:,} frames.")
        say(f"Jumps: {facts['jumps']}. Top speed: {facts['top_speed']:.0f}.")
        say(f"Replayed, it ends at {end}, {facts['distance']:.2f} units from the goal.")
    else:
        say(f"No route found on {world.name} from {start} to {goal}.")
        say(f"The nearest miss was at {end}, {facts['distance']:.1f} units from the goal, after {took}.")
        say("That is no proof that there is none: a larger --budget may find one.")


def _say_map(world: maps.World, facts: dict[str, Any]) -> None:
    cells = f"{facts['cells']:,} cells, {facts['cells_on_ground']:,} of them on the ground"
    say(f"On {world.name}, a player from {_rounded(facts['start'])} reached {cells}.")
    say(f"The furthest ground: {_rounded(facts['furthest'])}, after {facts['furthest_msec'] / 1000:.2f} s.")
    say("It may be able to reach more, and sooner.")
