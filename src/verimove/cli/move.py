"""`verimove move`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter, validators

from verimove import demos, maps, movement, verify, view
from verimove.arguments import Array
from verimove.cli.demo_start import NO_DEMO, DemoStart, Setting
from verimove.cli.frames import say_frames
from verimove.cli.game_options import DEFAULT_NEW_GAME, DEFAULT_REPLAY, NewGameOptions, ReplayOptions
from verimove.cli.inputs import Played, check_recording_name, movement_in, recorded_runs, typed_commands
from verimove.cli.move_game import enter_game, play_inputs, recorded_commands, replay_game
from verimove.cli.options import Count, Flag, Index, Json, MapName, MapPath, Whole
from verimove.cli.output import progress_bar, say_written
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput
from verimove.recordings import Runs, is_recording, replay_runs

_SHORT_WALK = "forward 0.5s; forward jump; forward 0.7s; forward turn 90 0.5s; forward 0.5s; wait 0.3s"
_MANY_FRAMES = 20_000  # from which a progress bar is shown
_DEFAULT_MSEC = 8


def move(
    inputs: str = _SHORT_WALK,
    *,
    map: MapPath = None,
    name: MapName = None,
    spawn: Index = 0,
    origin: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    yaw: Annotated[float | None, Parameter(validator=validators.Number(gte=-360, lte=360))] = None,
    msec: Annotated[Whole, Parameter(validator=validators.Number(gte=1, lte=1000))] = _DEFAULT_MSEC,
    run: Index | None = None,
    demo: DemoStart = NO_DEMO,
    rules: Rules = AS_RECORDED,
    game: Flag = False,
    replay_options: ReplayOptions = DEFAULT_REPLAY,
    new: NewGameOptions = DEFAULT_NEW_GAME,
    every: Count | None = None,
    plot: Path | None = None,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Play typed or recorded inputs, and print, plot or save the result.

    Parameters
    ----------
    inputs
        Steps such as "forward 0.5s; jump; turn 90", a text file of them, or a recording (.npz).
    spawn
        The spawn point to start from. The player has landed there before the inputs begin.
    origin
        X,Y,Z to start from instead, exactly as given.
    yaw
        The direction to face at the start, in degrees.
    msec
        The length of a frame.
    run
        Play only this run of a recording; of a game's, show only this client.
    game
        Play under the whole rules of --qvm: jump pads, doors, items and weapons too.
    every
        Print every nth frame. The default is about 20 rows, or with --json every frame.
    plot
        Draw the path in this picture.
    out
        Save the result as a recording.
    """
    if demos.is_demo(inputs):
        raise BadInput(
            f"{inputs}: a demo holds no inputs. Go on from it with --start, or recover them with "
            "`verimove check DEMO --out`"
        )
    _check_outputs(inputs, plot, out)
    recorded = rules.recording(verify.load(inputs)) if is_recording(inputs) else None
    place = _parse_origin(origin) if origin else None
    own_start = bool(spawn or origin) or yaw is not None or msec != _DEFAULT_MSEC
    if recorded is None and run is not None:
        raise BadInput("--run goes with a recording (.npz)")
    if not game and (replay_options.any_module or new != DEFAULT_NEW_GAME):
        raise BadInput("--any-module, --stand-in, --seed, --userinfo and --command go with --game")
    if demo.start and (recorded or spawn or origin):
        raise BadInput("--start takes typed inputs, and goes with neither --spawn nor --origin")
    if game and spawn:
        raise BadInput("a game chooses its own spawn point: try another --seed, or give --origin")
    if game and isinstance(recorded, verify.GameRecording):
        if own_start or new != DEFAULT_NEW_GAME:
            raise BadInput(f"{inputs}: a game's recording has its own start; of that, only --cvar can change")
        played = replay_game(recorded, recorded.find_map(map, name), rules, replay_options, run)
    elif game:
        if recorded:
            setting = Setting(recorded.world(recorded.find_map(map, name)), rules, None)
            runs = recorded_runs(movement_in(recorded), run)
            commands = partial(recorded_commands, runs, yaw)
        else:
            setting = demo.setting(map, name, rules, game, msec)
            commands = partial(typed_commands, inputs, None, msec=msec)
        client = enter_game(setting, replay_options, new, msec, record=out is not None)
        played = play_inputs(client, commands, place=place, yaw=yaw)
    elif recorded:
        if own_start:
            cure = "leave out --spawn, --origin, --yaw, --msec"
            raise BadInput(f"{inputs}: a recording has its own start: {cure}")
        moves = movement_in(recorded)
        world = moves.world(moves.find_map(map, name))
        model = rules.model(moves, replay_options.files)
        played = _play_runs(inputs, recorded_runs(moves, run), world, model)
    else:
        world, rules, moment = demo.setting(map, name, rules, game, msec)
        model = rules.model(files=replay_options.files)
        start = _facing(moment.state, yaw) if moment else _start_state(model, world, spawn, place, yaw)
        settings = _settings_of(moment.server, model) if moment else {}
        runs = Runs(start, typed_commands(inputs, model, start, msec), settings, {})
        played = _play_runs(inputs, runs, world, model)
    _write(played, plot, out)
    say_frames(played.world, played.start, played.frames, played.details, run or 0, every, json)
    if not json:
        say_written(out, plot)


def _parse_origin(origin: str) -> Array:
    from verimove.tasks import places  # which brings Gymnasium with it

    return places.point(origin, "--origin")


def _check_outputs(inputs: str, plot: Path | None, out: Path | None) -> None:
    if plot:
        view.picture_format(plot)
    if out:
        check_recording_name(out)
        if is_recording(inputs) and out.resolve() == Path(inputs).resolve():
            raise BadInput(f"{out}: it is the recording being played; save under another name")


def _play_runs(inputs: str, runs: Runs, world: maps.World, model: movement.Model) -> Played:
    with progress_bar("moving", shown=runs.commands.size > _MANY_FRAMES) as progress:
        frames, details = replay_runs(inputs, runs, world, model)
        progress(1, 1)

    def save(path: Path) -> None:
        verify.save(path, model, world, runs.start, runs.commands, **runs.settings)

    return Played(world, runs.start, frames, details, save)


def _write(played: Played, plot: Path | None, out: Path | None) -> None:
    with progress_bar("writing", shown=bool(plot or out) and played.frames.size > _MANY_FRAMES) as progress:
        if out:
            played.save(out)
        progress(1, 2)
        if plot:
            view.plot(played.world, np.column_stack([played.start, played.frames]), plot)
        progress(2, 2)


def _facing(state: Array, yaw: float | None) -> Array:
    if yaw is not None:
        state["viewangles"][:, 1] = yaw
    return state


def _settings_of(server: "demos.Server", model: movement.Model) -> dict[str, Array]:
    """How the demo's server cut commands into steps, if the model has such settings."""
    values = {"pmove_fixed": server.pmove_fixed, "pmove_msec": server.pmove_msec}
    return {name: np.array([values[name]], np.int32) for name in values if name in model.default_settings}


def _start_state(
    model: movement.Model, world: maps.World, spawn: int, place: Array | None, yaw: float | None
) -> Array:
    """A player exactly at `place`, or at rest below a spawn point."""
    if place is not None:
        return model.spawn(world, origin=place, angles=(0, yaw or 0, 0))
    count = len(world.spawn_points)
    if spawn and spawn >= count:
        raise BadInput(f"{world.source}: it has {count} spawn points, so there is no --spawn {spawn}")
    start = model.spawn(world, spawn + 1, angles=None if yaw is None else (0, yaw, 0))[-1:]
    return movement.landed(model, world, start)
