"""`verimove move`."""

import os
import re
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter, validators

from verimove import maps, movement, verify, view
from verimove.cli.frames import say_frames
from verimove.cli.options import Count, Index, Json, MapName, MapPath, open_world
from verimove.cli.output import progress_bar, say
from verimove.cli.rules import AS_RECORDED, Rules
from verimove.errors import BadInput, reading
from verimove.lowlevel.structs import Array
from verimove.verify.recordings import Runs
from verimove.verify.replay import play
from verimove.view.formats import picture_format

_SHORT_WALK = "forward 0.5s; forward jump; forward 0.7s; forward turn 90 0.5s; forward 0.5s; wait 0.3s"
_SETTLING_FRAMES = 375
_MANY_FRAMES = 20_000
_MAX_TEXT_BYTES = 16 << 20
_FILE_NAME = re.compile(r"\S*[^\d\s]\d*\.[a-zA-Z]{3,4}")


def move(
    inputs: str = _SHORT_WALK,
    *,
    map: MapPath = None,
    name: MapName = None,
    spawn: Index = 0,
    origin: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    yaw: Annotated[float | None, Parameter(validator=validators.Number(gte=-360, lte=360))] = None,
    msec: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1000))] = 8,
    run: Index | None = None,
    rules: Rules = AS_RECORDED,
    every: Count | None = None,
    plot: Path | None = None,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Play typed or recorded inputs, and print, plot or save the result.

    Parameters
    ----------
    inputs
        Steps such as "forward 0.5s; jump; turn 90", a text file of them, or a movement recording (.npz).
    spawn
        The spawn point to start from. The player has landed there before the inputs begin.
    origin
        X,Y,Z to start from instead, exactly as given.
    yaw
        The direction to face at the start, in degrees.
    msec
        The length of a frame.
    run
        Play only this run of a recording.
    every
        Print every nth frame. The default is about 20 rows, or with --json every frame.
    plot
        Draw the path in this picture.
    out
        Save the result as a movement recording.
    """
    if plot:
        picture_format(plot)
    if out and out.suffix.lower() != ".npz":
        raise BadInput(f"{out}: a recording's name ends in .npz")
    if inputs.lower().endswith(".npz"):
        if out and out.resolve() == Path(inputs).resolve():
            raise BadInput(f"{out}: it is the recording being played; save under another name")
        if spawn or origin or yaw is not None or msec != 8:
            raise BadInput(
                f"{inputs}: a recording has its own start: leave out --spawn, --origin, --yaw, --msec"
            )
        recorded, runs = _recorded_runs(inputs, run)
        world, model = recorded.world(recorded.find_map(map, name)), rules.model(recorded)
    elif run is not None:
        raise BadInput("--run goes with a recording (.npz)")
    else:
        world, model = open_world(map, name), rules.model()
        start = _placed(model, world, origin, yaw) if origin else _landed(model, world, spawn, yaw)
        runs = Runs(start, _typed_commands(inputs, model, start, msec), {}, {})
    with progress_bar("moving", shown=runs.commands.size > _MANY_FRAMES) as progress:
        frames, details = play(inputs, runs, world, model)
        progress(1, 3)
        if out:
            verify.save(out, model, world, runs.start, runs.commands, **runs.settings)
        progress(2, 3)
        if plot:
            view.plot(world, np.column_stack([runs.start, frames]), plot)
        progress(3, 3)
    say_frames(world, runs.start, frames, details, run or 0, every, json)
    for path in (out, plot):
        if path and not json:
            say(f"Wrote {path}.")


def _recorded_runs(path: str, run: int | None) -> tuple[verify.MovementRecording, Runs]:
    recorded = verify.load(path)
    if not isinstance(recorded, verify.MovementRecording):
        raise BadInput(f"{path}: it holds traces, not movement")
    runs = next(iter(recorded.sets.values()))
    if not runs.commands.size:
        raise BadInput(f"{path}: it holds no frames")
    if run is not None and run >= len(runs.start):
        raise BadInput(f"{path}: it has the runs 0 to {len(runs.start) - 1}, not {run}")
    return recorded, runs if run is None else runs.part(slice(run, run + 1))


def _typed_commands(inputs: str, model: movement.Model, start: Array, msec: int) -> Array:
    if not (os.path.isfile(inputs) or _FILE_NAME.fullmatch(inputs)):  # noqa: PTH113 (Path raises on long text)
        with reading("the inputs"):
            return movement.script(inputs, start, msec, model=model)
    with reading(inputs), Path(inputs).open(encoding="utf-8-sig", errors="replace") as stream:
        if len(text := stream.read(_MAX_TEXT_BYTES + 1)) > _MAX_TEXT_BYTES:
            raise BadInput(f"it is past the limit of {_MAX_TEXT_BYTES >> 20} MiB")
        if "\0" in text:
            raise BadInput("it is not UTF-8 text; save it as UTF-8")
        return movement.script(text, start, msec, model=model)


def _placed(model: movement.Model, world: maps.World, origin: str, yaw: float | None) -> Array:
    try:
        place = np.array(origin.replace(",", " ").split(), float).reshape(3)
    except ValueError:
        place = np.full(3, np.nan)
    if not (abs(place) < 1e9).all():
        raise BadInput(f"--origin {origin}: give three numbers, as in --origin=0,-64,24")
    return model.spawn(world, origin=place, angles=(0, yaw or 0, 0))


def _landed(model: movement.Model, world: maps.World, spawn: int, yaw: float | None) -> Array:
    """A new player is in the air and cannot jump yet, which nobody who types `jump` expects."""
    if spawn and spawn >= len(world.spawn_points):
        raise BadInput(
            f"{world.source}: it has {len(world.spawn_points)} spawn points, so there is no --spawn {spawn}"
        )
    start = model.spawn(world, spawn + 1, angles=None if yaw is None else (0, yaw, 0))[-1:]
    frames = model.record(world, start, movement.idle(start, _SETTLING_FRAMES, model=model))[0]
    settled = (
        (frames["groundEntityNum"] != maps.ENTITY_NONE)
        & (frames["pm_time"] == 0)
        & ~frames["velocity"].any(1)
    )
    return frames[settled][:1] if settled.any() else start
